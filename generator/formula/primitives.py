"""The built-in functions of formulas: one row each, with its spelling on every back end.

A spelling is a format string of the arguments. A back end that a row leaves empty lacks that
function, and formulas for it cannot name it. So adding a function is adding a row.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

MilConstant = bool | int | float | str | tuple[int, ...]
Result = Literal["number", "truth", "column"]

# `tiny` is the epsilon that the ANE's compiler is known to accept on `log`.
CONSTANTS: Mapping[str, float] = {"pi": math.pi, "tiny": float.fromhex("0x1.0cp-17")}
_LIBM_COST = 100


@dataclass(frozen=True)
class Primitive:
    parameters: tuple[str, ...]
    """As MIL names them."""
    mil: str
    scalar: str = ""
    """C++ on doubles. Empty for a reduction, and for a function that only a lowering may call."""
    vector: str = ""
    """C++ on vectors of floats; for a reduction, the name of its reducer."""
    cuda: str = ""
    """CUDA on values of the type `Number`, safe to nest."""
    numpy: str = ""
    """In the language of references."""
    takes: Literal["floats", "words", "both"] = "floats"
    """Words are unsigned integers that wrap."""
    result: Result = "number"
    cost: int = 1
    """Roughly, in vector additions."""
    in_libm: bool = False
    """Its CUDA calls a function of <math.h>."""
    mil_constants: Mapping[str, MilConstant] = field(default_factory=dict)
    lowering: str | None = None
    """A formula that stands for it on the ANE, where MIL has no such op."""


def _infix(symbol: str, mil: str, result: Result = "number") -> Primitive:
    text = f"{{0}} {symbol} {{1}}"
    return Primitive(("x", "y"), mil, text, text, f"({text})", text, "both", result)


def _bitwise(text: str) -> Primitive:
    parameters = ("x", "y")[: text.count("{")]
    return Primitive(parameters, "", cuda=f"({text})", numpy=text, takes="words")


def _binary(name: str, mil: str, cuda: str, numpy: str) -> Primitive:
    text = f"{name}({{0}}, {{1}})"
    cuda, numpy = f"{cuda}({{0}}, {{1}})", f"{numpy}({{0}}, {{1}})"
    return Primitive(("x", "y"), mil, f"scalar::{text}", text, cuda, numpy)


def _vectorised(name: str, cost: int = 1) -> Primitive:
    """A function of <math.h> for which libane has vector code of its own."""
    call = f"{name}({{0}})"
    numpy = _NUMPY_NAMES.get(name, f"np.{name}") + "({0})"
    return Primitive(("x",), name, f"std::{call}", call, call, numpy, cost=cost, in_libm=True)


def _from_libm(name: str) -> Primitive:
    return replace(_vectorised(name, _LIBM_COST), vector=f"each_lane({name}f, {{0}})")


def _reduction(reducer: str, mil: str, numpy: str) -> Primitive:
    return Primitive(
        ("x",),
        mil,
        vector=reducer,
        numpy=f"np.{numpy}({{0}}, axis=0)",
        result="column",
        mil_constants={"axes": (1,), "keep_dims": True},
    )


def _cpu_reduction(reducer: str, lowering: str, numpy: str) -> Primitive:
    return Primitive(("x",), "", vector=reducer, numpy=numpy, result="column", lowering=lowering)


_LIBM = "acos asin atan cos cosh erf erfc expm1 log log1p sin sinh tan tanh"
_NUMPY_NAMES = {"acos": "np.arccos", "asin": "np.arcsin", "atan": "np.arctan"}
_NUMPY_NAMES |= {"erf": "erf", "erfc": "erfc"}
_CHOICE = "{0} ? {1} : {2}"

PRIMITIVES: Mapping[str, Primitive] = {
    "add": _infix("+", "add"),
    "sub": _infix("-", "sub"),
    "mul": _infix("*", "mul"),
    "div": replace(_infix("/", "real_div"), takes="floats"),
    "lt": _infix("<", "less", "truth"),
    "le": _infix("<=", "less_equal", "truth"),
    "gt": _infix(">", "greater", "truth"),
    "ge": _infix(">=", "greater_equal", "truth"),
    "eq": _infix("==", "equal", "truth"),
    "ne": _infix("!=", "not_equal", "truth"),
    "bit-and": _bitwise("{0} & {1}"),
    "bit-or": _bitwise("{0} | {1}"),
    "bit-xor": _bitwise("{0} ^ {1}"),
    "bit-not": _bitwise("~{0}"),
    "max": replace(_binary("max", "maximum", "larger", "np.maximum"), takes="both"),
    "min": replace(_binary("min", "minimum", "smaller", "np.minimum"), takes="both"),
    "mod": replace(
        _binary("mod", "mod", "", "np.mod"), cuda="({0} - floor({0} / {1}) * {1})", in_libm=True
    ),
    "pow": replace(_binary("pow", "pow", "pow", "np.power"), cost=_LIBM_COST, in_libm=True),
    "select": Primitive(
        *(("cond", "a", "b"), "select", _CHOICE, _CHOICE, f"({_CHOICE})"),
        numpy="np.where({0}, {1}, {2})",
        takes="both",
    ),
    "number": Primitive(
        *(("x",), "cast", "{0}", "number({0})", "Number({0})", "{0}"),
        takes="both",
        mil_constants={"dtype": "fp16"},
    ),
    "abs": replace(_vectorised("abs"), cuda="fabs({0})"),
    "floor": _vectorised("floor"),
    "sqrt": _vectorised("sqrt"),
    "exp": _vectorised("exp", cost=9),
    "sigmoid": Primitive(
        *(("x",), "sigmoid", "scalar::sigmoid({0})", "sigmoid({0})"),
        cuda="(1 / (1 + exp(-{0})))",
        numpy="1 / (1 + np.exp(-{0}))",
        cost=10,
        in_libm=True,
    ),
    **{name: _from_libm(name) for name in _LIBM.split()},
    "sum": _reduction("Sum", "reduce_sum", "sum"),
    "mean": _reduction("Mean", "reduce_mean", "mean"),
    "prod": _reduction("Prod", "reduce_prod", "prod"),
    "amax": _reduction("Largest", "reduce_max", "max"),
    "amin": _reduction("Smallest", "reduce_min", "min"),
    # The CPU does each of these in one sweep, where its formula would take two.
    "variance": _cpu_reduction("Variance", "mean((x - mean(x)) ** 2)", "np.var({0}, axis=0)"),
    "sum_shifted_exp": _cpu_reduction(
        "SumShiftedExp",
        "sum(exp(x - amax(x)))",
        "np.sum(np.exp({0} - np.max({0}, axis=0)), axis=0)",
    ),
    # MIL adds `epsilon` to the argument.
    "ane_log": Primitive(
        *(("x",), "log"),
        numpy=f"np.log({{0}} + {CONSTANTS['tiny']})",
        mil_constants={"epsilon": CONSTANTS["tiny"]},
    ),
    "ane_softmax": Primitive(("x",), "softmax", mil_constants={"axis": 1}),
}


def _only_cuda(name: str, arity: int = 1) -> Primitive:
    arguments = ", ".join(f"{{{place}}}" for place in range(arity))
    return Primitive(("x", "y")[:arity], "", cuda=f"{name}({arguments})", in_libm=True)


# What the ends of a pipeline may call. A spec's own function may take one of the further names.
GPU_PRIMITIVES: Mapping[str, Primitive] = {
    **{name: row for name, row in PRIMITIVES.items() if row.cuda and row.takes != "words"},
    **{name: _only_cuda(name) for name in ("exp2", "log10", "log2", "rint")},
    **{name: _only_cuda(name, 2) for name in ("atan2", "hypot")},
}

# Operators that need no row, in terms of the rows and of those before them.
REWRITES: Mapping[str, tuple[tuple[str, ...], str]] = {
    "neg": (("x",), "x * -1"),
    "ceil": (("x",), "-floor(-x)"),
    "floordiv": (("x", "y"), "floor(x / y)"),
    "not": (("x",), "x == 0"),
    "and": (("x", "y"), "(x != 0) * (y != 0)"),
    "or": (("x", "y"), "max(x != 0, y != 0)"),
}
