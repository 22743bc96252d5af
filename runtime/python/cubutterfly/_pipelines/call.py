"""One call of a pipeline, apart from the contents of its arrays."""

from collections.abc import Sequence
from typing import Any

from cubutterfly import _limbs
from cubutterfly._memory import Memory
from cubutterfly._pipelines.fields import chosen_in, limbs_of
from cubutterfly._pipelines.fields import parse as parse
from cubutterfly._request import Shape
from cubutterfly._types import CARRIERS, COMPLEX_OF, REAL_OF, is_integer, widened
from opwright.generator.pipelines import program
from opwright.generator.pipelines.program import FIXED_TYPES, Array
from opwright.generator.pipelines.shapes import Shapes


class Call:
    """Raises if the arguments do not fit the spec."""

    def __init__(
        self, text: str, arrays: Memory, inputs: Sequence[Any], sizes: Sequence[int]
    ) -> None:
        self.program = own = parse(text)
        self.sizes = tuple(zip(own.names_of("size"), sizes, strict=False))
        self.chosen, given = chosen_in(text), [*zip(own.with_role("input"), inputs, strict=True)]
        words = [self._word(arrays, array, x) for array, x in given if array.type == "residue"]
        if self.chosen and not words:
            least = arrays.dtype("int64" if self.chosen.request.limb_axes else "int32")
            words = [arrays.types(self.chosen.request, least, False).output]
        self.word = (*words, "")[0]
        """The type of a `residue` output, or of its limbs."""
        shapes = [tuple(x.shape)[: len(x.shape) - len(self.limbs(array))] for array, x in given]
        self.shapes = Shapes(own, shapes, dict(self.sizes))
        self.outputs = own.with_role("output")
        reals: list[str] = []
        for array, x in (each for each in given if each[0].type != "residue"):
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

    def _word(self, arrays: Memory, array: Array, x: Any) -> str:
        """The type that the plain transform would give that input."""
        assert self.chosen
        if not is_integer(name := arrays.dtype_name(x.dtype)):
            raise TypeError(
                f"{self.program.name} needs integers in `{array.name}`, not {name}; "
                "residues are exact, and have no gradient"
            )
        try:
            _limbs.check_elements(arrays, self.chosen.request, x)
        except (TypeError, ValueError) as error:
            raise type(error)(f"in `{array.name}` of {self.program.name}, {error}") from None
        return arrays.types(self.chosen.request, x.dtype, False).output

    def limbs(self, array: Array) -> Shape:
        return limbs_of(self.chosen, array)

    def shape(self, array: Array) -> Shape:
        """That of an array that the pipeline writes, and so is the next."""
        return self.shapes.shape(array) + self.limbs(array)

    def dtype(self, array: Array) -> str:
        if array.type == "residue":
            return self.word
        if array.type in FIXED_TYPES:
            return FIXED_TYPES[array.type].dtype
        if array.type == "complex":
            return COMPLEX_OF[self.computed]
        return self.real if array.role == "output" else self.computed


def has_derivative(own: program.Program) -> bool:
    """A quantiser has none, and nor have residues."""
    return all(array.type in ("real", "complex", "float32") for array in own.with_role("output"))
