"""Gives the interpreter an array library, whose transforms are this package's."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from cubutterfly._arrays import ndarrays
from cubutterfly._arrays.base import Arrays
from cubutterfly._imported import imported
from cubutterfly._pipelines.call import Call
from cubutterfly._pipelines.proof import prove_call
from cubutterfly._request import Request
from cubutterfly._types import COMPLEX_OF, REAL_OF
from opwright.generated.python.cubutterfly_operators import OPERATORS
from opwright.generator.pipelines.interpreter import interpret
from opwright.generator.pipelines.program import FIXED_TYPES, Array
from opwright.generator.pipelines.rounding import load_small_floats, rounded


class Stepwise:
    """For NumPy. The other libraries replace the methods that convert."""

    arrays: Arrays = ndarrays.ARRAYS

    def __init__(self, call: Call) -> None:
        self.call, self.xp = call, self.arrays.namespace

    def run(self, inputs: Sequence[Any], scalars: Sequence[Any]) -> list[Any]:
        program = self.call.program
        op = OPERATORS[program.op]
        loads_complex = op.ring == "complex" and (program.is_inverse or not op.real_signal)
        named = dict(zip(program.names_of("scalar"), scalars, strict=True))
        shapes = self.call.shapes
        if not program.computes_with_stored_integers:
            return interpret(shapes, self, inputs, named, loads_complex)
        # The interpreter would clamp a stray subscript, and let an integer wrap round.
        prove_call(self.call)
        with nullcontext() if self.arrays.has("int64") else imported.jax.enable_x64():
            return interpret(shapes, self, inputs, named, loads_complex)

    def special(self, name: str) -> Any:
        import scipy.special

        return getattr(scipy.special, name)

    def cast(self, values: Any, dtype: str) -> Any:
        if dtype not in np.sctypeDict:
            load_small_floats()
        return self.xp.asarray(values).astype(dtype, copy=False)

    def view(self, values: Any, dtype: str) -> Any:
        return values.view(self.arrays.dtype(dtype))

    def integers(self, values: Any) -> Any:
        return self.cast(values, "int64" if self.arrays.has("int64") else "int32")

    def reals(self, values: Any) -> Any:
        return self.cast(values, self.call.computed)

    def complex(self, real: Any, imag: Any) -> Any:
        joined = np.empty(
            np.broadcast_shapes(real.shape, imag.shape), COMPLEX_OF[self.call.computed]
        )
        joined.real, joined.imag = real, imag
        return joined

    def parts(self, values: Any) -> tuple[Any, Any]:
        if self.arrays.dtype_name(values.dtype) in REAL_OF:
            return self.reals(values.real), self.reals(values.imag)
        return self.reals(values), self.reals(0.0)

    def stored(self, values: Any, array: Array) -> Any:
        if array.type in FIXED_TYPES:
            return rounded(self.xp, values, array.type, self.cast, self.view)
        return self.cast(values, self.call.dtype(array))

    def transform(
        self, values: Any, lengths: tuple[int, ...], is_inverse: bool, twists: tuple[int, ...]
    ) -> Any:
        axes = tuple(range(-len(lengths), 0))
        return self.arrays.apply(Request(self.call.program.op, is_inverse, axes, lengths), values)
