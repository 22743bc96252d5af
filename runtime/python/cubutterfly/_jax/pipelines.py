"""A JAX primitive for the fused pipelines. Without a GPU, XLA compiles their formulas instead."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.special
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from cubutterfly import _availability
from cubutterfly._jax import handler
from cubutterfly._jax.frontend import ARRAYS
from cubutterfly._pipelines import gradients
from cubutterfly._pipelines.call import Call, has_derivative, parse
from cubutterfly._pipelines.stepwise import Stepwise
from opwright.generator.pipelines.linearity import is_linear


class _Options(NamedTuple):
    text: str
    sizes: tuple[int, ...]
    scalars: tuple[float, ...]
    algorithm: str | None

    def call(self, inputs: Sequence[Any]) -> Call:
        return Call(self.text, ARRAYS, inputs, self.sizes)


def run(
    text: str,
    inputs: Sequence[Any],
    sizes: Sequence[int],
    scalars: Sequence[Any],
    algorithm: str | None = None,
) -> Any:
    # A launch takes its scalars from the host, before XLA has worked out a traced one.
    is_traced = any(isinstance(value, jax.core.Tracer) for value in scalars)
    # XLA has no arithmetic for residues, so without a GPU the handler takes them to the CPU path.
    if is_traced or not (_availability.is_available() or parse(text).is_modular):
        return _stepwise(text, tuple(sizes), inputs, scalars)
    options = _Options(text, tuple(sizes), tuple(map(float, scalars)), algorithm)
    if not has_derivative(options.call(inputs).program):
        inputs = jax.lax.stop_gradient(inputs)
    return _fused.bind(*inputs, options=options)


_fused = Primitive("cubutterfly_pipeline")
_fused.multiple_results = True


@_fused.def_abstract_eval
def _results_like(*inputs: Any, options: _Options) -> list[Any]:
    call = options.call(inputs)
    return [
        inputs[0].update(
            shape=call.shape(array), dtype=ARRAYS.holder(call.dtype(array)), weak_type=False
        )
        for array in call.outputs
    ]


@_fused.def_impl
def _call(*inputs: Any, options: _Options) -> Any:
    results = _results_like(*map(jax.typeof, inputs), options=options)
    text = json.dumps([options, [x.dtype.name for x in (*inputs, *results)]])
    return jax.ffi.ffi_call(handler.PIPELINE_TARGET, results)(*inputs, call=text)


def _batched(inputs: Sequence[Any], dims: Sequence[int | None], *, options: _Options) -> Any:
    moved = {
        place: jnp.moveaxis(inputs[place], dim, 0)
        for place, dim in enumerate(dims)
        if dim is not None
    }
    entries = {p: jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for p, x in moved.items()}
    call = options.call(_with(inputs, entries))
    specs = call.program.with_role("input")

    def bind(own: dict[int, Any]) -> Any:
        return _fused.bind(*_with(inputs, own), options=options)

    if not all(specs[place].is_batched for place in moved):
        return jax.lax.map(bind, moved), [0] * len(call.outputs)
    for place, x in moved.items():
        own = specs[place].extents + call.limbs(specs[place])
        missing = len(call.shapes.batch) + len(own) - (x.ndim - 1)
        moved[place] = x[(slice(None), *[None] * missing)]
    return bind(moved), [0] * len(call.outputs)


def _with(inputs: Sequence[Any], changed: dict[int, Any]) -> list[Any]:
    return [changed.get(place, x) for place, x in enumerate(inputs)]


def _jvp(inputs: Sequence[Any], tangents: Sequence[Any], *, options: _Options) -> Any:
    call, terms = options.call(inputs), []
    varied = {place: t for place, t in enumerate(tangents) if type(t) is not ad.Zero}
    for place, array in enumerate(call.program.with_role("input")):
        programs = gradients.programs_for(call, place) if place in varied else None
        if programs == []:  # nothing reads it
            del varied[place]
        elif programs and is_linear(call.shapes, array.name):
            terms.append(_fused.bind(*_with(inputs, {place: varied.pop(place)}), options=options))

    def formulas(own: dict[int, Any]) -> Any:
        return _stepwise(options.text, options.sizes, _with(inputs, own), options.scalars)

    if varied:
        terms.append(jax.jvp(formulas, ({place: inputs[place] for place in varied},), (varied,))[1])
    totals = [sum(others, first) for first, *others in zip(*terms, strict=True)]
    results = _fused.bind(*inputs, options=options)
    return results, totals or [ad.Zero(jax.typeof(y).to_tangent_aval()) for y in results]


def _transpose(cotangents: Sequence[Any], *inputs: Any, options: _Options) -> Any:
    (place,) = (place for place, x in enumerate(inputs) if ad.is_undefined_primal(x))
    likes = _with(inputs, {place: inputs[place].aval})
    call, cotangents = options.call(likes), [*map(ad.instantiate_zeros, cotangents)]
    if gradients.programs_for(call, place) is None:

        def formulas(x: Any) -> Any:
            own = _with(inputs, {place: x})
            return list(_stepwise(options.text, options.sizes, own, options.scalars))

        (found,) = jax.vjp(formulas, ad.zeros_like_aval(likes[place]))[1](cotangents)
        return _with([None] * len(inputs), {place: found})
    # JAX wants the plain transpose.
    grads = [*map(ARRAYS.conjugate, cotangents)]
    found = gradients.gradient(ARRAYS, run, call, place, likes, options.scalars, grads)
    return _with([None] * len(inputs), {} if found is None else {place: ARRAYS.conjugate(found)})


mlir.register_lowering(_fused, mlir.lower_fun(_call, multiple_results=True))
batching.primitive_batchers[_fused] = _batched
ad.primitive_jvps[_fused] = _jvp
ad.primitive_transposes[_fused] = _transpose


@partial(jax.jit, static_argnums=(0, 1))
def _stepwise(text: str, sizes: Sequence[int], inputs: Any, scalars: Any) -> list[Any]:
    call = Call(text, ARRAYS, inputs, sizes)
    results = _InJax(call).run(inputs, scalars)
    return results if has_derivative(call.program) else jax.lax.stop_gradient(results)


class _InJax(Stepwise):
    arrays = ARRAYS

    def special(self, name: str) -> Any:
        return getattr(jax.scipy.special, name)

    def complex(self, real: Any, imag: Any) -> Any:
        return jax.lax.complex(*self.xp.broadcast_arrays(real, imag))
