"""Faults in libcubutterfly's planner: its strides, digits, tables and launches.

One scratch build holds them all, and an environment variable switches one on. Each switch also
notes that it was passed, so a fault meets only the cases that run its line.
"""

import ctypes
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from opwright import paths
from opwright.generator import home
from opwright.harness.mutants.faults import Fault, Rule, find_faults, spread
from opwright.harness.mutants.survey import Visit, simulated_suites, survey
from opwright.harness.results import Subject
from opwright.harness.simulators import native
from opwright.harness.suites import Selection, Suite

_RUNTIME = Path("runtime", "cubutterfly")
_FILES = ("planner/*.cpp", "layout.cpp", "plan.cpp", "execution/stages.cpp")
# These only estimate times, or choose among plans that are all right. Benchmarks judge them.
_SPEED_FILES = {"banks.cpp", "caching.cpp", "demand.cpp", "model.cpp", "search.cpp", "traffic.cpp"}
_SPEED_FUNCTIONS = re.compile(r"\w+_(?:work|cost)|estimate_\w+|time_of\w*|rank_\w+|\w+_share")
_RULES = (
    Rule("flipped sign", r"(?<=[\w\])]) - (?=[\w(])", " + "),
    Rule("flipped sign", r"(?<=[\w\])]) \+ (?=[\w(])", " - "),
    Rule("off-by-one", r" [-+] 1\b(?![.'])(?! [*/])", ""),
    Rule("rounded down", r"\bdivide_up\(([^(),]+), ([^(),]+)\)", r"((\1) / (\2))"),
    Rule("rounded down", r"\bround_up\(([^(),]+), ([^(),]+)\)", r"((\1) / (\2) * (\2))"),
    Rule("dropped factor", r" \* [a-z][\w.]*(?:\(\))?(?=[;,)])", ""),
    Rule("wrong side", r"\binput\b(?=[.(;,)])", "output"),
    Rule("wrong side", r"\boutput\b(?=[.(;,)])", "input"),
    Rule("wrong side", r"\.front\(\)", ".back()"),
    Rule("dropped condition", r" && !?[a-z][\w.]*(?:\(\))?(?=[;)])", ""),
    Rule("dropped step", r"^( +)(?:if \(.*\) )?[a-z][\w.\[\]()]* [-+*/|]?= .*;$", r"\1;"),
)
# The forms of line that can be switched. A declaration must stay in its scope, so only its value
# is; the same goes for the condition of a block. Each has a head, that value and a tail.
_DECLARATION = re.compile(r"( +(?:const )?[\w:<>]+ \w+ = )((?![{[])(?:(?!, \w+ = ).)*)(;)")
_CONDITION = re.compile(r"( +(?:\} else )?if \()(.*)(\) \{)")
_STATEMENT = re.compile(r" +(?:return |if \(|(?![\w:<>, ]+[&*]? \w)).*;")
_SWITCH = """#include <cstdlib>
extern "C" {
inline __attribute__((visibility("default"))) char cubutterflyPassedSwitches[%d];
}
inline bool is_planted(int number) {
  static const int planted = std::atoi(std::getenv("OPWRIGHT_FAULT"));
  cubutterflyPassedSwitches[number] = 1;
  return number == planted;
}
"""
_MOST_SUSPECTS = 200


