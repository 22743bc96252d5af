"""Checks a MIL program against the language and the Neural Engine's constraints."""

from collections.abc import Iterator, Mapping

import numpy as np

from opwright.generator.constraints import Call, Chip, Constraint, rules
from opwright.generator.constraints.chips import GENERIC
from opwright.generator.constraints.model import Level
from opwright.harness.mil import blobs
from opwright.harness.mil.findings import Finding, Severity
from opwright.harness.mil.language import check_language
from opwright.harness.mil.rulebook import Rulebook, generated_rulebook
from opwright.harness.mil.syntax import Constant, Program, Statement, Variable

# A line, and what is wrong on it.
Breaches = Iterator[tuple[int, str]]

_SEVERITIES: Mapping[Level, Severity] = {"refuse": "error", "avoid": "warning", "note": "note"}


def check(
    program: Program,
    weights: blobs.Weights | None = None,
    *,
    chip: str = GENERIC,
    strict: bool = False,
    rulebook: Rulebook | None = None,
) -> list[Finding]:
    """Every finding, in the order of the lines. Weight files are checked only if given.

    `strict` holds the program to what libane's emitters obey: see `finding_of`.
    """
    rulebook = rulebook or generated_rulebook()
    checker = _Checker(program, weights or {}, rulebook.chip(chip))
    findings = set(check_language(program, weights))
    for constraint in rulebook.constraints:
        if not constraint.chips or checker.chip.name in constraint.chips:
            for line, breach in checker.breaches(constraint.rule):
                findings.add(finding_of(constraint, line, breach, strict))
                if constraint.level == "note":
                    break
    return sorted(findings)


def finding_of(constraint: Constraint, line: int, breach: str, strict: bool) -> Finding:
    """`strict` makes a warning an error, except for a spill, which one large op cannot avoid."""
    severity = _SEVERITIES[constraint.level]
    if strict and severity == "warning" and constraint.rule.kind != "fits_sram":
        severity = "error"
    reason = f"{breach}: {constraint.message}"
    return Finding(line, severity, constraint.label, reason, constraint.workaround)


def working_set(program: Program) -> int:
    """The most bytes of inputs and computed tensors that are alive at once."""
    alive = {variable.name: variable.type.nbytes for variable in program.inputs}
    peak = total = sum(alive.values())
    for statement in program.statements:
        for result in () if statement.is_constant else statement.results:
            alive[result.name] = result.type.nbytes
            total += result.type.nbytes
        peak = max(peak, total)
        total -= sum(alive.pop(name, 0) for name in program.last_uses[statement])
    return peak


