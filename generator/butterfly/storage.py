"""The element types of libcubutterfly."""

from typing import Literal

from pydantic import PositiveInt

from opwright.generator.model import Identifier, Spec


class Storage(Spec):
    """An element type. Its name is a value of cubutterflyDataType_t."""

    section = "storage"

    kind: Literal["real", "complex", "integer"]
    """What an element is, which decides the rings that can use it."""
    dtype: Identifier
    """The name that array libraries and reports use."""
    bytes: PositiveInt
    """The size of an element."""
    precision_bits: PositiveInt
    """The bits of a significand, or of an integer."""
    word: Literal["Fp16", "Bf16", "float", "double", "u32", "u64"]
    """The kernels' type for one number; a complex element is two."""
