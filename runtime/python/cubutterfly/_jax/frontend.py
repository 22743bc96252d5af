"""A JAX primitive for the transforms, with its batching rule and derivatives."""

import json
from collections.abc import Hashable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from cubutterfly._arrays.base import Differentiable
from cubutterfly._arrays.dlpack_arrays import DLPackArrays
from cubutterfly._cache import PlanCache, plan_cache
from cubutterfly._derivatives import Derivatives
from cubutterfly._jax import handler
from cubutterfly._launch import Bound
from cubutterfly._request import Request, Shape, geometry
from cubutterfly._types import REAL_OF


class JaxArrays(Differentiable):
    """JAX shows no memory. It runs the primitive, whose handler is given packed buffers."""

    namespace = jnp
    is_traced = True

    def trace(self, request: Request, x: Any, spectra: Any) -> Any:
        return _transform.bind(x, *(() if spectra is None else (spectra,)), request=request)

    def apply(
        self,
        request: Request,
        x: Any,
        spectra: Any = None,
        out: Any = None,
        cache: PlanCache = plan_cache,
    ) -> Any:
        if out is not None:
            raise TypeError("JAX arrays are immutable, so cannot be `out`")
        if isinstance(request.scale, jax.Array):
            return self.scaled(request, x, spectra, cache)
        if _is_planned(x, cache):
            with jax.ensure_compile_time_eval():
                return _EXPORTED.apply(request, x, spectra, None, cache)
        return super().apply(request, x, spectra, None, cache)

    def bind(self, request: Request, x: Any, spectra: Any, cache: PlanCache) -> Bound:
        if _is_planned(x, cache):
            return _EXPORTED.bind(request, x, spectra, cache)
        return super().bind(request, x, spectra, cache)

    def scale(self, value: Any) -> Any:
        is_real = isinstance(value, jax.Array) and value.size == 1 and not jnp.iscomplexobj(value)
        return value if is_real else super().scale(value)

    def signature(self, x: Any) -> Hashable:
        return x.shape, x.dtype

    def can_guard(self, *arrays: Any) -> bool:
        return False

    def device(self, x: Any) -> None:
        return None

    def is_on_cpu(self, x: Any) -> bool:
        if isinstance(x, jax.core.Tracer):
            return False
        return [each.platform for each in x.devices()] == ["cpu"] and super().is_on_cpu(x)

    def to_numpy(self, x: Any) -> Any:
        return np.asarray(x)

    def is_packed(self, x: Any) -> bool:
        return True

    def strides(self, x: Any) -> NoReturn:
        raise NotImplementedError

    address = strides

    def dtype(self, name: str) -> Any:
        if not hasattr(jnp, name):
            return None
        dtype = jnp.dtype(getattr(jnp, name))
        return dtype if jax.dtypes.canonicalize_dtype(dtype) == dtype else None

    def dtype_name(self, dtype: Any) -> str:
        return str(dtype.name)

    def empty(self, like: Any, shape: Shape, dtype: Any) -> Any:
        return jnp.zeros_like(like, dtype, shape)

    def filled(self, like: Any, shape: Sequence[int], dtype: Any, value: float) -> Any:
        return jnp.full(shape, value, dtype)

    def known_values(self, x: Any) -> Any:
        return None if isinstance(x, jax.core.Tracer) else np.array(x.tolist())

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.astype(dtype)

    def padded(self, x: Any, shape: Sequence[int]) -> Any:
        changes = [(0, want - have, 0) for want, have in zip(shape, x.shape, strict=True)]
        return jax.lax.pad(x, jnp.zeros((), x.dtype), changes)

    def resized(self, x: Any, shape: Shape, dtype: Any) -> Any:
        return self.padded(x, shape).astype(dtype)

    def arange(self, like: Any, count: int) -> Any:
        return jnp.arange(count)


class _Exported(DLPackArrays):
    """JAX's arrays as memory, for a `Plan` to launch its own kernels on."""

    def dtype(self, name: str) -> Any:
        return ARRAYS.dtype(name)

    def to_numpy(self, x: Any) -> Any:
        return np.asarray(x)


def _is_planned(x: Any, cache: PlanCache) -> bool:
    return cache is not plan_cache and not isinstance(x, jax.core.Tracer)


ARRAYS, _EXPORTED = JaxArrays(), _Exported(jnp)
_DERIVATIVES = Derivatives(ARRAYS, ARRAYS.apply)
_transform = Primitive("cubutterfly")


@_transform.def_abstract_eval
def _result_like(x: Any, *spectra: Any, request: Request) -> Any:
    shape = geometry(request, x.shape, bool(spectra)).output
    dtype = ARRAYS.holder(ARRAYS.types(request, x.dtype, bool(spectra)).output)
    return x.update(shape=shape, dtype=dtype, weak_type=False)


@_transform.def_impl
def _call(x: Any, *spectra: Any, request: Request) -> Any:
    types = ARRAYS.types(request, x.dtype, bool(spectra))
    # The handler needs none of JAX's rules for types, and a saved program none of its state.
    request = request._replace(precision=REAL_OF.get(types.output, types.output))
    text = json.dumps([request, [x.dtype.name, types.data, types.output]])
    result = _result_like(jax.typeof(x), *spectra, request=request)
    return jax.ffi.ffi_call(handler.TARGET, result)(x, *spectra, call=text)


def _batched(arrays: Sequence[Any], dims: Sequence[int | None], *, request: Request) -> Any:
    size = next(each.shape[dim] for each, dim in zip(arrays, dims, strict=True) if dim is not None)
    x, spectra = arrays[0], (*arrays, None)[1]
    x = jnp.broadcast_to(x, (size, *x.shape)) if dims[0] is None else jnp.moveaxis(x, dims[0], 0)
    if spectra is not None and dims[1] is not None:
        spectra = jnp.moveaxis(spectra, dims[1], 0)
        spectra = spectra[(slice(None), *[None] * (x.ndim - spectra.ndim))]
    axes = tuple(axis + 1 for axis in request.axes_of(x.ndim - 1))
    request = request.with_moduli_from_end(x.ndim - 1)
    return ARRAYS.apply(request._replace(axes=axes), x, spectra), 0


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, request: Request) -> Any:
    x, spectra = (*primals, None)[:2]
    x_tangent, spectra_tangent = (*(None if type(t) is ad.Zero else t for t in tangents), None)[:2]
    tangent = _DERIVATIVES.tangent(request, x, spectra, x_tangent, spectra_tangent)
    return ARRAYS.trace(request, x, spectra), tangent


def _transpose(cotangent: Any, x: Any, spectra: Any = None, *, request: Request) -> Any:
    count, conjugate = 1 if spectra is None else 2, ARRAYS.conjugate
    if type(cotangent) is ad.Zero:
        return [None] * count
    grad = conjugate(cotangent)  # JAX wants the plain transpose
    if ad.is_undefined_primal(x):
        result = _DERIVATIVES.input_gradient(request, x.aval.shape, x.aval.dtype, spectra, grad)
        return [conjugate(result), None][:count]
    result = _DERIVATIVES.spectra_gradient(request, spectra.aval.shape, spectra.aval.dtype, x, grad)
    return [None, conjugate(result)]


mlir.register_lowering(_transform, mlir.lower_fun(_call, multiple_results=False))
batching.primitive_batchers[_transform] = _batched
ad.primitive_jvps[_transform] = _jvp
ad.primitive_transposes[_transform] = _transpose