class _Checker:
    """One method for each kind of rule that a program's text can break."""

    def __init__(self, program: Program, weights: blobs.Weights, chip: Chip) -> None:
        self.program, self.weights, self.chip = program, weights, chip
        self.layers = [statement for statement in program.statements if not statement.is_constant]
        self.calls = [(statement.line, self._call(statement)) for statement in self.layers]
        outputs = [program.variables[name] for name in program.outputs if name in program.variables]
        self.ports = [*program.inputs, *outputs]

    def _call(self, statement: Statement) -> Call:
        known = {key: self.program.constant(value) for key, value in statement.arguments.items()}
        return Call(statement.op, {key: value and value.value for key, value in known.items()})

    def breaches(self, rule: rules.Rule) -> Breaches:
        match rule:
            case rules.OpRule():
                for line, call in self.calls:
                    if breach := rule.breach(call):
                        yield line, breach
            case rules.NamedArguments():
                yield from self._inline_arguments(rule)
            case rules.Dimension():
                yield from self._extents(rule)
            case rules.OpUse(kind="never_alone"):
                if len(self.layers) == 1 and self.layers[0].op in rule.ops:
                    yield self.layers[0].line, f"`{self.layers[0].op}` is the only op"
            case rules.OpUse(kind="power_of_two_axis"):
                yield from self._odd_axes(rule)
            case rules.PortTypes():
                for port in self.ports:
                    if port.type.dtype not in rule.allowed:
                        yield port.line, f"`{port.name}` is {port.type.dtype}"
            case rules.Dialect() if self.program.opset not in rule.opsets:
                yield self.program.line, f"the opset is {self.program.opset}"
            case rules.Limit(kind="max_inputs") if len(self.program.inputs) > rule.value:
                yield self.program.line, f"there are {len(self.program.inputs)} inputs"
            case rules.Property(kind="sorted_ports"):
                yield from self._unsorted_ports()
            case rules.Property(kind="defined_once"):
                yield from self._bad_definitions()
            case rules.Property(kind="no_exponent"):
                yield from self._exponents()
            case rules.Property(kind="blob_offset"):
                yield from self._misplaced_offsets()
            case rules.Property(kind="one_tensor_a_blob"):
                yield from self._later_records()
            case rules.Property(kind="fits_sram"):
                if (needed := working_set(self.program)) > (sram := self.chip.sram_bytes):
                    yield self.program.line, f"{needed} bytes are alive at once, in {sram} of SRAM"

    def _inline_arguments(self, rule: rules.NamedArguments) -> Breaches:
        for statement in self.layers:
            for key in rule.arguments if statement.op in rule.ops else ():
                if isinstance(statement.arguments.get(key), Constant):
                    yield statement.line, f"`{key}` is written in place"

    def _extents(self, rule: rules.Dimension) -> Breaches:
        tensors: list[Variable] = []
        if "ports" in rule.applies:
            tensors = self.ports
        if "tensors" in rule.applies:
            tensors = [*self.program.inputs, *(v for layer in self.layers for v in layer.results)]
        for tensor in tensors:
            # Of a tensor that is not [N, C, H, S], only the last axis has a meaning.
            shape = tensor.type.shape
            applies = len(shape) == len(rules.AXES) or (shape and rule.axis == "S")
            if applies and (breach := rule.breach(shape[rule.index - len(rules.AXES)], self.chip)):
                yield tensor.line, f"in `{tensor.name}`, {breach}"

    def _odd_axes(self, rule: rules.OpUse) -> Breaches:
        for statement in self.layers:
            if statement.op in rule.ops:
                given = self.program.constant(statement.arguments.get("axis"))
                axis = np.asarray(given.value).item(0) if given else -1
                shape = statement.results[0].type.shape
                if type(axis) is not int or not -len(shape) <= axis < len(shape):
                    continue
                if shape[axis].bit_count() != 1:
                    yield statement.line, f"`{statement.op}` runs over {shape[axis]} elements"

    def _unsorted_ports(self) -> Breaches:
        inputs = [variable.name for variable in self.program.inputs]
        for line, side, names in (
            (self.program.line, "inputs", inputs),
            (self.program.output_line, "outputs", list(self.program.outputs)),
        ):
            if names != sorted(names):
                yield line, f"the {side} bind as {', '.join(sorted(names))}"

    def _bad_definitions(self) -> Breaches:
        lines: dict[str, int] = {}

        def define(variables: tuple[Variable, ...]) -> Breaches:
            for variable in variables:
                if first := lines.get(variable.name):
                    yield variable.line, f"`{variable.name}` is already defined on line {first}"
                lines.setdefault(variable.name, variable.line)

        def use(line: int, names: Iterator[str]) -> Breaches:
            return ((line, f"`{name}` is not defined yet") for name in names if name not in lines)

        yield from define(self.program.inputs)
        for statement in self.program.statements:
            yield from use(statement.line, statement.references())
            yield from define(statement.results)
        yield from use(self.program.output_line, iter(self.program.outputs))

    def _exponents(self) -> Breaches:
        for statement in self.program.statements:
            for value in statement.operands():
                if (
                    isinstance(value, Constant)
                    and value.has_exponent
                    and value.type.dtype == "fp16"
                ):
                    yield statement.line, "an fp16 value is written with an exponent"

    def _can_be_record(self, path: str, offset: int) -> bool:
        if path in self.weights:
            return blobs.has_record(self.weights[path], offset)
        # The first record is at 64, and its data, which is never empty, at 128.
        return offset % blobs.ALIGNMENT == 0 and offset // blobs.ALIGNMENT not in (0, 2)

    def _misplaced_offsets(self) -> Breaches:
        for line, _, blob in self.program.blobs():
            if not self._can_be_record(blob.path, blob.offset):
                yield line, f"the offset is {blob.offset}"

    def _later_records(self) -> Breaches:
        for line, _, blob in self.program.blobs():
            if blob.offset > blobs.ALIGNMENT and self._can_be_record(blob.path, blob.offset):
                yield line, f"offset {blob.offset} is past the first tensor of {blob.path!r}"
