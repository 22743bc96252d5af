import os
import subprocess
import sys

import numpy as np
import pytest

import ane
from opwright.harness.simulators import ane as simulator


@pytest.fixture(autouse=True)
def on_the_cpu():
    ane.set_backend("cpu")
    ane.cache_flush()
    yield
    ane.set_backend(None)
    ane.set_cpu_threads(0)
    ane.set_cpu_kernels(None)
    ane.set_log_level(ane.LOG_ERROR)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def simulate(request):
    """Calls functions of the test's file in a fresh process on the simulator. Gives its stderr."""

    def simulate(*functions, **options):
        names = [function.__name__ for function in functions]
        script = f"import runpy\nfile = runpy.run_path({str(request.path)!r})\n"
        script += "".join(f"file[{name!r}]()\n" for name in names)
        environment = os.environ | simulator.environment(strict=True, **options)
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    return simulate
