"""Element types: stored bits on one side, float64, complex128 or exact integers on the other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_WORDS = {"Fp16": "f2", "Bf16": "u2", "float": "f4", "double": "f8", "u32": "u4", "u64": "u8"}


@dataclass(frozen=True)
class ElementType:
    name: str
    dtype: str
    kind: str
    bytes: int
    precision_bits: int
    word: str

    @property
    def real_part(self) -> "ElementType":
        return replace(self, kind="real", bytes=self.bytes // 2)

    @property
    def stored(self) -> np.dtype[Any]:
        """One element as opaque bits, which compare equal even where they spell a NaN."""
        return np.dtype(f"u{self.bytes}" if self.bytes <= 8 else f"V{self.bytes}")

    def encode(self, values: Array) -> Array:
        """The bits of the values. bfloat16 is truncated, so decode them for what they hold."""
        if self.kind == "complex":
            values = np.ascontiguousarray(values, np.complex128).view(np.float64)
        if self.word == "Bf16":
            values = values.astype(np.float32).view(np.uint32) >> 16
        return np.ascontiguousarray(values, _WORDS[self.word]).view(self.stored)

    def decode(self, bits: Array) -> Array:
        words = np.ascontiguousarray(bits).view(_WORDS[self.word])
        if self.kind == "integer":
            return words
        if self.word == "Bf16":
            words = (words.astype(np.uint32) << 16).view(np.float32)
        with np.errstate(invalid="ignore"):  # poison is a signalling NaN in some types
            values = words.astype(np.float64)
        return values.view(np.complex128) if self.kind == "complex" else values

    def random(self, rng: np.random.Generator, shape: tuple[int, ...], prime: int = 0) -> Array:
        """Values that the type holds exactly: floats in (-1, 1), residues, or any integers."""
        if self.kind == "integer":
            return rng.integers(prime or 2**self.precision_bits, size=shape, dtype=self.stored)
        values: Array = rng.uniform(-1, 1, shape)
        if self.kind == "complex":
            values = values + 1j * rng.uniform(-1, 1, shape)
        return self.decode(self.encode(values))
