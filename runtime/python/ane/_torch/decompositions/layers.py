"""Norms, products, recurrent layers and attention."""

from collections.abc import Callable
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch._decomp import decomposition_table

from ane._torch.decompositions.tables import DECOMPOSITIONS, NORMAL_FORMS, serves
from ane._torch.nodes import LARGEST_HALF, Place
from ane._torch.tracing import place

aten = torch.ops.aten


@serves(DECOMPOSITIONS, "batch_norm")
def _batch_norm(x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, *rest: Any) -> Any:
    uses_batch, _, epsilon, _ = rest
    by_channel = [-1] + [1] * (x.dim() - 2)
    gain, shift = (1 if weight is None else weight), (0 if bias is None else bias)
    if uses_batch:
        channels = x.transpose(0, 1)
        x = F.layer_norm(channels, channels.shape[1:], eps=epsilon).transpose(0, 1)
        mean, variance, epsilon = torch.zeros(x.shape[1]), torch.ones(x.shape[1]), 0
    scale = gain / torch.sqrt(variance + epsilon)
    return x * scale.reshape(by_channel) + (shift - mean * scale).reshape(by_channel)


@serves(DECOMPOSITIONS, "_native_batch_norm_legit_no_training")
def _inference_batch_norm(x: Tensor, *rest: Any) -> Any:
    *tensors, momentum, epsilon = rest
    return [_batch_norm(x, *tensors, False, momentum, epsilon, False)]


@serves(DECOMPOSITIONS, "_native_batch_norm_legit")
def _batch_norm_without_statistics(x: Tensor, weight: Any, bias: Any, *rest: Any) -> Any:
    if len(rest) != 3:  # the overload that updates running statistics
        return NotImplemented
    return [_batch_norm(x, weight, bias, None, None, *rest, False)]


@serves(DECOMPOSITIONS, "instance_norm")
def _instance_norm(x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, *rest: Any) -> Any:
    uses_input, _, epsilon, _ = rest
    if uses_input:
        return F.group_norm(x, x.shape[1], weight, bias, epsilon)
    return _batch_norm(x, weight, bias, mean, variance, *rest)


@serves(NORMAL_FORMS, "rms_norm")
def _rms_norm(x: Tensor, shape: list[int], weight: Tensor | None, eps: float | None) -> Any:
    if weight is not None and eps is not None and place(weight) is Place.CONSTANT:
        return NotImplemented
    epsilon = torch.finfo(x.dtype).eps if eps is None else eps
    normed = F.rms_norm(x, shape, torch.ones(shape, dtype=x.dtype), epsilon)
    return normed if weight is None else normed * weight


@serves(NORMAL_FORMS, "layer_norm")
def _layer_norm(x: Tensor, shape: list[int], weight: Any, bias: Any, eps: float, _: bool) -> Any:
    given = [each for each in (weight, bias) if each is not None]
    if not given or [place(each) for each in given] == [Place.CONSTANT] * 2:
        return NotImplemented
    normed = F.layer_norm(x, shape, eps=eps)
    normed = normed if weight is None else normed * weight
    return normed if bias is None else normed + bias


@serves(DECOMPOSITIONS, "var")
def _variance(x: Tensor, *rest: Any, correction: Any = None, keepdim: bool = False) -> Any:
    if rest and isinstance(rest[0], bool):  # the overload that has only `unbiased`
        rest = (None, rest[0], False)
    dims, correction, keepdim = rest if len(rest) == 3 else (rest[0], correction, keepdim)
    dims = dims or list(range(x.dim()))
    count = prod(x.shape[dim] for dim in dims)
    biased = (x - x.mean(dims, keepdim=True)).pow(2).mean(dims, keepdim)
    lost = 1 if correction is None else correction
    return biased * (count / (count - lost) if count > lost else inf) if lost else biased


@serves(DECOMPOSITIONS, "std")
def _deviation(*arguments: Any, **named: Any) -> Any:
    return _variance(*arguments, **named).sqrt()


@serves(DECOMPOSITIONS, "var_mean")
def _variance_and_mean(x: Tensor, *rest: Any, **named: Any) -> Any:
    variance = _variance(x, *rest, **named)
    dims = rest[0] if rest and not isinstance(rest[0], bool) else None
    return variance, x.mean(dims).reshape(variance.shape)


