"""One chip's arithmetic: IEEE's, but for the traps that the constraints give that chip."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from opwright.generator.constraints import Constraint, rules, traps
from opwright.harness.mil.calls import Site, sequence_breach
from opwright.harness.mil.checker import finding_of
from opwright.harness.mil.evaluation import Arithmetic, Compute, Value
from opwright.harness.mil.findings import Finding
from opwright.harness.mil.ops import OPS
from opwright.harness.mil.rulebook import Rulebook, generated_rulebook
from opwright.harness.mil.syntax import Array, Program, Statement
from opwright.harness.simulators.ane import kernels, tables

_LEAST_NORMAL = 2.0**-14


class DeviceArithmetic(Arithmetic):
    def __init__(self, chip: str, rulebook: Rulebook | None = None) -> None:
        rulebook = rulebook or generated_rulebook()
        self._constraints = [
            c for c in rulebook.constraints if c.holds_for(rulebook.chip(chip).name)
        ]
        self._has_nan = all(c.rule.kind != "no_nan" for c in self._constraints)
        self._ops: dict[Statement, Compute] = {}
        self.sprung: dict[str, Finding] = {}
        """Where finite values first went wrong, for each trap that has a threshold."""

    def widen(self, stored: Array) -> Array:
        return super().widen(stored) if self._has_nan else kernels.widen_half(stored)

    def round(self, value: Value, dtype: str) -> Value:
        if self._has_nan or dtype != "fp16":
            return super().round(value, dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            return kernels.round_to_half(np.asarray(value))

    def op_for(self, program: Program, statement: Statement) -> Compute:
        if statement not in self._ops:
            compute = super().op_for(program, statement)
            if statement.results[0].type.dtype == "fp16":
                compute = self._on_device(Site(program, statement), compute)
            self._ops[statement] = compute
        return self._ops[statement]

    def _on_device(self, site: Site, compute: Compute) -> Compute:
        statement, op = site.statement, site.statement.op
        if any(_drops(constraint.rule, site) for constraint in self._constraints):
            return partial(_skipped, statement.results[0].type.shape)
        found: dict[str, _Trap] = {
            c.rule.kind: _Trap(c.rule, partial(self._report, c, statement))
            for c in self._constraints
            if isinstance(c.rule, traps.Arithmetic) and op in c.rule.ops and _arms(c.rule, site)
        }
        if OPS[op].multiplies:
            compute = partial(compute, product=partial(_product, found))
        if op == "softmax" and not self._has_nan:
            # With inf - inf = 0, an infinite element takes everything.
            compute = _before(compute, "x", lambda x: np.clip(x, -(2.0**20), 2.0**20))
        if trap := found.get("table"):
            compute = partial(_look_up, op, trap.rule)
        if trap := found.get("int8_activation_limit"):
            for key, operand in statement.arguments.items():
                source = site.program.producers.get(str(operand))
                if key in ("x", "y") and not (source and source.is_constant):
                    compute = _before(compute, key, partial(_overflowed, trap))
        for kind in sorted(_SPOILERS.keys() & found.keys()):
            compute = partial(_after, compute, partial(_SPOILERS[kind], found[kind]))
        return compute

    def _report(self, constraint: Constraint, statement: Statement, value: float) -> None:
        breach = f"`{statement.results[0].name}` meets {value:g}"
        self.sprung.setdefault(constraint.name, finding_of(constraint, statement.line, breach))


@dataclass(frozen=True)
class _Trap:
    """A rule, at one statement."""

    rule: Any
    report: Callable[[float], None]

    def report_first(self, values: Array, wrong: Array) -> None:
        if np.any(wrong):
            self.report(float(np.extract(wrong, values)[0]))


def _arms(rule: traps.Trap, site: Site) -> bool:
    match rule.kind:
        case "sum_ceiling":
            return site.terms() > 1
        case "offset_slice_limit":
            return site.is_offset_slice()
        case "int8_activation_limit":
            return site.has_int8_weights()
    return True


def _product(found: Mapping[str, _Trap], a: Array, b: Array) -> Array:
    trap = found.get("sum_ceiling")
    ceiling = trap.rule.start if trap else math.inf
    least = _LEAST_NORMAL if "flushes_subnormals" in found else 0.0
    sums = kernels.multiply(a, b, cuts="grouped_sums" in found, ceiling=ceiling, least=least)
    if trap:
        sums = _overflowed(trap, sums)
    if least:
        sums[np.abs(sums) < least] = 0
    if "ties_away" in found:
        sums *= np.float32(1 + 2.0**-23)
    # A bias is added to the rounded sum.
    return kernels.round_to_half(sums)


def _overflowed(trap: _Trap, values: Array, /, **_: Array) -> Array:
    if -trap.rule.start < values.min() and values.max() < trap.rule.start:
        return values
    past = np.abs(values) >= trap.rule.start
    trap.report_first(values, past & (np.abs(values) < kernels.FROM_INFINITY))
    return np.where(past, np.copysign(np.float32(math.inf), values), values)


def _collapsed(trap: _Trap, result: Array, /, x: Array, **_: Array) -> Array:
    trap.report_first(x, (x >= trap.rule.start) & np.isfinite(x))
    return np.where(x >= trap.rule.start, 0, result)


def _rounded_up(trap: _Trap, result: Array, /, **_: Array) -> Array:
    """What adding a half in fp16 does to an odd integer, which would explain the reports."""
    wrong = (np.abs(result) >= trap.rule.start) & (result % 2 == 1)
    trap.report_first(result, wrong)
    return np.asarray(result + wrong * np.sign(result))


def _finite_pole(trap: _Trap, result: Array, /, x: Array, **more: Array) -> Array:
    return np.where(x + more.get("epsilon", 0) == 0, trap.rule.value, result)


# Each takes the trap, the right result and the call's arguments.
_SPOILERS: dict[str, Callable[..., Array]] = {
    "offset_slice_limit": _overflowed,
    "collapse": _collapsed,
    "rounds_up": _rounded_up,
    "finite_pole": _finite_pole,
}


def _before(compute: Compute, key: str, change: Callable[[Array], Array]) -> Compute:
    return lambda **arguments: compute(**{**arguments, key: change(arguments[key])})


def _after(compute: Compute, spoil: Compute, /, **arguments: Any) -> Any:
    return spoil(compute(**arguments), **arguments)


def _drops(rule: rules.Rule, site: Site) -> bool:
    match rule:
        case rules.Sequence(dropped=True) if site.statement.op in rule.then:
            return bool(sequence_breach(rule, site))
    return False


def _skipped(shape: tuple[int, ...], /, **arguments: Array) -> Array:
    return np.broadcast_to(max(arguments.values(), key=np.size), shape)


def _look_up(op: str, rule: traps.Table, /, x: Array, **settings: Value) -> Array:
    scalars = tuple((key, np.asarray(value).item()) for key, value in settings.items())
    return np.asarray(_table(op, rule, scalars)[x.astype(np.float16).view(np.uint16)])


@cache
def _table(op: str, rule: traps.Table, settings: tuple[tuple[str, Any], ...]) -> Array:
    return tables.tabulate(lambda x: np.asarray(OPS[op].compute(x=x, **dict(settings))), rule)
