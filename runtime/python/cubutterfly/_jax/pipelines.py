"""Pipelines in JAX: the formulas are traced around the transform, and XLA fuses each end."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.scipy.special

from cubutterfly._jax.frontend import ARRAYS
from cubutterfly._pipelines.call import Call, has_derivative
from cubutterfly._pipelines.stepwise import Stepwise


def run(
    text: str,
    inputs: Sequence[Any],
    sizes: Sequence[int],
    scalars: Sequence[Any],
    algorithm: str | None,
) -> Any:
    return _traced(text, tuple(sizes), inputs, scalars)


@partial(jax.jit, static_argnums=(0, 1))
def _traced(text: str, sizes: Sequence[int], inputs: Any, scalars: Any) -> list[Any]:
    call = Call(text, ARRAYS, inputs, sizes)
    results = _InJax(call).run(inputs, scalars)
    return results if has_derivative(call.program) else jax.lax.stop_gradient(results)


class _InJax(Stepwise):
    arrays = ARRAYS

    def special(self, name: str) -> Any:
        return getattr(jax.scipy.special, name)

    def complex(self, real: Any, imag: Any) -> Any:
        return jax.lax.complex(*self.xp.broadcast_arrays(real, imag))
