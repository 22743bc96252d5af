"""Evaluates one statement, and holds its results to their declared types."""

from collections.abc import Callable, Sequence

import numpy as np

from opwright.harness.mil.findings import refusal
from opwright.harness.mil.ops import OPS
from opwright.harness.mil.syntax import DTYPES, Array, Operand, Statement, Type

Value = Array | str

_LIST_PARAMETER = "values"


def rounded(value: Value, dtype: str) -> Value:
    """The value in that MIL type. fp16 is held as float32, in which NumPy computes quickly."""
    if dtype == "string":
        return value
    with np.errstate(all="ignore"):
        exact = np.asarray(value).astype(DTYPES[dtype], copy=False)
    # BLAS sums in an order that follows the strides, and a result must depend on values alone.
    return exact.astype(np.float32, order="C") if dtype == "fp16" else exact


def as_type(array: Array, declared: Type) -> Array:
    """A user's array in a declared type. It may be flat, or lack axes of extent 1."""
    shapes = (tuple(n for n in declared.shape if n != 1), (declared.size,))
    if array.dtype.kind not in "biuf" or array.squeeze().shape not in shapes:
        raise ValueError(f"is {declared}, but its array is {array.dtype} {array.shape}")
    with np.errstate(all="ignore"):
        return array.reshape(declared.shape).astype(DTYPES[declared.dtype], copy=False)


def evaluate(statement: Statement, value_of: Callable[[Operand], Value]) -> list[Value]:
    """The statement's results before rounding. Raises MilError."""
    arguments: dict[str, Value | tuple[Value, ...]] = {}
    for key, argument in statement.arguments.items():
        if isinstance(argument, tuple):
            arguments[key] = tuple(map(value_of, argument))
        else:
            arguments[key] = (value_of(argument),) if key == _LIST_PARAMETER else value_of(argument)
    try:
        with np.errstate(all="ignore"):
            computed = OPS[statement.op].compute(**arguments)
    # The arguments are the program's, so whatever NumPy objects to is a fault of the program.
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = f"`{statement.op}` cannot take these arguments: {error}"
        raise refusal(statement.line, reason, "check their shapes and values") from None
    results: list[Value] = [*computed] if isinstance(computed, list) else [computed]
    require_shapes(statement, [np.shape(result) for result in results])
    return results


def takes_list(key: str) -> bool:
    return key == _LIST_PARAMETER


def require_shapes(statement: Statement, shapes: Sequence[tuple[int, ...]]) -> None:
    if len(shapes) != len(statement.results):
        reason = f"`{statement.op}` gives {len(shapes)} results, not {len(statement.results)}"
        raise refusal(statement.line, reason, "declare a variable for each")
    for shape, result in zip(shapes, statement.results, strict=True):
        require_type(statement, result.name, result.type, Type(result.type.dtype, shape))


def require_type(statement: Statement, name: str, declared: Type, actual: Type) -> None:
    if declared != actual:
        reason = f"`{name}` is declared {declared}, but `{statement.op}` gives {actual}"
        raise refusal(statement.line, reason, "correct the type or the arguments")
