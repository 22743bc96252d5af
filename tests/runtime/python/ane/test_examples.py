import os
import subprocess
import sys

import pytest

from opwright import paths
from opwright.harness.simulators import ane as simulator

EXAMPLES = paths.SOURCE / "examples"


def test_the_c_example_runs_and_finds_blas_without_python(tmp_path):
    library, program = paths.library_path("ane"), tmp_path / "graph"
    flags = [
        "-std=c99",
        "-Wall",
        "-Werror",
        f"-I{paths.GENERATED}/include",
        f"-Wl,-rpath,{library.parent}",
    ]
    subprocess.run(["cc", *flags, EXAMPLES / "ane_graph.c", library, "-o", program], check=True)
    output = subprocess.check_output([program], env={}, text=True)
    assert "y[0] is exactly 3" in output
    assert "dispatch 0" in output
    assert "BLAS: built-in" not in output


@pytest.mark.parametrize(("backend", "dispatches"), [("cpu", 0), ("ane", 16)])
def test_distilgpt2_continues_a_prompt_as_transformers_does(backend, dispatches):
    hub = pytest.importorskip("huggingface_hub")
    cached = hub.try_to_load_from_cache("distilbert/distilgpt2", "model.safetensors")
    if not isinstance(cached, str):
        pytest.skip("distilgpt2 is not downloaded; run examples/distilgpt2.py once")
    command = [sys.executable, EXAMPLES / "distilgpt2.py", "--tokens=8", f"--backend={backend}"]
    environment = os.environ | simulator.environment(strict=True) | {"HF_HUB_OFFLINE": "1"}
    ours, theirs, count = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert ours.split(None, 1)[1] == theirs.split(None, 1)[1]
    assert count == f"ANE dispatches: {dispatches}"
