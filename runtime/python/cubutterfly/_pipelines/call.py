"""One call of a pipeline, apart from the contents of its arrays."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cubutterfly._memory import Memory
from cubutterfly._types import CARRIERS, COMPLEX_OF, REAL_OF, is_integer, widened
from opwright.generator.pipelines import program
from opwright.generator.pipelines.program import FIXED_TYPES, Array
from opwright.generator.pipelines.shapes import Shapes

parse = lru_cache(maxsize=1024)(program.parse)


class Call:
    """Raises if the arguments do not fit the spec."""

    def __init__(
        self, text: str, arrays: Memory, inputs: Sequence[Any], sizes: Sequence[int]
    ) -> None:
        self.program = own = parse(text)
        self.sizes = tuple(zip(own.names_of("size"), sizes, strict=False))
        self.shapes = Shapes(own, [tuple(x.shape) for x in inputs], dict(self.sizes))
        self.outputs = own.with_role("output")
        reals: list[str] = []
        for array, x in zip(own.with_role("input"), inputs, strict=True):
            name = arrays.dtype_name(x.dtype)
            if array.type in FIXED_TYPES:
                wanted = FIXED_TYPES[array.type].dtype
                if name != (wanted if arrays.has(wanted) else CARRIERS.get(wanted)):
                    raise TypeError(f"{own.name} needs `{array.name}` in {wanted}, not {name}")
            elif is_integer(name):
                reals += [] if reals else [arrays.default_float]
            elif name in COMPLEX_OF or (name in REAL_OF and array.type == "complex"):
                reals.append(REAL_OF.get(name, name))
            else:
                raise TypeError(
                    f"{own.name} needs {array.type} numbers in `{array.name}`, not {name}"
                )
        self.real = "float64" if "float64" in reals else (*reals, "float32")[0]
        """The type of a `real` output."""
        self.computed = widened(self.real)

    def dtype(self, array: Array) -> str:
        """That of an array that the pipeline writes."""
        if array.type in FIXED_TYPES:
            return FIXED_TYPES[array.type].dtype
        if array.type == "complex":
            return COMPLEX_OF[self.computed]
        return self.real if array.role == "output" else self.computed


def has_derivative(own: program.Program) -> bool:
    """A quantiser has none."""
    return all(array.type in ("real", "complex", "float32") for array in own.with_role("output"))
