"""From an sdist to a wheel to an environment outside the checkout, then a user's specs there."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest

from opwright import paths

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libcubutterfly needs Linux")

OWN_OP = """
version = 1

[op.signed_zeta]
family = "butterfly"
code = 7000
summary = "Sums over subsets, with alternating signs."
ring = "wrapping"
storage = ["uint32"]
forward = ["a", "b - a"]
reference.forward_term = "np.where(j & k == j, x * (-1) ** popcount(j ^ k), 0)"
"""
OWN_CARD = """
version = 1

[device.own_card]
family = "gpu"
description = "A made-up card"
compute_capability = [8, 0]
multiprocessors = 3
threads_per_multiprocessor = 2048
shared_bytes_per_block = 166912
shared_bytes_per_multiprocessor = 167936
l2_bytes = 4096
max_cluster = 1
"""
WINNER = """
[[device.own_card.winners]]
operator = "{}"
storage = "{}"
shape = [64]
batch = 100
milliseconds = 1.0
{}
variant = "{}"
"""


class Shell:
    """Runs commands in `folder`, with its environment first on the path."""

    def __init__(self, folder):
        self.folder = folder
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "OPWRIGHT"))}
        self.environment = kept | {
            "PATH": os.pathsep.join(
                [str(folder / "venv" / "bin"), sysconfig.get_path("scripts"), os.environ["PATH"]]
            ),
            "CMAKE_BUILD_TYPE": "None",  # unoptimised, for a quick build
        }

    def __call__(self, *command, cwd=None):
        options = {"env": self.environment, "capture_output": True, "text": True}
        result = subprocess.run(command, cwd=cwd or self.folder, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr


def install(shell):
    """Offline: the dependencies are borrowed from this environment, but not its `opwright`."""
    folder, pip = shell.folder, (sys.executable, "-m", "pip")
    sdist = f"import scikit_build_core.build as backend; backend.build_sdist({str(folder)!r})"
    shell(sys.executable, "-c", sdist, cwd=paths.SOURCE)
    options = ("--no-deps", "--no-index", "--no-cache-dir")
    unoptimised = ("--no-build-isolation", "--config-settings=cmake.build-type=None")
    shell(*pip, "wheel", *options, *unoptimised, *folder.glob("*.tar.gz"))
    shell(sys.executable, "-m", "venv", "--without-pip", "venv")
    shell(*pip, "--python", "venv", "install", *options, *folder.glob("*.whl"))
    (site,) = folder.glob("venv/lib/*/site-packages")
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert installed == {"ane", "cubutterfly", "opwright"}
    (site / "dependencies.pth").write_text(sysconfig.get_path("platlib"))
    return site / "opwright"


def check_installation(shell, package):
    assert shell("python", "-c", "import opwright.paths as p; print(p.PACKAGE)") == f"{package}\n"
    for name in ("include/libane.h", "include/cubutterfly/cubutterfly.h", "lib/libane.so"):
        assert (package / name).is_file()
    shell("opwright", "gen", "--check")
    shell("opwright", "conform", "--op", "superset_zeta", "--op", "relu")
    program = "import ane, cubutterfly, numpy; print(cubutterfly.fwht(numpy.ones(4, 'f4')))"
    assert shell("opwright", "simulate", "--", "python", "-c", program) == "[4. 0. 0. 0.]\n"


def check_own_specs(shell, package):
    def bench(program, batch, more="", op="fwht"):
        flags = f"--operator {op} --shape 64 --batch {batch} --warmup 0 --repeat 1 {more}".split()
        card = ["--device", "own_card"] if "OPWRIGHT_HOME" in shell.environment else []
        return shell("opwright", "simulate", *card, "--", program, *flags)

    modelled = bench(package / "bin" / "cubutterfly_plan_bench", 100)
    variants = json.loads((package / "generated/manifest/cubutterfly.json").read_text())["variants"]
    winner, for_inverse, in_place, *_ = (
        name
        for name, variant in variants.items()
        if (variant["skeleton"], variant["method"]) == ("tile", "direct")
        and f"algorithm={name}," not in modelled
    )
    (shell.folder / "mine").mkdir()
    (shell.folder / "mine" / "op.toml").write_text(OWN_OP)
    winners = [
        WINNER.format("fwht", "fp32", "inverse = true", for_inverse),
        WINNER.format("fwht", "fp32", "in_place = true", in_place),
        WINNER.format("fwht", "fp32", "", winner),
        WINNER.format("rfft", "complex_fp32", "", winner),
    ]
    (shell.folder / "mine" / "card.toml").write_text("".join([OWN_CARD, *winners]))
    shell("opwright", "build", "--specs", "mine", "--out", "home", "--library", "cubutterfly")
    shell.environment["OPWRIGHT_HOME"] = str(shell.folder / "home")

    assert "signed_zeta" in shell("opwright", "conform", "--op", "signed_zeta")
    program = "import cubutterfly, numpy; print(cubutterfly.signed_zeta(numpy.uint32([1, 3])))"
    assert shell("opwright", "simulate", "--", "python", "-c", program) == "[1 2]\n"
    own_bench = shell.folder / "home" / "build" / "bin" / "cubutterfly_plan_bench"
    for batch in (100, 33):  # its own, and the least that holds more than twice the L2
        output = bench(own_bench, batch)
        assert output.startswith(f"algorithm={winner},") and "profile-miss" not in output
    assert "[workload-profile-miss]" in bench(own_bench, 32)
    assert bench(own_bench, 100, "--inverse").startswith(f"algorithm={for_inverse},")
    assert bench(own_bench, 100, "--inverse --in-place").startswith(f"algorithm={in_place},")
    assert "profile-miss" not in bench(own_bench, 100, op="rfft")
    assert "[workload-profile-miss]" in bench(own_bench, 100, "--inverse", op="rfft")


def test_install_then_add_specs(tmp_path):
    """One test, so that parallel workers do not each build the wheel."""
    pytest.importorskip("scikit_build_core")
    shell = Shell(tmp_path)
    package = install(shell)
    check_installation(shell, package)
    check_own_specs(shell, package)
