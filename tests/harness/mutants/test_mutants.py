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


def mutants(part, count, *options):
    """The command's output, and how many faults it says were caught."""
    command = [sys.executable, "-m", "opwright", "mutants", "--part", part, "--count", str(count)]
    done = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr, done.stdout.count("caught: ")


@pytest.mark.parametrize(
    ("part", "count"), [("kernels", 4), pytest.param("planner", 2, marks=pytest.mark.slow_tool)]
)
def test_recorded_faults_are_still_caught(part, count):
    """A search for an unseen fault of these parts takes minutes."""
    output, caught = mutants(part, count, "--quick")
    assert caught == count, output


@pytest.mark.slow_tool
def test_most_unseen_faults_are_caught():
    """The sample changes whenever libane's ops do, so the cases cannot be tuned to it.

    With one survivor in fifteen, as measured, chance fails this less than once in a thousand.
    """
    seed = zlib.crc32((paths.GENERATED / "ane" / "op_table.cpp").read_bytes())
    output, caught = mutants("emitters", 9, "--seed", str(seed))
    assert caught >= 5, output
