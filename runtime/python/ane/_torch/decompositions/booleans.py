"""Operators that give booleans by arithmetic.

The graph holds a boolean as 0 or 1, but True + True is 2 there. So these are worked out on numbers,
and then compared with 0.
"""

from typing import Any

import torch
from torch import Tensor

from ane._torch.decompositions.tables import NORMAL_FORMS, serves

aten = torch.ops.aten


@serves(NORMAL_FORMS, "add")
def _add(a: Tensor, b: Any, alpha: Any) -> Any:
    if a.dtype != torch.bool or not (isinstance(b, bool) or getattr(b, "dtype", None) == a.dtype):
        return NotImplemented
    return a | b if alpha else a & (b | True)


@serves(NORMAL_FORMS, "sum")
def _sum(x: Tensor, *axes: Any, dtype: Any) -> Any:
    return aten.sum(x.bool().float(), *axes) != 0 if dtype == torch.bool else NotImplemented


@serves(NORMAL_FORMS, "masked_fill")
def _masked_fill(x: Tensor, mask: Tensor, value: Any) -> Any:
    return x.float().masked_fill(mask, value) != 0 if x.dtype == torch.bool else NotImplemented


@serves(NORMAL_FORMS, "constant_pad_nd")
def _pad(x: Tensor, amounts: Any, value: Any) -> Any:
    if x.dtype != torch.bool:
        return NotImplemented
    return aten.constant_pad_nd(x.float(), amounts, value) != 0
