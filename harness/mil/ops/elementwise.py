"""Arithmetic, comparisons, activations and conversions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opwright.harness.mil.ops.registry import Setting, along, choose, integer, op
from opwright.harness.mil.syntax import DTYPES, Array

_erf = np.vectorize(math.erf, otypes=[np.float64])


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _gelu(x: Array, mode: Setting = "EXACT") -> Any:
    wide = x.astype(np.float64)
    gates: dict[str, Callable[[], Any]] = {
        "EXACT": lambda: (1 + _erf(wide / math.sqrt(2))) / 2,
        "TANH_APPROXIMATION": lambda: _sigmoid(
            math.sqrt(8 / math.pi) * (wide + 0.044715 * wide**3)
        ),
        "SIGMOID_APPROXIMATION": lambda: _sigmoid(1.702 * wide),
    }
    return wide * choose("mode", mode, gates)()


_UNARY: dict[str, Callable[[Array], Any]] = {
    "abs": np.abs,
    "acos": np.arccos,
    "asin": np.arcsin,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": _erf,
    "exp": np.exp,
    "exp2": np.exp2,
    "floor": np.floor,
    "identity": np.asarray,
    "logical_not": np.logical_not,
    "neg": np.negative,
    "round": np.round,
    "sigmoid": _sigmoid,
    "sign": np.sign,
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "square": np.square,
    "tan": np.tan,
    "tanh": np.tanh,
}

_ARITHMETIC: dict[str, np.ufunc] = {
    "add": np.add,
    "floor_div": np.floor_divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "mod": np.mod,
    "mul": np.multiply,
    "pow": np.power,
    "real_div": np.divide,
    "sub": np.subtract,
}

_PREDICATES = (
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor"),
)

_FORMULAS: dict[str, Callable[..., Any]] = {
    "clamped_relu": lambda x, alpha, beta: np.minimum(np.where(x < 0, alpha * x, x), beta),
    "clip": lambda x, alpha, beta: np.minimum(np.maximum(x, alpha), beta),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
    "gelu": _gelu,
    "inverse": lambda x, epsilon=1e-4: 1 / (x + epsilon),
    "leaky_relu": lambda x, alpha=0.01: np.where(x >= 0, x, alpha * x),
    "linear_activation": lambda x, alpha, beta=0: alpha * x + beta,
    "log": lambda x, epsilon=1e-45: np.log(x.astype(np.float64) + epsilon),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "rsqrt": lambda x, epsilon=1e-12: 1 / np.sqrt(x + epsilon),
    "scaled_tanh": lambda x, alpha=1, beta=1: alpha * np.tanh(beta * x),
    "sigmoid_hard": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "silu": lambda x: x * _sigmoid(x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "threshold": lambda x, alpha: np.maximum(x, alpha),
    "thresholded_relu": lambda x, alpha=1: np.where(x < alpha, 0, x),
}


def _register_unary(name: str, function: Callable[[Array], Any]) -> None:
    op(name, elementwise=True)(lambda x: function(x))


def _register_binary(name: str, function: np.ufunc, result: str) -> None:
    op(name, alike="x y", results=result, elementwise=True)(lambda x, y: function(x, y))


for _name, _function in _UNARY.items():
    _register_unary(_name, _function)
for _name, _ufunc in _ARITHMETIC.items():
    _register_binary(_name, _ufunc, "x")
for _name in _PREDICATES:
    _register_binary(_name, getattr(np, _name), "bool")
for _name, _formula in _FORMULAS.items():
    op(_name, elementwise=True)(_formula)


@op()
def const(val: Array) -> Array:
    return val


@op(alike="a b", results="a", elementwise=True)
def select(cond: Array, a: Array, b: Array) -> Array:
    if cond.dtype != bool:
        raise ValueError("`cond` is not bool")
    return np.where(cond, a, b)


@op(results="dtype", elementwise=True)
def cast(x: Array, dtype: str) -> Array:
    return x


@op()
def prelu(x: Array, alpha: Array) -> Array:
    return np.where(x >= 0, x, along(alpha, 1, x) * x)


def _per_axis(values: Setting, axis: Setting, x: Array) -> Array:
    return np.asarray(values) if axis is None else along(values, integer(axis), x)


@op(results="output_dtype")
def quantize(
    input: Array, scale: Array, output_dtype: str, zero_point: Setting = 0, axis: Setting = None
) -> Any:
    limits = np.iinfo(choose("output_dtype", output_dtype, dict(DTYPES)))
    steps = np.round(input / _per_axis(scale, axis, input)) + _per_axis(zero_point, axis, input)
    return np.clip(steps, limits.min, limits.max)


@op(results="scale")
def dequantize(input: Array, scale: Array, zero_point: Setting = 0, axis: Setting = None) -> Any:
    steps = input.astype(np.float32) - _per_axis(zero_point, axis, input)
    return steps * _per_axis(scale, axis, input)


@op(results="scale")
def constexpr_affine_dequantize(
    quantized_data: Array, zero_point: Array, scale: Array, axis: Array
) -> Any:
    return dequantize(quantized_data, scale, zero_point, axis)
