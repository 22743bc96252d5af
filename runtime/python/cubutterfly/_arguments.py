"""Turns arguments into plain, hashable values. This runs on every call, so other checks wait.

An array must never stand for a number in a request: it could change while its plan is cached.
"""

import operator
from typing import Any

import numpy as np

from cubutterfly._imported import imported
from cubutterfly._words import numbers_of
from opwright.generated.python.cubutterfly_fields import FIELDS, FieldInfo

_MAX_HADAMARD_ORDER = 256


def integer(value: Any, name: str) -> Any:
    """An int, or one of the symbolic integers of PyTorch's tracers."""
    if isinstance(value, int) or type(value).__name__ == "SymInt":
        return value
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` must be an integer, not {value!r}") from None


def integers(value: Any, name: str) -> tuple[int, ...] | None:
    if value is None:
        return None
    if isinstance(value, int):
        return (value,)
    if isinstance(value, (tuple, list)) or (np.iterable(value) and not isinstance(value, str)):
        return tuple([each if type(each) is int else integer(each, name) for each in value])
    return (integer(value, name),)


def length(value: Any) -> tuple[int]:
    n = integer(value, "n")
    if n < 1:
        raise ValueError(f"invalid number of data points ({n}): a transform needs at least one")
    return (n,)


def real(value: Any, name: str) -> float:
    if not isinstance(value, (str, bytes, complex, np.complexfloating)):
        try:
            return float(value)
        except (TypeError, ValueError, RuntimeError):
            pass
    raise TypeError(f"`{name}` must be one real number, not {value!r}")


def flag(value: Any, name: str) -> Any:
    """A bool, or None."""
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, (str, bytes)):  # "no" would be true
        try:
            return bool(value)
        except (TypeError, ValueError, RuntimeError):
            pass
    raise TypeError(f"`{name}` must be True or False, not {value!r}")


def choice(value: Any, name: str, legal: tuple[str | None, ...]) -> Any:
    if (value is None or isinstance(value, str)) and value in legal:
        return value
    raise ValueError(f"invalid {name} {value!r}; use one of {legal}")


def field(name: Any) -> FieldInfo:
    if isinstance(name, str) and name in FIELDS:
        return FIELDS[name]
    raise ValueError(f"invalid field {name!r}; use one of {tuple(FIELDS)}")


def elements(value: Any, name: str, field_name: Any) -> tuple[int, ...] | None:
    """As `integers`, but a wide field's may also be an array of limbs, such as `to_limbs` gives."""
    limbs = 1 if field_name is None else field(field_name).limbs
    is_of_words = limbs > 1 and str(getattr(value, "dtype", "")).endswith("int64")
    if not is_of_words or tuple(value.shape[-1:]) != (limbs,):
        return integers(value, name)
    return numbers_of(value.reshape(-1).tolist(), limbs)


def either(name: str, value: Any, default: Any, dim: Any) -> Any:
    """`dim`, which is PyTorch's name for `axis` and `axes`."""
    if value is not default and not (
        isinstance(value, (int, np.integer, tuple)) and value == default
    ):
        raise TypeError(f"give `{name}` or `dim`, not both")
    return dim


def axes(value: Any, dim: Any) -> Any:
    """For a function whose `axes` is None by default."""
    return value if dim is None else either("axes", value, None, dim)


def has_derivative(value: Any) -> bool:
    """Whether it is a tensor that needs a gradient, or carries a tangent."""
    torch = imported.torch
    if torch is None or not isinstance(value, torch.Tensor):
        return False
    return value.requires_grad or torch.autograd.forward_ad.unpack_dual(value).tangent is not None


def _constant(value: Any, name: str) -> Any:
    try:
        return value.tolist() if hasattr(value, "tolist") else value
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"`{name}` is a constant of a plan, so it cannot be traced; give a NumPy array"
        ) from error


def matrices(value: Any, is_complex: bool = False) -> tuple[float, ...]:
    """The entries of one 2x2 matrix or of a list of them, in order. A complex one is two."""
    if has_derivative(value):
        raise ValueError("matrices are constants of a plan and get no derivative; detach them")
    nested = _constant(value, "matrices")
    try:
        stages = nested if hasattr(nested[0][0], "__len__") else [nested]
        entries = [m for (a, b), (c, d) in stages for m in (a, b, c, d)]
        if is_complex:
            return tuple([part for z in map(complex, entries) for part in (z.real, z.imag)])
        return tuple([float(m) for m in entries])
    except (TypeError, ValueError, LookupError):
        kind = "numbers" if is_complex else "real"
        raise ValueError(
            f"matrices must be {kind}, not traced, with the shape (2, 2) or (stages, 2, 2)"
        ) from None


def hadamard_matrix(value: Any) -> str:
    """A set's name, or a matrix's entries in order, as + and -."""
    if isinstance(value, str) and value.isidentifier():
        return value
    if has_derivative(value):
        raise ValueError("`matrix` is a constant of a plan and gets no derivative; detach it")
    rows = _constant(value, "matrix")
    try:
        order, sign_of = len(rows), {1: "+", -1: "-"}
        is_square = all(len(row) == order for row in rows)
        if is_square and order % 4 == 0 and 0 < order <= _MAX_HADAMARD_ORDER:
            return "".join([sign_of[entry] for row in rows for entry in row])
    except (KeyError, TypeError):
        pass
    raise ValueError(
        "`matrix` must be a name, or a square array of 1 and -1 whose order is a multiple of 4 up "
        f'to {_MAX_HADAMARD_ORDER}. norm="ortho" divides by the square root of the length'
    )
