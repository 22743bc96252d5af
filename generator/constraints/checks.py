"""Checks that span specs: of the constraints themselves, and of lowerings against them."""

from collections.abc import Iterable, Iterator

from opwright.generator.catalog import Catalog
from opwright.generator.constraints.chips import Chip
from opwright.generator.constraints.model import Constraint, Witness, constraints_of
from opwright.generator.constraints.rules import Call, OpRule
from opwright.generator.model import Spec
from opwright.generator.problems import Problem, suggest


def check_all(catalog: Catalog) -> Iterator[Problem]:
    witnesses = {witness.name for witness in catalog.of(Witness)}
    chips = {chip.name for chip in catalog.of(Chip)}
    for constraint in catalog.of(Constraint):
        for index, evidence in enumerate(constraint.evidence):
            if evidence.witness not in witnesses:
                yield constraint.problem(
                    *("evidence", index, "witness"),
                    reason=f"there is no `[witness.{evidence.witness}]`",
                    way_out=suggest(evidence.witness, witnesses),
                )
        for name in sorted(set(constraint.chips) - chips):
            reason = f"unknown chip `{name}`"
            yield constraint.problem("chips", reason=reason, way_out=suggest(name, chips))
    owners: dict[str, Chip] = {}
    for chip in catalog.of(Chip):
        if chip.architecture and (first := owners.setdefault(chip.architecture, chip)) is not chip:
            yield chip.problem(
                "architecture",
                reason=f"`{chip.architecture}` is also claimed by `{first.name}` in {first.file}",
                way_out="give a longer prefix, or none",
            )


def broken_by(catalog: Catalog, calls: Iterable[Call]) -> list[tuple[Constraint, str]]:
    """Each constraint that emitters must obey and that one of the calls breaks, with how."""
    rules = [(c, c.rule) for c in constraints_of(catalog) if c.binds_emitters]
    return [
        (constraint, breach)
        for call in calls
        for constraint, rule in rules
        if isinstance(rule, OpRule) and (breach := rule.breach(call))
    ]


def check_lowering(
    catalog: Catalog, op: Spec, key: str, calls: Iterable[Call]
) -> Iterator[Problem]:
    """Reports at `key` of the op's spec each constraint that its MIL would break."""
    for constraint, breach in broken_by(catalog, calls):
        reason = f"the MIL {breach}, which breaks {constraint.label}: {constraint.message}"
        yield op.problem(key, reason=reason, way_out=constraint.workaround)
