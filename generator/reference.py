"""NumPy references: expressions over a whitelist, interpreted and never handed to `eval`."""

import ast
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from opwright.generator.expression import FormulaError, parse_syntax
from opwright.generator.problems import suggest

_NUMPY_NAMES = """
    abs all amax amin any arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh argmax argmin
    array bitwise_and bitwise_count bitwise_or bitwise_xor broadcast_to cbrt ceil clip concatenate
    conj copysign cos cosh cumsum e einsum exp exp2 expand_dims expm1 eye fft.fft fft.ifft fft.irfft
    fft.rfft flip floor fmod full_like heaviside hypot inf kron linalg.inv linalg.norm log log10
    log1p log2 logaddexp logical_and logical_not logical_or logical_xor matmul max maximum mean min
    minimum moveaxis nan ones ones_like outer pad pi power prod reciprocal repeat reshape rint roll
    round sign sin sinh sqrt square squeeze stack std sum swapaxes take take_along_axis tan tanh
    tile transpose tri tril triu trunc var where zeros zeros_like
"""
NUMPY: Mapping[str, Any] = {
    f"np.{name}": operator.attrgetter(name)(np) for name in _NUMPY_NAMES.split()
}
_ATTRIBUTES = ("T", "imag", "real", "shape", "size")
_OPERATORS: Mapping[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}

Reference = Callable[[Mapping[str, Any]], Any]


def compile_reference(text: str, names: Collection[str]) -> Reference:
    """Checks `text`, and returns a function of a mapping that gives each of `names` a value.

    A name may stand for a helper function as well as for an array or a number.
    """

    def apply(function: Callable[..., Any], *nodes: ast.expr | None) -> Reference:
        parts = [convert(node or ast.Constant(None)) for node in nodes]
        return lambda values: function(*(part(values) for part in parts))

    def convert(node: ast.expr) -> Reference:
        match node:
            case ast.Constant(value=value) if not isinstance(value, bytes):
                return lambda _: value
            case ast.Name(id=name):
                if name not in names:
                    raise FormulaError(f"unknown name `{name}`", suggest(name, [*names, *NUMPY]))
                return lambda values: values[name]
            case ast.Attribute(owner, attribute) if attribute in _ATTRIBUTES:
                return apply(operator.attrgetter(attribute), owner)
            case ast.Attribute():
                if (dotted := ast.unparse(node)) not in NUMPY:
                    raise FormulaError(f"`{dotted}` is not allowed", suggest(dotted, NUMPY))
                return lambda _: NUMPY[dotted]
            case ast.Call(callee, arguments, keywords) if all(k.arg for k in keywords):
                function, positional = convert(callee), convert(ast.Tuple(arguments))
                named = {str(k.arg): convert(k.value) for k in keywords}
                return lambda values: function(values)(
                    *positional(values), **{key: part(values) for key, part in named.items()}
                )
            case ast.Tuple(items) | ast.List(items):
                return apply(lambda *values: values, *items)
            case ast.Subscript(owner, index):
                return apply(operator.getitem, owner, index)
            case ast.Slice(lower, upper, step):
                return apply(slice, lower, upper, step)
            case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
                return apply(_OPERATORS[type(symbol)], operand)
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]) if (
                type(symbol) in _OPERATORS
            ):
                return apply(_OPERATORS[type(symbol)], left, right)
        raise FormulaError(
            f"`{ast.unparse(node)}` is outside the reference language",
            "use numbers, names, operators, indexing and calls of `np.` functions",
        )

    return convert(parse_syntax(text))
