"""Reads the short text that names a case on a command line."""

import math
import re
from dataclasses import MISSING, fields
from typing import Any

from opwright.generated.python.cubutterfly_abi import CUBUTTERFLY_MAX_EXECUTION_RANK
from opwright.generated.python.cubutterfly_fields import FIELDS
from opwright.generator.problems import suggest
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.layouts import LAYOUTS, Shape
from opwright.harness.butterfly.manifest import Manifest, Op
from opwright.harness.suites import SelectionError

_CHOICES = {
    "reads": LAYOUTS,
    "writes": LAYOUTS,
    "data": ("random", "largest", "unreduced", "sparse"),
    "field": tuple(FIELDS),
    "elementwise": ("multiply", "add", "subtract"),
}
# The least value and the bits of each integer that is no plain 32-bit count.
_RANGES = {"batch": (1, 48), "spectra": (0, 48), "moduli": (2, 64)}
_STRIDES = re.compile(r"-?\d+(,-?\d+)+")


def parse_shape(text: str) -> Shape:
    """Reads `1000`, `2^16` or `64x48`."""
    try:
        parts = [extent.partition("^") for extent in text.lower().split("x")]
        shape = tuple(int(base) ** min(int(exponent or 1), 64) for base, _, exponent in parts)
    except ValueError:
        shape = ()
    if (
        not 1 <= len(shape) <= CUBUTTERFLY_MAX_EXECUTION_RANK
        or min(shape) < 1
        or math.prod(shape) > 2**32
    ):
        limits = f"up to {CUBUTTERFLY_MAX_EXECUTION_RANK} axes and 2^32 points"
        raise SelectionError(f"`{text}` is no shape; write 1000, 2^16 or 64x48, {limits}")
    return shape


def parse_case(manifest: Manifest, op: Op, variant: str, text: str) -> Case:
    """The inverse of `str(case)`."""
    dtype, shape, *words = [*text.split(), "", ""]
    defaults = {f.name.replace("_", "-"): f for f in fields(Case) if f.default is not MISSING}
    options: dict[str, Any] = {}
    for key, _, value in (word.partition("=") for word in words if word):
        if key not in defaults:
            raise SelectionError(f"a case has no `{key}`; {suggest(key, defaults)}")
        options[defaults[key].name] = _parse_value(manifest, key, value, defaults[key].default)
    if "field" in options:
        options["moduli"] = (FIELDS[options["field"]].prime,)
    case = Case(op, variant, manifest.type(dtype), parse_shape(shape), **options)
    if bool(case.moduli) != (op.ring == "modular"):
        raise SelectionError("a case has `moduli=P` if its op is modular, and only then")
    if case.blowup and not (case.field or case.shifted):
        raise SelectionError("a case with a `blowup` needs a `field`, or to be `shifted`")
    _check_counts(case)
    return case


def _parse_value(manifest: Manifest, key: str, value: str, default: object) -> Any:
    is_strides = _CHOICES.get(key) is LAYOUTS and _STRIDES.fullmatch(value)
    if key in _CHOICES and value not in _CHOICES[key] and not is_strides:
        raise SelectionError(f"`{key}` cannot be `{value}`; {suggest(value, _CHOICES[key])}")
    if key.endswith("type"):
        return manifest.type(value)
    if key.endswith(("shape", "inner")):
        return parse_shape(value)
    kind: type = type(default)
    if kind is bool and value:
        raise SelectionError(f"`{key}` takes no value; write it alone, or leave it out")
    try:
        parsed = tuple(map(int, value.split(","))) if kind is tuple else kind(value or 1)
    except ValueError:
        raise SelectionError(f"`{key}` needs a number, not `{value}`") from None
    least, bits = _RANGES.get(key, (0, 32))
    integers = parsed if isinstance(parsed, tuple) else (parsed,) if kind is int else ()
    for number in integers:
        if not least <= number < 2**bits:
            raise SelectionError(
                f"`{key}` cannot be {number}; it runs from {least} to 2^{bits} - 1"
            )
    return parsed


def _check_counts(case: Case) -> None:
    rank, batch_rank = len(case.shape), len(case.batches)
    lists = {
        "input-shape": (case.input_shape, rank),
        "output-shape": (case.output_shape, rank),
        "spectrum-steps": (case.spectrum_steps, batch_rank),
        "modulus-steps": (case.modulus_steps, batch_rank),
        "reads": (case.input.strides, batch_rank + rank),
        "writes": (case.output.strides, batch_rank + rank),
    }
    for key, (values, count) in lists.items():
        if values and len(values) != count:
            raise SelectionError(f"`{key}` needs {count} numbers here, and has {len(values)}")
    if not set(case.reversed_input + case.reversed_output) <= set(range(rank)):
        raise SelectionError(f"a reversed axis is a number from 0 to {rank - 1}")
