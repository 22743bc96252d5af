import subprocess
import sys

import pytest

from opwright.harness.mutants.emitters import Emitters
from opwright.harness.mutants.faults import Rule, find_faults, spread
from opwright.harness.mutants.kernels import Kernels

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


@pytest.mark.parametrize("target", [Kernels, Emitters])
def test_every_rule_finds_a_place(target, tmp_path):
    found = {fault.rule for fault in target(tmp_path).faults()}
    assert found == {rule.name for rule in sys.modules[target.__module__]._RULES}


def test_a_seeded_sample_is_caught():
    command = [sys.executable, "-m", "opwright", "mutants", "--quick", "--count", "6"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("caught: ") == 12
