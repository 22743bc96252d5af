"""Faults in the CUDA headers, written or generated. The simulator compiles each as a case runs."""

import tempfile
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

from opwright.harness.butterfly import conformance
from opwright.harness.mutants import compiles
from opwright.harness.mutants.faults import Fault, Rule, find_faults, spread
from opwright.harness.mutants.survey import Visit, simulated_suites, survey
from opwright.harness.results import Subject
from opwright.harness.simulators import gpu as simulator
from opwright.harness.suites import Selection, Suite

_OPERAND = r"[a-z]\w*(?:\[\w+\])?(?:\.part\[\w+\])?"
_CONDITION = r"\((?:[^()]|\([^()]*\))*\)"
_RULES = (
    Rule("dropped barrier", r"\b(?:sync_\w+|cluster_wait|await)\(.*\);", "{}"),
    Rule("flipped sign", r"(?<=[\w\])]) - (?=[\w(])", " + "),
    Rule("flipped sign", r"(?<=[\w\])]) \+ (?=[\w(])", " - "),
    Rule("flipped sign", r"(?<=[{(, ])-(?=[a-z]|\d+\.\d)", ""),
    Rule("off-by-one tail", r"(?<=[\w)]) < (?=\w)(?![^;]*\?)", " + 1 < "),
    Rule("swapped operands", rf"(?<=[=({{] )({_OPERAND}) - ({_OPERAND})(?=[;,)}}])", r"\2 - \1"),
    Rule("swapped operands", r"\bsubtract\((\w+), (\w+)\)", r"subtract(\2, \1)"),
    Rule("swapped operands", r"\.part\[1\](?= \*)", ".part[0]"),
    Rule("missing reduction", r"\bbelow\(([^()]*|\w+\([^()]*\)), [^(),]*\)(?= *[;:]|$)", r"\1"),
    Rule("missing reduction", r" \+ \(\w+ < \w+ \? prime : 0\)", ""),
    Rule("dropped step", rf"^( *if (?:constexpr )?{_CONDITION}) (?!return \S)[^{{]*;$", r"\1 {}"),
    Rule("wrong constant", r"\b0\.\d{8,}", lambda match: repr(float(match[0]) * 1.0001)),
)
_LIMB_RULES = (Rule("wrong limb", r"\b0x[\da-f]{7,}\b", lambda match: hex(int(match[0], 16) ^ 2)),)
_FIELD_HEADERS = ("field_*", "*residue*", "goldilocks*", "limbs*")
_MOST_SUSPECTS = 60
_SURVEYING = threading.Lock()


class Kernels:
    name = "kernels"
    library = "cubutterfly"
    compiles_late = True
    rules: Sequence[Rule] = _RULES

    def __init__(self, scratch: Path, workers: int) -> None:
        self._scratch, self._workers = scratch, workers

    def owns(self, header: str) -> bool:
        return not any(fnmatch(header, pattern) for pattern in _FIELD_HEADERS)

    def faults(self, seed: int) -> list[Fault]:
        headers = (path for each in conformance.kernel_folders() for path in each.glob("*.cuh"))
        # The simulator runs its twin's headers in place of the hardware's.
        run = (path for path in sorted(headers) if not (simulator.TWIN / path.name).exists())
        found = (find_faults(path, self.rules) for path in run if self.owns(path.name))
        return spread((fault for each in found for fault in each), seed)

    def prepare(self, faults: Sequence[Fault]) -> set[Fault]:
        return set()

    def plant(self, fault: Fault | None) -> Mapping[str, str]:
        return compiles.planting(fault, fault.path.name, self._scratch) if fault else {}

    def suites(self, subject: Subject) -> Sequence[Suite]:
        return simulated_suites(Selection.of(subject))

    def reaches(self, subject: Subject, fault: Fault) -> bool:
        empty_cache = Path(tempfile.mkdtemp(dir=self._scratch))
        visits = _survey(Selection.of(subject), empty_cache, self._scratch, 1)
        return any(_compilers_of(fault, visits))

    def suspects(self, fault: Fault) -> list[Subject]:
        """A sample of the default run's cases that compile the line."""
        with _SURVEYING:
            visits = _survey(Selection(), self._scratch / "kernels", self._scratch, self._workers)
        found = list(_compilers_of(fault, visits))
        # A line with no code after it, such as a constant's, could bear on any kernel.
        found = found or visits

        def draw(visit: Visit) -> int:
            """Cases that differ only after their shape share kernels, so they stay together."""
            case = visit.subject
            return zlib.crc32(
                f"{fault.key} {case.op} {case.variant} {case.case.split()[:2]}".encode()
            )

        return [visit.subject for visit in sorted(found, key=draw)[:_MOST_SUSPECTS]]


class Fields(Kernels):
    """The headers of modular arithmetic, with the constants that fields' specs generate."""

    name = "fields"
    rules = (*_RULES, *_LIMB_RULES)

    def owns(self, header: str) -> bool:
        return not super().owns(header)


@cache
def _survey(selection: Selection, kernel_cache: Path, scratch: Path, workers: int) -> list[Visit]:
    watcher = partial(compiles.CompiledLines, scratch)
    environment = compiles.watching(kernel_cache, scratch)
    return survey(simulated_suites(selection), watcher, environment, workers)


def _compilers_of(fault: Fault, visits: Sequence[Visit]) -> Iterator[Visit]:
    """A line that leaves no code goes with the next one that does."""
    for line in range(fault.line, fault.line + 200):
        if found := [visit for visit in visits if f"{fault.path.name}:{line}" in visit.places]:
            yield from found
            return
