"""Faults in libane's generated CPU kernels, MIL emitters and graphs of composite ops.

One scratch build holds them all, and an environment variable switches one on.
"""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from opwright import paths
from opwright.generator import home
from opwright.harness.libraries import LIBRARIES
from opwright.harness.mutants.faults import Fault, Rule, find_faults, spread
from opwright.harness.results import Subject
from opwright.harness.suites import Selection, Suite

# A line that gives a value: what comes before the value, the value, and what follows it.
_VALUE = re.compile(
    r"( *(?:const (?:auto|double) \w+ = |(?:Line .*?\{ )?return ))(.*?)(;(?: \}\);)?)"
)
_SWITCH = 'atoi(getenv("OPWRIGHT_FAULT"))'
_NUMBER = r"(?<== )-?\d[\d.e-]*(?=;)"
_FIRST_OPERAND = r'\{\{"x", (v\d+)\}.*\)'
_EPSILON = 1e-3


def _scaled(match: re.Match[str], small: bool, factor: float) -> str:
    value = float(match[0])
    return repr(value * factor) if value and (abs(value) < _EPSILON) == small else match[0]


_RULES = (
    Rule("flipped sign", r"(?<=\d) - (?=[kv]\d)", " + "),
    Rule("flipped sign", r"(?<=\d) \+ (?=[kv]\d)", " - "),
    Rule("flipped sign", r'apply\("add"', 'apply("sub"'),
    Rule("flipped sign", r'apply\("sub"', 'apply("add"'),
    Rule("swapped operands", r"([kv]\d+) ([-/]) ([kv]\d+)", r"\3 \2 \1"),
    Rule("swapped operands", r"\? (v\d+) : (v\d+)", r"? \2 : \1"),
    Rule("swapped operands", r'((?:sub|div|greater)", \{\{)"x"(.*)"y"', r'\1"y"\2"x"'),
    Rule("wrong epsilon", _NUMBER, lambda match: _scaled(match, small=True, factor=2)),
    Rule("wrong constant", _NUMBER, lambda match: _scaled(match, small=False, factor=1.02)),
    Rule("dropped step", rf'mil\.apply\("(?:abs|maximum|minimum|sqrt)", {_FIRST_OPERAND}', r"\1"),
    Rule("dropped step", r"(?<== )(?:abs|max|min|sqrt)\((v\d+).*\)", r"\1"),
    Rule("missing reduction", rf'mil\.reduce\("\w+", {_FIRST_OPERAND}', r"\1"),
)
_GRAPH_RULES = (
    Rule("wrong axis or extent", r"(?<=Term\()-?\d+\.0(?=\))", lambda m: repr(float(m[0]) + 1)),
    Rule("flipped sign", r"\bkPlus\(", "kMinus("),
    Rule("flipped sign", r"\bkMinus\(", "kPlus("),
    Rule("wrong operator", r"\bkTimes\(", "kOver("),
    Rule("wrong operator", r"\bkOver\(", "kTimes("),
    Rule("wrong operand", r"(?<=call\.inputs\[)[1-9]", lambda m: str(int(m[0]) - 1)),
    Rule("wrong operand", r"(?<=call\.weights\[)[1-9]", lambda m: str(int(m[0]) - 1)),
)
# Each file, what follows the op in the names of the functions that compute, and their rules.
_PLACES = (
    ("cpu_kernels.inc", "_kernel", _RULES),
    ("mil_emitters.inc", "_mil", _RULES),
    ("op_table.cpp", "_value", _RULES),
    ("op_table.cpp", "_expand", _GRAPH_RULES),
)


class Emitters:
    name = "emitters"
    library = "ane"
    compiles_late = False

    def __init__(self, scratch: Path, workers: int) -> None:
        self._home = scratch / "libane"
        self._numbers: dict[Fault | None, int] = {None: 0}

    def faults(self, seed: int) -> list[Fault]:
        return spread(self._switchable_faults(), seed)

    def _switchable_faults(self) -> Iterator[Fault]:
        for name, suffix, rules in _PLACES:
            for fault in find_faults(paths.GENERATED / "ane" / name, rules):
                if fault.definition.endswith(suffix) and _VALUE.fullmatch(fault.original):
                    yield fault

    def prepare(self, faults: Sequence[Fault]) -> set[Fault]:
        generated = shutil.copytree(paths.GENERATED, self._home / "generated")
        for number, fault in enumerate(faults, 1):
            self._numbers[fault] = number
            path = generated / "ane" / fault.path.name
            lines = path.read_text(encoding="utf-8").splitlines()
            now, faulty = map(_VALUE.fullmatch, (lines[fault.line - 1], fault.mutated))
            assert now and faulty, "a rule keeps the form of its line"
            switched = f"{_SWITCH} == {number} ? ({faulty[2]}) : ({now[2]})"
            lines[fault.line - 1] = now[1] + switched + now[3]
            path.write_text("\n".join([*lines, ""]), encoding="utf-8")
        options = ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-w"]
        home.compile_libraries(self._home, [self.library], options)
        return set()

    def plant(self, fault: Fault | None) -> Mapping[str, str]:
        folder = str(self._home / "build" / "lib")
        return {"OPWRIGHT_LIBRARY_DIR": folder, "OPWRIGHT_FAULT": str(self._numbers[fault])}

    def suites(self, subject: Subject) -> Sequence[Suite]:
        return LIBRARIES[self.library].suites(Selection.of(subject))

    def reaches(self, subject: Subject, fault: Fault) -> bool:
        return True  # if its case is gone, the op's other cases are quick to try

    def suspects(self, fault: Fault) -> list[Subject]:
        """Every case of the op that the function is named for."""
        return [Subject(fault.definition.rpartition("_")[0])]
