"""Every command of docs/install.md, after each of its ways of installing, with no network."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from opwright import paths

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="libcubutterfly needs Linux"),
    pytest.mark.skipif(not (paths.SOURCE / ".git").exists(), reason="this is no git clone"),
]

PAGE = (paths.SOURCE / "docs" / "install.md").read_text("utf-8")
INSTALLING, USING, BUILDING = re.split("## Check the machine|## With your own specs", PAGE)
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


def blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


class Machine:
    """A fresh clone and a fresh environment, which has every dependency but no `opwright`."""

    def __init__(self, folder, shared, quick_builds):
        self.folder, self.clone = folder / "project", folder / "opwright"
        self.folder.mkdir(parents=True)
        subprocess.run(["git", "clone", "-q", shared / "repository", self.clone], check=True)
        prefix = self.clone / ".venv"
        venv.create(prefix, symlinks=True)
        (self.site,) = prefix.glob("lib/*/site-packages")
        (self.site / "dependencies.pth").write_text(str(shared / "dependencies"))
        (prefix / "installed-cmake").touch()  # what `make` would fetch first
        (prefix / "bin" / "pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (prefix / "bin" / "pip").chmod(0o755)
        for tool in ("cmake", "ninja"):
            (prefix / "bin" / tool).symlink_to(Path(sysconfig.get_path("scripts"), tool))
        ours = ("PYTHON", "OPWRIGHT", "MAKE", "MFLAGS", "ARGS", "LD_LIBRARY_PATH")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)} | {
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_NO_BUILD_ISOLATION": "false",  # pip reads this as the value of build isolation
            **quick_builds,
        }

    def __call__(self, *command, cwd=None):
        options = {"env": self.environment, "capture_output": True, "text": True}
        result = subprocess.run(command, cwd=cwd or self.folder, **options)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        return result.stdout + result.stderr

    def install(self, commands):
        if ".tar.gz" in commands:
            sdist = "import scikit_build_core.build as backend; backend.build_sdist('.')"
            self("python", "-c", sdist, cwd=self.clone)
        self("bash", "-ec", commands.replace("/path/to/opwright", str(self.clone)), cwd=self.clone)
        if "pip" in commands:
            names = {path.name for path in self.site.iterdir() if not path.suffix}
            assert names == {"ane", "cubutterfly", "opwright"}
            shutil.rmtree(self.clone / "runtime")  # so that nothing can lean on the clone

    def follow(self, text):
        script = ""
        for language, block in blocks(text):
            if language == "sh":
                script += block
            else:
                (self.folder / block.split()[1]).write_text(block)
        return self("bash", "-ec", script)

    def sources(self):
        """The digest of each installed file that no compiler made."""
        (record,) = self.site.glob("opwright-*.dist-info/RECORD")
        rows = (line.split(",") for line in record.read_text().splitlines())
        made = r"dist-info|\.pyc$|\.so$|bin/"
        return {name: digest for name, digest, _ in rows if not re.search(made, name)}


def share(folder):
    """The working tree as a repository, and this environment's packages but for our own."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=paths.SOURCE, text=True).split("\0")[:-1]:
        if os.path.lexists(paths.SOURCE / name):
            (folder / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(paths.SOURCE / name, folder / "repository" / name, follow_symlinks=False)
    commit = "git -c user.name=test -c user.email=test@example.com commit -qm all"
    subprocess.run(
        f"git init -q && git add -A && {commit}", shell=True, cwd=folder / "repository", check=True
    )
    (folder / "dependencies").mkdir()
    for path in Path(sysconfig.get_path("platlib")).iterdir():
        if "opwright" not in path.name:
            (folder / "dependencies" / path.name).symlink_to(path)
    return folder


def check_the_package(machine):
    machine("opwright", "gen", "--check")
    program = "import ane, cubutterfly, numpy; print(cubutterfly.fwht(numpy.ones(4, 'f4')))"
    assert machine("opwright", "simulate", "--", "python", "-c", program) == "[4. 0. 0. 0.]\n"


def check_own_winners(machine):
    package = machine.site / "opwright"

    def bench(program, batch, more="", op="fwht"):
        flags = f"--operator {op} --shape 64 --batch {batch} --warmup 0 --repeat 1 {more}".split()
        card = ["--device", "own_card"] if "OPWRIGHT_HOME" in machine.environment else []
        return machine("opwright", "simulate", *card, "--", program, *flags)

    modelled = bench(package / "bin" / "cubutterfly_plan_bench", 100)
    variants = json.loads((package / "generated/manifest/cubutterfly.json").read_text())["variants"]
    winner, for_inverse, in_place, *_ = (
        name
        for name, variant in variants.items()
        if (variant["skeleton"], variant["method"]) == ("tile", "direct")
        and f"algorithm={name}," not in modelled
    )
    winners = [
        WINNER.format("fwht", "fp32", "inverse = true", for_inverse),
        WINNER.format("fwht", "fp32", "in_place = true", in_place),
        WINNER.format("fwht", "fp32", "", winner),
        WINNER.format("rfft", "complex_fp32", "", winner),
    ]
    (machine.folder / "my-specs" / "card.toml").write_text("".join([OWN_CARD, *winners]))
    machine(
        "opwright", "build", "--specs", "my-specs", "--out", "my-build", "--library", "cubutterfly"
    )
    machine.environment["OPWRIGHT_HOME"] = str(machine.folder / "my-build")

    own_bench = machine.folder / "my-build" / "build" / "bin" / "cubutterfly_plan_bench"
    for batch in (100, 33):  # its own, and the least that holds more than twice the L2
        output = bench(own_bench, batch)
        assert output.startswith(f"algorithm={winner},") and "profile-miss" not in output
    assert "[workload-profile-miss]" in bench(own_bench, 32)
    assert bench(own_bench, 100, "--inverse").startswith(f"algorithm={for_inverse},")
    assert bench(own_bench, 100, "--inverse --in-place").startswith(f"algorithm={in_place},")
    assert "profile-miss" not in bench(own_bench, 100, op="rfft")
    assert "[workload-profile-miss]" in bench(own_bench, 100, "--inverse", op="rfft")


@pytest.mark.long
def test_every_way_of_installing(tmp_path, quick_builds):
    """One test, so that all the ways share their object files."""
    pytest.importorskip("scikit_build_core")
    shared = share(tmp_path / "shared")
    ways = [commands for _, commands in blocks(INSTALLING)]
    assert len(ways) == 5
    installed = []
    for index, commands in enumerate(ways):
        machine = Machine(tmp_path / str(index), shared, quick_builds)
        machine.install(commands)
        output = machine.follow(USING)
        assert len(re.findall(r"^cuButterfly 0\.6, libane 0\.8", output, re.MULTILINE)) == 2
        installed += [machine.sources()] if "pip" in commands else []
        # pip's ways all install the same files, so the slow part follows only one of them.
        if ".tar.gz" in commands or "pip" not in commands:
            output = machine.follow(BUILDING)
            assert re.search(r"│ my_op .*\d+ (simulated|executed)", output) and "my_op(a" in output
        if ".tar.gz" in commands:
            check_the_package(machine)
            check_own_winners(machine)
    assert all(files == installed[0] for files in installed)
