"""Transforms of tensors that are sharded across the ranks of a `torch.distributed` group."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from cubutterfly import _arguments, _checks, _dispatch, _hadamard_matrices
from cubutterfly._cpu.residues import forward_root
from cubutterfly._request import Request, axis_index, geometry
from cubutterfly._torch import op
from cubutterfly._torch.frontend import ARRAYS
from cubutterfly._types import is_integer, widened

__all__ = ["transform"]


def transform(
    function: Callable[..., Any],
    shard: Tensor,
    /,
    *arguments: Any,
    sharded_axis: int = 0,
    group: Any = None,
    **options: Any,
) -> Tensor:
    """This rank's part of `function(whole, *arguments, **options)`. Every rank makes the call.

    `whole` is the ranks' shards joined along `sharded_axis`, and the result is sharded likewise.
    A batch needs no communication. A transformed axis is traded for another by two all-to-all
    exchanges, and may be split unevenly. One long row takes three exchanges of equal shards.
    """
    request, b, _ = _dispatch.request_of(function, *arguments, **options)
    if not isinstance(shard, Tensor):
        raise TypeError(f"`shard` must be a PyTorch tensor, not {type(shard).__name__}")
    axes, along = request.axes_of(shard.ndim), _arguments.integer(sharded_axis, "sharded_axis")
    sharded = axis_index(along, shard.ndim, "sharded_axis")
    if sharded not in axes or dist.get_world_size(group) == 1:
        result: Tensor = function(shard, *arguments, **options)
        return result

    if b is not None or request.block is not None or len(request.primes) > 1:
        raise NotImplementedError(
            "convolutions, blocks and several moduli must be sharded by batch"
        )
    if request.added_bits is not None or request.limbs > 1:
        raise NotImplementedError("extensions and wide fields must be sharded by batch")
    if torch.is_grad_enabled() and any(map(_arguments.has_derivative, (shard, request.scale))):
        raise NotImplementedError("a transform across ranks has no derivative; detach its inputs")
    request = request._replace(scale=_arguments.real(request.scale, "scale"))
    ranks = _Ranks(group, shard.device)
    shares = ranks.gather(shard.shape[sharded])
    whole = (*shard.shape[:sharded], sum(shares), *shard.shape[sharded + 1 :])
    shapes = geometry(request, whole)
    _checks.check_transform(request, shapes)
    request = ARRAYS.adjusted(shapes.resolved(request), shard)
    output = ARRAYS.types(request, shard.dtype, convolution=False).output
    if not is_integer(output):  # a 16-bit step could overflow before the scale is applied
        request = request._replace(precision=widened(output))
    if len(axes) == 1 and math.prod(whole) // whole[sharded] < ranks.size:
        result = _long_row(request, shard.movedim(sharded, -1), shares, ranks).movedim(-1, sharded)
    else:
        result = _trade_axes(request, shard, sharded, shares, ranks)
    return result.to(ARRAYS.dtype(output)).contiguous()


class _Ranks:
    def __init__(self, group: Any, device: torch.device) -> None:
        self.group, self.device = group, device
        self.size, self.own = dist.get_world_size(group), dist.get_rank(group)

    def gather(self, number: int) -> list[int]:
        numbers = [torch.zeros(1, dtype=torch.int64, device=self.device) for _ in range(self.size)]
        dist.all_gather(numbers, torch.tensor([number], device=self.device), self.group)
        return torch.cat(numbers).tolist()

    def share(self, length: int) -> list[int]:
        """As `torch.tensor_split` does."""
        return [length // self.size + (rank < length % self.size) for rank in range(self.size)]

    def exchange(
        self, x: Tensor, join: int, joined: Sequence[int], split: int, shares: Sequence[int]
    ) -> Tensor:
        """Makes the axis `join` whole, from parts of the sizes `joined`, and shards `split`."""
        outgoing = x.resolve_conj().resolve_neg().movedim(split, 0).contiguous()
        shape = [*x.shape]
        shape[split] = shares[self.own]
        shapes = [[*shape[:join], size, *shape[join + 1 :]] for size in joined]
        shapes = [[each[split], *each[:split], *each[split + 1 :]] for each in shapes]
        counts = [math.prod(each) for each in shapes]
        incoming = x.new_empty(sum(counts))
        # As bytes, since the back ends lack complex and unsigned types.
        dist.all_to_all_single(
            incoming.view(torch.uint8),
            outgoing.view(-1).view(torch.uint8),
            [size * x.itemsize for size in counts],
            [size * math.prod(outgoing.shape[1:]) * x.itemsize for size in shares],
            self.group,
        )
        parts = zip(torch.split(incoming, counts), shapes, strict=True)
        return torch.cat([part.view(each).movedim(0, split) for part, each in parts], dim=join)


def _trade_axes(
    request: Request, x: Tensor, sharded: int, shares: list[int], ranks: _Ranks
) -> Tensor:
    assert request.axes is not None
    places = range(len(request.axes))
    across = [i for i in places if request.axes[i] == sharded]
    local = [i for i in places if i not in across]
    # A real signal's axis is transformed first, and last on the way back.
    local_first = bool(local) and (places[-1] in local) != request.inverse
    if local_first:
        x = op.apply(request.part(local, is_last=False), x)
    other = max((axis for axis in range(x.ndim) if axis != sharded), key=lambda axis: x.shape[axis])
    traded = ranks.share(x.shape[other])
    x = ranks.exchange(x, sharded, shares, other, traded)
    x = op.apply(request.part(across, is_last=local_first or not local), x)
    if x.shape[sharded] != sum(shares):
        shares = ranks.share(x.shape[sharded])
    x = ranks.exchange(x, other, traded, sharded, shares)
    return x if local_first or not local else op.apply(request.part(local, is_last=True), x)


def _long_row(request: Request, x: Tensor, shares: list[int], ranks: _Ranks) -> Tensor:
    """Transforms the last axis as a matrix of rows by columns, with whole rows on each rank."""
    info, n = request.info, sum(shares)
    if info.real_signal or request.order != "natural" or request.sizes != (n,):
        raise NotImplementedError("a long row cannot be real, bit-reversed, cropped or padded")
    if request.shifts or request.in_pairs(n):
        raise NotImplementedError("a long row cannot be shifted, or an incomplete NTT")
    has_roots = info.has_roots
    # Without roots each index bit has its own stage, and a Hadamard matrix takes the top digit.
    matrix = None if has_roots else _hadamard_matrices.chosen(request, n)
    rows = ranks.size if matrix is None else math.lcm(ranks.size, len(matrix))
    if len(set(shares)) > 1 or n % (rows * ranks.size):
        raise ValueError(
            f"a long row needs equal shards and a length that {rows * ranks.size} divides, "
            f"not shards of {shares}"
        )
    columns, batch = n // rows, x.shape[:-1]
    row_axis, column_axis = len(batch), len(batch) + 1
    row_shares, column_shares = ranks.share(rows), ranks.share(columns)
    down = request._replace(axes=(row_axis,), sizes=None, scale=1.0)
    along = request._replace(axes=(column_axis,), sizes=None, matrix=None)
    if request.matrices is not None and len(request.matrices) > request.matrix_size:
        low_bits = request.matrix_size * (columns - 1).bit_length()
        down = down._replace(matrices=request.matrices[low_bits:])
        along = along._replace(matrices=request.matrices[:low_bits])
    root = None
    if info.ring == "modular":
        (prime,) = request.primes
        given, is_bluestein = request.roots[0] if request.roots else None, n & (n - 1) != 0
        what, multiple = f"{request.op} of", info.twist.root_multiple
        root = forward_root(what, multiple, n, is_bluestein, prime, given, request.field)
        down = down._replace(roots=(pow(root, columns, prime),))
        along = along._replace(roots=(pow(root, rows, prime),))

    def to_columns(x: Tensor) -> Tensor:
        return ranks.exchange(x, row_axis, row_shares, column_axis, column_shares)

    def to_rows(x: Tensor) -> Tensor:
        return ranks.exchange(x, column_axis, column_shares, row_axis, row_shares)

    def twiddle(x: Tensor) -> Tensor:
        factors = _twiddles(request, root, n, ranks.size, ranks.own, x.dtype, x.device)
        return x * factors if root is None else _multiply(request, x, factors)

    if not has_roots:
        x = to_rows(op.apply(down, to_columns(x.reshape(*batch, -1, columns))))
        return op.apply(along, x).reshape(*batch, -1)
    # The four-step method, where the spectrum's index is row + rows * column.
    if request.inverse:
        x = twiddle(op.apply(along, to_rows(x.reshape(*batch, -1, rows).mT)))
        return to_rows(op.apply(down, to_columns(x))).reshape(*batch, -1)
    x = to_rows(op.apply(down, to_columns(x.reshape(*batch, 1, columns))))
    return to_columns(op.apply(along, twiddle(x))).mT.reshape(*batch, -1)


@lru_cache(maxsize=2)  # a forward and an inverse table, each the size of a shard
def _twiddles(
    request: Request,
    root: int | None,
    n: int,
    rows: int,
    row: int,
    dtype: torch.dtype,
    device: torch.device,
) -> Tensor:
    """The factors of one row between the two steps: the powers of one root of unity."""
    columns = n // rows
    twist = request.info.twist
    exponent = twist.root_multiple * row + twist.root_power * (1 - rows)
    exponent = -exponent if request.inverse else exponent
    if root is None:
        turns = torch.arange(columns, dtype=torch.float64, device=device) * exponent / n
        return torch.exp(-2j * math.pi * turns).to(dtype)

    (prime,) = request.primes

    def powers(exponents: range) -> Tensor:
        words = [pow(root, exponent * each, prime) for each in exponents]
        unsigned = torch.uint64 if dtype.itemsize == 8 else torch.uint32
        return torch.tensor(words, dtype=unsigned).view(dtype).to(device)

    side = math.isqrt(columns) + 1
    coarse = powers(range(0, columns, side))[:, None].expand(-1, side)
    return _multiply(request, coarse, powers(range(side))).view(-1)[:columns]


def _multiply(request: Request, x: Tensor, factors: Tensor) -> Tensor:
    """Modular products along the last axis, which are convolutions of length 1."""
    pointwise = Request(request.op, moduli=request.moduli, field=request.field)
    return op.apply(pointwise, x[..., None], factors[:, None])[..., 0]
