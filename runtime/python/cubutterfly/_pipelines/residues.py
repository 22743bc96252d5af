"""Gives the interpreter residues, which is a modular pipeline's path without a GPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cubutterfly._arrays import ndarrays
from cubutterfly._cpu.residues import reduced
from cubutterfly._pipelines.call import Call
from cubutterfly._pipelines.proof import prove_call
from cubutterfly._words import BITS
from opwright.generator.pipelines.exact import power
from opwright.generator.pipelines.interpreter import interpret
from opwright.generator.pipelines.program import Array


class InResidues:
    """They are int64 if that holds a product of two, and otherwise Python's integers."""

    xp: Any = np

    def __init__(self, call: Call) -> None:
        assert call.chosen
        self._call, (self._request, self._scalars) = call, call.chosen
        (self._prime,), self._limbs = self._request.primes, self._request.limbs
        self._dtype = np.int64 if self._prime < 2**31 else object

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        call, program = self._call, self._call.program
        prove_call(call)
        given = zip(program.with_role("input"), inputs, strict=True)
        inputs = [self._from_words(x) if array.type == "residue" else x for array, x in given]
        results = interpret(call.shapes, self, inputs, dict(self._scalars), False)
        return [self._words(y, call.word) for y in results]

    def _from_words(self, x: Any) -> Any:
        if self._limbs == 1:
            return self.reals(reduced(x, self._prime))
        words = x.astype(np.uint64).astype(object)
        return self.reals(sum(words[..., place] << BITS * place for place in range(self._limbs)))

    def _words(self, values: Any, dtype: str) -> Any:
        if self._limbs > 1:
            limbs = (values >> BITS * place & 2**BITS - 1 for place in range(self._limbs))
            values = np.stack([np.asarray(limb, np.uint64) for limb in limbs], -1)
        return np.asarray(values).astype(np.uint64).astype(dtype)

    def special(self, name: str) -> Any:
        """Only `pow` is asked for."""
        return np.frompyfunc(lambda base, exponent: power(base, exponent, self._prime), 2, 1)

    def integers(self, values: Any) -> Any:
        return np.asarray(values, np.int64)

    def reals(self, values: Any) -> Any:
        own = np.asarray(int(values) if isinstance(values, float) else values).astype(self._dtype)
        return np.asarray(own % self._prime, self._dtype)

    def complex(self, real: Any, imag: Any) -> Any:
        raise TypeError("residues have no imaginary part")

    def parts(self, values: Any) -> tuple[Any, Any]:
        return values, 0

    def stored(self, values: Any, array: Array) -> Any:
        return values

    def transform(
        self, values: Any, lengths: tuple[int, ...], is_inverse: bool, twists: tuple[int, ...]
    ) -> Any:
        axes, shifts = tuple(range(-len(lengths), 0)), twists or None
        request = self._request._replace(
            inverse=is_inverse, axes=axes, sizes=lengths, shifts=shifts
        )
        return self._from_words(ndarrays.ARRAYS.apply(request, self._words(values, "uint64")))