@serves(DECOMPOSITIONS, "std_mean")
def _deviation_and_mean(*arguments: Any, **named: Any) -> Any:
    variance, mean = _variance_and_mean(*arguments, **named)
    return variance.sqrt(), mean


@serves(DECOMPOSITIONS, "linalg_vector_norm")
def _norm(x: Tensor, order: float, dims: Any, keepdim: bool, dtype: Any) -> Any:
    dims = dims or list(range(x.dim()))
    if order == 2:
        return x.pow(2).sum(dims, keepdim).sqrt()
    if order == inf:
        return x.abs().amax(dims, keepdim)
    return x.abs().sum(dims, keepdim) if order == 1 else NotImplemented


@serves(DECOMPOSITIONS, "cosine_similarity")
def _cosine(a: Tensor, b: Tensor, dim: int, eps: float) -> Any:
    a, b = (F.normalize(x, dim=dim, eps=eps) for x in aten.broadcast_tensors([a, b]))
    return (a * b).sum(dim)


@serves(DECOMPOSITIONS, "addmm")
def _addmm(bias: Tensor, x: Tensor, matrix: Tensor, beta: float, alpha: float) -> Any:
    if beta == alpha == 1 and bias.shape == matrix.shape[1:]:
        return F.linear(x, matrix.t(), bias)
    return _baddbmm(bias, x, matrix, beta, alpha)


@serves(DECOMPOSITIONS, "baddbmm")
def _baddbmm(bias: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float) -> Any:
    product = a @ b if alpha == 1 else a @ b * alpha
    return product + (bias if beta == 1 else bias * beta) if beta else product


@serves(NORMAL_FORMS, "matmul", "mm", "mv", "dot")
def _matmul(a: Tensor, b: Tensor) -> Any:
    if b.dim() == 1:
        return (a @ b[:, None]).squeeze(-1)
    if b.dim() == 2 and place(b) is Place.CONSTANT:
        return F.linear(a, b.t())
    return (a[None] @ b).squeeze(-2) if a.dim() == 1 else NotImplemented


@serves(DECOMPOSITIONS, "lstm")
def _lstm(x: Tensor, state: Any, *rest: Any) -> Any:
    """PyTorch unrolls it only where oneDNN is off."""
    if isinstance(state, Tensor):  # the overload for packed sequences
        return NotImplemented
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return decomposition_table[aten.lstm.input](x, state, *rest)


@serves(NORMAL_FORMS, "scaled_dot_product_attention")
def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout: float, causal: bool, **named: Any
) -> Any:
    """Four axes, one batch, an additive mask, and `causal` only where it is not ambiguous."""
    attend: Callable[..., Tensor] = partial(F.scaled_dot_product_attention, **named)
    if (scale := named["scale"]) is not None and not 2**-14 <= scale <= LARGEST_HALF:
        # The op takes only these scales, and reads 0 as the default.
        return attend(q * scale, k, v, mask, is_causal=causal, scale=1.0)
    if causal and q.shape[-2] != k.shape[-2]:
        return attend(q, k, v, torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril())
    if mask is not None and mask.dtype == torch.bool:
        if place(mask) is Place.CONSTANT and mask.all():
            return attend(q, k, v, is_causal=causal)
        return attend(q, k, v, torch.where(mask, 0.0, -inf).to(q.dtype), is_causal=causal)
    is_one_batch = q.dim() == k.dim() == v.dim() == 4 and len(q) == len(k) == len(v)
    if is_one_batch and k.shape[1] == v.shape[1] <= q.shape[1]:
        return NotImplemented
    if named["enable_gqa"]:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    leading = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])

    def by_head(x: Tensor) -> Tensor:
        whole = x.expand(*leading, *x.shape[-2:])
        return whole.reshape(prod(leading[:-1]), -1, *x.shape[-2:])

    mask = mask if mask is None or mask.dim() <= 2 else by_head(mask)
    result = attend(by_head(q), by_head(k), by_head(v), mask, is_causal=causal)
    return result.reshape(*leading, *result.shape[-2:])
