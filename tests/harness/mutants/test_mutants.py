import os
import subprocess
import sys
import zlib

import pytest

from opwright import paths
from opwright.harness.mutants.emitters import Emitters
from opwright.harness.mutants.faults import Rule, find_faults, spread
from opwright.harness.mutants.kernels import Fields, Kernels
from opwright.harness.mutants.planner import Planner

SOURCE = """\
// a + b
void first() {
  x = a + b + c;  // d + e
  sync();
  sync();
}
"""
RULES = (Rule("sign", r" \+ ", " - "), Rule("barrier", r"sync\(\);", "{}"))


def test_rules_edit_code_and_leave_comments(tmp_path):
    (path := tmp_path / "kernel.cuh").write_text(SOURCE)
    assert [fault.key for fault in find_faults(path, RULES)] == [
        "kernel.cuh first 1: x = a + b + c; => x = a - b + c;",
        "kernel.cuh first 1: x = a + b + c; => x = a + b - c;",
        "kernel.cuh first 1: sync(); => {}",
        "kernel.cuh first 2: sync(); => {}",
    ]


def test_a_sample_takes_turns_among_the_rules(tmp_path):
    (path := tmp_path / "kernel.cuh").write_text(SOURCE)
    assert {fault.rule for fault in spread(find_faults(path, RULES), 0)[:2]} == {"sign", "barrier"}


@pytest.mark.parametrize("target", [Fields, Planner, Emitters])
def test_every_rule_finds_a_place(target, tmp_path):
    module = vars(sys.modules[target.__module__])
    rules = (rule for name in module if name.endswith("_RULES") for rule in module[name])
    kinds = (Kernels, Fields) if target is Fields else (target,)
    found = {fault.rule for kind in kinds for fault in kind(tmp_path, 1).faults(0)}
    assert found == {rule.name for rule in rules}


@pytest.fixture
def mutants(quick_builds):
    def mutants(part, count, *options):
        """The command's output, and how many faults it says were caught."""
        words = ["mutants", "--part", part, "--count", count, *options]
        done = subprocess.run(
            [sys.executable, "-m", "opwright", *map(str, words)],
            env=os.environ | quick_builds,
            capture_output=True,
            text=True,
        )
        return done.stdout + done.stderr, done.stdout.count("caught: ")

    return mutants


@pytest.mark.parametrize(
    ("part", "count"), [("kernels", 2), pytest.param("planner", 2, marks=pytest.mark.slow_tool)]
)
def test_recorded_faults_are_still_caught(mutants, part, count):
    """A search for an unseen fault of these parts takes minutes."""
    output, caught = mutants(part, count, "--quick")
    assert caught == count, output


@pytest.mark.parametrize(
    ("part", "source", "count", "least"),
    [
        ("emitters", "generated/ane/op_table.cpp", 8, 4),
        ("pipelines", "runtime/cubutterfly/pipelines/formula_writer.cpp", 5, 1),
    ],
)
def test_unseen_faults_are_caught(mutants, part, source, count, least):
    """The sample changes whenever that source does, so the cases cannot be tuned to it.

    At the rates of docs/harness.md, chance fails each less than once in a thousand.
    """
    seed = zlib.crc32((paths.SOURCE / source).read_bytes())
    output, caught = mutants(part, count, "--seed", seed)
    assert caught >= least, output
