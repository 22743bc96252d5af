"""What is wrong with a MIL program: a line, a reason and a way out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, order=True)
class Finding:
    line: int
    severity: Severity
    rule: str
    """A constraint's label, such as R11, or `MIL` for a fault in the language itself."""
    reason: str
    workaround: str

    def __str__(self) -> str:
        return f"{self.line}: {self.severity}: {self.rule}: {self.reason}\n  {self.workaround}"


class MilError(ValueError):
    """A program that cannot be read or run."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = sorted(findings)
        super().__init__("\n".join(f"line {finding}" for finding in self.findings))


def refusal(line: int, reason: str, workaround: str) -> MilError:
    return MilError([Finding(line, "error", "MIL", reason, workaround)])
