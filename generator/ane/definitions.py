"""Checks each op's spec, and derives from it everything that the templates print."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from opwright.generator.ane import cpu, graphs, kinds, mil, signatures, torch_rules
from opwright.generator.ane.model import AneOp, Weight
from opwright.generator.ane.torch_rules import Rule as TorchRule
from opwright.generator.catalog import Catalog
from opwright.generator.constraints import broken_by, check_lowering
from opwright.generator.formula import blocks, steps
from opwright.generator.formula.functions import Function
from opwright.generator.formula.primitives import PRIMITIVES, REWRITES
from opwright.generator.formula.steps import Steps, Target, Varies
from opwright.generator.model import Spec
from opwright.generator.problems import FormulaError, Problem, suggest

Derived = TypeVar("Derived")

MAX_CASE_EXTENT = 1 << 20

_EXTENT_SOURCES = {"C": "kChannels", "S": "kColumns", "N": "kOutputChannels", "n": "kRest"}
_AXES = {"scalar": Varies.NEVER, "[C]": Varies.BY_CHANNEL, "[C,S]": Varies.BY_ELEMENT}


@dataclass
class Definition:
    """The meaning of an op, which its aliases share."""

    spec: AneOp
    expand: graphs.Function | None = None
    unfused: graphs.Function | None = None
    """The graph of an op whose `expand` adds a fused kernel."""
    callees: set[str] = field(default_factory=set)
    torch_rules: list[TorchRule] = field(default_factory=list)
    kernel: cpu.Kernel | None = None
    lowered: Steps = ()
    """The formula, as the ANE works it out."""
    mil_scalars: list[cpu.Assignment] = field(default_factory=list)
    mil_statements: list[cpu.Assignment] = field(default_factory=list)
    cpu_only: str = ""
    """Why no safe MIL expresses the op."""

    @property
    def output(self) -> tuple[str, str]:
        return kinds.output_of(self.spec)

    @property
    def parameters(self) -> list[signatures.Parameter]:
        return signatures.parameters(self.spec)

    @property
    def default_weights(self) -> bytes:
        """Empty unless every weight has a default."""
        weights = self.spec.weights
        complete = all(weight.default is not None for weight in weights)
        return b"".join(map(kinds.packed_default, weights)) if complete else b""

    def extents_of(self, weight: Weight) -> list[str]:
        """As C++."""
        fields = {each.name: f"kField, {index}" for index, each in enumerate(self.spec.weights)}
        sources = _EXTENT_SOURCES | (fields if self.spec.kind == "composite" else {})
        return [f"{{Extent::{sources.get(e) or f'kFixed, {int(e)}'}}}" for e in weight.extents]

    @property
    def single(self) -> bool:
        op = self.spec
        plain = op.kind == "normalisation" or (op.kind == "elementwise" and not op.weights)
        return plain and len(op.inputs) <= 2 if op.single is None else op.single


@dataclass(frozen=True)
class Entry:
    """One code of the op enum."""

    op: AneOp
    definition: Definition


def entries(catalog: Catalog) -> list[Entry]:
    """Sorted by code. The catalog must be free of problems."""
    definitions = _Deriver(catalog).definitions
    ops = sorted(catalog.of(AneOp), key=lambda op: op.code)
    return [Entry(op, definitions[op.of or op.name]) for op in ops]


def check_all(catalog: Catalog) -> list[Problem]:
    return _Deriver(catalog).problems


class _Deriver:
    def __init__(self, catalog: Catalog) -> None:
        self.problems: list[Problem] = []
        self._catalog = catalog
        self._functions = {function.name: function for function in catalog.of(Function)}
        for function in catalog.of(Function):
            self._check_function(function)
        ops = catalog.of(AneOp)
        defined = {op.name: op for op in ops if op.kind not in ("alias", "reserved")}
        self._ops = defined | {op.name: defined[op.of] for op in ops if op.of in defined}
        # A built-in rule means the built-in op, even where a user's has taken the name.
        meant = {each.heading: each for each in self._ops.values() if each.is_built_in}
        self._built_in_ops = self._ops | meant
        fused = [each for each in self._ops.values() if each.fused]
        self._core = min(fused, key=lambda each: each.code).name if fused else "attention kernel"
        self.definitions = {op.name: self._define(op) for op in ops if op.kind != "alias"}
        for op in (op for op in ops if op.kind == "alias"):
            self.problems += kinds.misfits(op)
            if op.of and op.of not in self.definitions:
                reason, way_out = f"no op `{op.of}`", suggest(op.of, self.definitions)
                self.problems.append(op.problem("of", reason=reason, way_out=way_out))
        try:
            TopologicalSorter({n: each.callees for n, each in self.definitions.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            reason, way_out = f"it calls itself: {', '.join(cycle)}", "break the cycle"
            self.problems.append(defined[cycle[0]].problem("graph", reason=reason, way_out=way_out))

    def _attempt(self, spec: Spec, key: str, derive: Callable[[], Derived]) -> Derived | None:
        try:
            return derive()
        except FormulaError as error:
            self.problems += spec.formula_problems(key, error=error)
            return None

    def _expand(
        self, spec: Spec, key: str, operands: Mapping[str, Varies], target: Target
    ) -> Steps | None:
        text = getattr(spec, key)
        return self._attempt(
            spec, key, lambda: steps.expand(text, operands, self._functions, target)
        )

    def _check_function(self, function: Function) -> None:
        primitive = PRIMITIVES.get(function.name)
        if primitive is None and function.name not in REWRITES:
            sound, way_out = function.formula is not None, "add `formula = ...`"
        else:
            sound = primitive is not None and len(primitive.parameters) == len(function.parameters)
            sound &= function.formula is None
            way_out = "the name is built in: rename it, or give the built-in only a lowering"
        if not sound:
            self.problems.append(function.problem(reason="not a usable function", way_out=way_out))
            del self._functions[function.name]
            return
        operands = dict.fromkeys(function.parameters, Varies.BY_ELEMENT)
        if function.formula is not None:
            self._expand(function, "formula", operands, "any")
        if function.lowering and (lowered := self._expand(function, "lowering", operands, "ane")):
            self.problems += check_lowering(self._catalog, function, "lowering", mil.calls(lowered))

    def _define(self, op: AneOp) -> Definition:
        definition = Definition(op)
        if misfits := list(kinds.misfits(op)):
            self.problems += misfits
        elif op.reference:
            self._derive_graph(definition)
            names = [*op.inputs, *(weight.name for weight in op.weights), *kinds.size_names(op)]
            self._attempt(op, "reference", lambda: blocks.reference(op.reference or "", names))
            for text in op.samples.values():
                self._attempt(op, "samples", partial(blocks.reference, text, [*names, "u"]))
            is_composite = op.kind == "composite"
            self.problems += (
                _composite_case_problems(op) if is_composite else _case_problems(definition)
            )
            callable_ops = self._built_in_ops if op.is_built_in else self._ops
            for served in op.torch:
                rule = self._attempt(
                    op, "torch", partial(torch_rules.rule, op, served, callable_ops)
                )
                definition.torch_rules += [rule] if rule else []
            if op.formula:
                self._derive_code(definition)
        return definition

    def _derive_graph(self, definition: Definition) -> None:
        op = definition.spec
        translator = graphs.Translator(op, self._ops)
        definition.expand, definition.callees = translator.function, translator.callees
        if op.kind != "composite":
            self._attempt(op, "output", translator.define_sizes)
        for requirement in kinds.requirements(op):
            self._attempt(op, "requires", partial(translator.require, requirement))
        template = kinds.KINDS[op.kind].graph
        if template is None:
            translator.function.result = "b.formula(call)"
            return
        self._attempt(
            op, "view" if op.view else "graph", lambda: translator.graph(template(op, self._core))
        )
        if op.fused:
            definition.unfused = replace(translator.function, rules=[])
            translator.function.result = f"b.{op.fused}(call)"

    def _derive_code(self, definition: Definition) -> None:
        op = definition.spec
        computed = self._op_steps(op, "formula", "cpu")
        if computed is None:
            return
        definition.kernel = self._attempt(op, "formula", partial(cpu.arrange, op, computed))
        lowered = self._op_steps(op, "lowering" if op.lowering else "formula", "ane")
        if lowered is None:
            return
        if op.lowering:
            self.problems += check_lowering(self._catalog, op, "lowering", mil.calls(lowered))
        elif broken := broken_by(self._catalog, mil.calls(lowered)):
            constraint, breach = broken[0]
            definition.cpu_only = f"its MIL {breach}, which breaks {constraint.label}"
            return
        definition.lowered = lowered
        definition.mil_scalars = cpu.scalar_steps(lowered, cpu.scalar_operands(op, "scalars"))
        definition.mil_statements = mil.statements(op, lowered)

    def _op_steps(self, op: AneOp, key: str, target: Target) -> Steps | None:
        operands = {"C": Varies.NEVER} | dict.fromkeys(op.inputs, Varies.BY_ELEMENT)
        operands |= {weight.name: _AXES[weight.shape] for weight in op.weights}
        expanded = self._expand(op, key, operands, target)
        if expanded and (misfit := _result_misfit(op, expanded)):
            self.problems.append(op.problem(key, reason=misfit[0], way_out=misfit[1]))
            return None
        return expanded


def _result_misfit(op: AneOp, expanded: Steps) -> tuple[str, str] | None:
    if unused := sorted(set(op.inputs) - {step.operand for step in expanded}):
        return f"the input `{unused[0]}` is not used", "use it, or take it out of `inputs`"
    if op.kind == "elementwise" and any(step.is_reduction for step in expanded):
        return "an elementwise op cannot reduce", "make it a `normalisation` or a `reduction`"
    if op.kind == "reduction" and expanded[-1].varies != Varies.BY_COLUMN:
        return (
            "the result is not one value a column",
            "reduce it with sum, mean, prod, amax or amin",
        )
    if op.kind != "reduction" and expanded[-1].varies != Varies.BY_ELEMENT:
        return "the result is not a whole [C,S] tensor", "make the op a `reduction`"
    return None


def _case_problems(definition: Definition) -> Iterator[Problem]:
    op = definition.spec
    known = kinds.size_names(op)
    free = {"C", "S", *({"N", "T"} & set(definition.output)), *({"n"} & set(known))}
    extents = set(known) - set(kinds.scalar_names(op))
    needed = {w.name for w in op.weights if not w.extents and w.default is None}
    needed |= set() if op.formula else free
    for case in op.cases or [{}]:
        for name in sorted(case.keys() - set(known)):
            yield op.problem("cases", reason=f"unknown name `{name}`", way_out=suggest(name, known))
        for name in sorted(case.keys() & extents):
            if not _is_extent(case[name]):
                way_out = f"give a whole number from 1 to {MAX_CASE_EXTENT}"
                yield op.problem(
                    "cases", reason=f"{name} = {case[name]} is no size", way_out=way_out
                )
        for name in sorted(case.keys() & set(kinds.scalar_names(op))):
            if isinstance(case[name], tuple):
                yield op.problem("cases", reason=f"`{name}` is a list", way_out="give a number")
        for name in sorted(needed - case.keys()):
            way_out = f"give it in each case, as in `cases = [{{ {name} = ... }}]`"
            yield op.problem("cases", reason=f"the harness needs `{name}`", way_out=way_out)


def _is_extent(value: object) -> bool:
    return type(value) is int and 0 < value <= MAX_CASE_EXTENT


def _composite_case_problems(op: AneOp) -> Iterator[Problem]:
    known = [*op.inputs, *(weight.name for weight in op.weights), *kinds.size_names(op), "n"]
    given_whole = (w for w in op.weights if not w.extents or w.type == "int32")
    needed = {*op.inputs, *(w.name for w in given_whole if w.default is None)} - op.optional.keys()
    needed |= {"output_shape"} & set(known)
    for name in sorted(op.samples.keys() - set(known)):
        yield op.problem("samples", reason=f"unknown name `{name}`", way_out=suggest(name, known))
    for case in op.cases:
        for name in sorted(case.keys() - set(known)):
            yield op.problem("cases", reason=f"unknown name `{name}`", way_out=suggest(name, known))
        for name in sorted(needed - case.keys()):
            yield op.problem(
                "cases", reason=f"the harness needs `{name}`", way_out="give it in each"
            )
        for name in sorted(case.keys() & set(op.inputs)):
            given = case[name]
            shapes = given if op.variadic and isinstance(given, tuple) else (given,)
            if not all(isinstance(s, tuple) and all(map(_is_extent, s)) for s in shapes):
                way_out = "give a list of sizes, or a list of those for a variadic input"
                yield op.problem("cases", reason=f"`{name}` is given no shape", way_out=way_out)
