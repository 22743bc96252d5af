"""NumPy references: expressions over a whitelist, interpreted and never handed to `eval`."""

import ast
import operator
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from opwright.generator.formula.expression import parse_syntax, quote
from opwright.generator.problems import Fault, nearest, raise_any, suggest

MAX_INTEGER_BITS = 4096

_NUMPY_NAMES = """
    abs add all amax amin angle any arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh
    argmax argmin argsort array bincount bitwise_and bitwise_count bitwise_or bitwise_xor
    broadcast_to cbrt ceil clip concatenate conj convolve copysign cos cosh count_nonzero cumprod
    cumsum diag diff divide dot e einsum exp exp2 expand_dims expm1 eye fft.fft fft.fft2 fft.fftfreq
    fft.fftn fft.fftshift fft.ifft fft.ifft2 fft.ifftn fft.ifftshift fft.irfft fft.irfft2 fft.irfftn
    fft.rfft fft.rfft2 fft.rfftfreq fft.rfftn flip floor fmod full full_like heaviside hypot imag
    inf invert isfinite isinf isnan kron linalg.inv linalg.norm log log10 log1p log2 logaddexp
    logaddexp2 logical_and logical_not logical_or logical_xor matmul max maximum mean median min
    minimum mod moveaxis multiply nan negative newaxis ones ones_like outer pad pi power prod ptp
    ravel real reciprocal repeat reshape rint roll round shape sign sin sinc sinh size sort sqrt
    square squeeze stack std subtract sum swapaxes take take_along_axis tan tanh tile transpose tri
    tril triu trunc var where zeros zeros_like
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
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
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


class BadReferenceError(Exception):
    """A spec's reference is well formed, but NumPy cannot work it out on a case's values."""

    def __init__(self, text: str, cause: object) -> None:
        super().__init__(f"the reference `{text.strip()}` fails: {cause}; correct it in its spec")
        self.cause = cause


def compile_reference(text: str, names: Collection[str]) -> Reference:
    """Checks `text`, and returns a function of a mapping that gives each of `names` a value.

    A name may stand for a helper function as well as for an array or a number.
    """
    faults: list[Fault] = []

    def refuse(reason: str, way_out: str) -> Reference:
        faults.append((reason, way_out))
        return lambda _: None

    def apply(function: Callable[..., Any], *nodes: ast.expr | None) -> Reference:
        parts = [convert(node or ast.Constant(None)) for node in nodes]
        return lambda values: function(*(part(values) for part in parts))

    def convert(node: ast.expr) -> Reference:
        match node:
            case ast.Constant(value=value) if not isinstance(value, bytes):
                return lambda _: value
            case ast.Name(id=name):
                if name in names:
                    return lambda values: values[name]
                way_out = _numpy_advice(name) if f"np.{name}" in NUMPY else suggest(name, names)
                return refuse(f"unknown name `{name}`", way_out)
            case ast.Attribute() if (dotted := quote(node)) in NUMPY:
                return lambda _: NUMPY[dotted]
            case ast.Attribute(owner, attribute) if attribute in _ATTRIBUTES:
                return apply(operator.attrgetter(attribute), owner)
            case ast.Attribute(_, attribute):
                return refuse(f"`{quote(node)}` is not allowed", _numpy_advice(attribute))
            case ast.Call(ast.Name() | ast.Attribute() as callee, arguments, keywords) if all(
                keyword.arg not in (None, "out") for keyword in keywords
            ):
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
                return apply(partial(_bounded, _OPERATORS[type(symbol)]), left, right)
        return refuse(
            f"`{quote(node)}` is outside the reference language",
            "use numbers, names, operators, indexing, and `np.` functions such as `np.where`",
        )

    reference = convert(parse_syntax(text))
    raise_any(faults)

    def evaluate(values: Mapping[str, Any]) -> Any:
        try:
            return reference(values)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise BadReferenceError(text, error) from error

    return evaluate


def _numpy_advice(name: str) -> str:
    by_last_word = {dotted.rpartition(".")[2]: dotted for dotted in NUMPY}
    if meant := nearest(name, by_last_word):
        return f"did you mean `{by_last_word[meant]}`?"
    return "use the `np.` functions that generated/docs/spec-keys.md lists"


def _bounded(function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Python's own integers and sequences, unlike arrays, can grow without end."""
    if function is operator.mul and any(isinstance(x, str | tuple) for x in (left, right)):
        raise TypeError("a reference cannot repeat a text or a list; use np.tile")
    if isinstance(left, int) and isinstance(right, int):
        growth = {operator.pow: (abs(left) - 1).bit_length() * right, operator.lshift: right}
        if max(left.bit_length(), growth.get(function, 0)) > MAX_INTEGER_BITS:
            raise OverflowError(f"an integer of a reference is past {MAX_INTEGER_BITS} bits")
    return function(left, right)