class Planner:
    name = "planner"
    library = "cubutterfly"
    compiles_late = False

    def __init__(self, scratch: Path, workers: int) -> None:
        self._home = scratch / self.name
        self._kernel_cache = scratch / "kernels"
        self._workers = workers
        self._numbers: dict[Fault | None, int] = {None: 0}
        self._switches = 0
        self._visits: list[Visit] = []
        self._surveying = threading.Lock()

    def faults(self, seed: int) -> list[Fault]:
        return spread(self._switchable_faults(), seed)

    def _switchable_faults(self) -> Iterator[Fault]:
        found = (path for name in _FILES for path in (paths.SOURCE / _RUNTIME).glob(name))
        for path in sorted(path for path in found if path.name not in _SPEED_FILES):
            lines = path.read_text(encoding="utf-8").splitlines()
            for fault in find_faults(path, _RULES):
                before = lines[fault.line - 2].partition("//")[0].rstrip()
                starts_statement = not before or before.endswith((";", "{", "}"))
                is_switchable = starts_statement and _switched(fault, fault.original, 0)
                if is_switchable and not _SPEED_FUNCTIONS.fullmatch(fault.definition):
                    yield fault

    def prepare(self, faults: Sequence[Fault]) -> set[Fault]:
        source = self._home / "source"
        ignored = shutil.ignore_patterns("python")
        shutil.copytree(paths.SOURCE / "runtime", source / "runtime", ignore=ignored)
        shutil.copy(paths.SOURCE / "CMakeLists.txt", source)
        (self._home / "generated").symlink_to(paths.GENERATED)
        self._switches = len(faults) + 1
        (switch := self._home / "switch.h").write_text(_SWITCH % self._switches)
        stillborn = set()
        for number, fault in enumerate(faults, 1):
            path = source / fault.path.relative_to(paths.SOURCE)
            lines = path.read_text(encoding="utf-8").splitlines()
            lines[fault.line - 1] = _switched(fault, lines[fault.line - 1], number)
            if _compiles(text := "\n".join([*lines, ""]), switch):
                path.write_text(text, encoding="utf-8")
                self._numbers[fault] = number
            else:
                stillborn.add(fault)
        options = ["-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_CXX_FLAGS=-w -O1 -include '{switch}'"]
        home.compile_libraries(self._home, [self.library], options, source)
        return stillborn

    def plant(self, fault: Fault | None) -> Mapping[str, str]:
        return {
            "OPWRIGHT_LIBRARY_DIR": str(self._home / "build" / "lib"),
            "OPWRIGHT_FAULT": str(self._numbers[fault]),
            "CUBUTTERFLY_KERNEL_CACHE": str(self._kernel_cache),
        }

    def suites(self, subject: Subject) -> Sequence[Suite]:
        return simulated_suites(Selection.of(subject))

    def reaches(self, subject: Subject, fault: Fault) -> bool:
        return True  # if its case no longer catches it, the default run is searched

    def suspects(self, fault: Fault) -> list[Subject]:
        """The quickest of the default run's cases that pass the fault's switch."""
        with self._surveying:
            if not self._visits:
                suites, watcher = simulated_suites(Selection()), partial(_Passed, self._switches)
                self._visits = survey(suites, watcher, self.plant(None), self._workers)
        found = [visit for visit in self._visits if str(self._numbers[fault]) in visit.places]
        found.sort(key=lambda visit: visit.seconds)
        return [visit.subject for visit in found[:_MOST_SUSPECTS]]


class _Passed:
    """Watches for the numbers of the switches that were passed."""

    def __init__(self, count: int) -> None:
        library = ctypes.CDLL(str(paths.library_path("cubutterfly")))
        self._marks = (ctypes.c_ubyte * count).in_dll(library, "cubutterflyPassedSwitches")
        self.start_case()

    def start_case(self) -> None:
        ctypes.memset(self._marks, 0, len(self._marks))

    def places(self) -> Iterator[str]:
        return (str(number) for number, mark in enumerate(self._marks) if mark)


def _switched(fault: Fault, present: str, number: int) -> str:
    """The line with the fault behind a switch; nothing if it has no such form.

    `present` is the line as it stands, which may have another fault's switch already.
    """
    test = f"is_planted({number})"
    texts = [text.partition("//")[0].rstrip() for text in (fault.original, fault.mutated, present)]
    for form in (_DECLARATION, _CONDITION):
        original, faulty, now = map(form.fullmatch, texts)
        if original and faulty and now:
            return f"{now[1]}{test} ? ({faulty[2]}) : ({now[2]}){now[3]}"
    if _STATEMENT.fullmatch(texts[0]) and texts[0].count("(") == texts[0].count(")"):
        return f"  if ({test}) {{ {texts[1].strip()} }} else {{ {texts[2].strip()} }};"
    return ""


def _compiles(text: str, switch: Path) -> bool:
    generated = (paths.GENERATED / name for name in ("internal", "cubutterfly"))
    flags = [f"-I{folder}" for folder in (paths.SOURCE / _RUNTIME, *generated)]
    flags += ["-std=c++20", "-fsyntax-only", "-DCUBUTTERFLY_NO_CUDA_HEADERS", f"-include{switch}"]
    command = [*native.compiler(), *flags, "-xc++", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True).returncode == 0
