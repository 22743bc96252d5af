"""In a scratch copy of the tree: the specs of this folder, then the commands of the tutorial."""

import doctest
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections import defaultdict
from pathlib import Path

import pytest

from opwright import paths
from opwright.generator.ane.outputs import INSTRUCTION_SETS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libcubutterfly needs Linux")

ANE_OPS = ("mish", "lerp", "prelu", "log_sum_exp", "max_norm", "channel_shuffle", "gated_unit")
BUTTERFLY_OPS = ("polar", "max_zeta", "log_zeta")

CALLS = """
import ane, cubutterfly, numpy as np
assert cubutterfly.polar(np.uint64([1, 2, 4, 8])).tolist() == [15, 10, 12, 8]
assert cubutterfly.max_zeta(np.float32([1, 5, -3, 2])).tolist() == [1, 5, 1, 5]
assert hasattr(cubutterfly, "inverse_polar") and not hasattr(cubutterfly, "inverse_max_zeta")
graph = ane.Graph()
a, b, t = (graph.add_input(name, [1, 2, 1, 16]) for name in "abt")
graph.mark_output(graph.max_norm(graph.lerp(a, b, t), gain=[1, 3], least=4))
result = graph.compile()([np.full(32, value) for value in (0, 8, 0.25)])
assert result.ravel().tolist() == [0.5] * 16 + [1.5] * 16 and ane.dispatch_count() == 1
"""
FIELD_CALLS = """
import cubutterfly, numpy as np
from opwright.generated.python.cubutterfly_fields import FIELDS
for field in ("widest", "three_limbs"):
    p, g = FIELDS[field].prime, FIELDS[field].generator
    w = pow(g, (p - 1) // 16, p)
    at = lambda points: [sum((p - 1 - j) * z**j for j in range(8)) % p for z in points]
    x = cubutterfly.to_limbs(at(w ** (2 * k) for k in range(8)), field)
    y = cubutterfly.lde(x, 1, field=field)
    assert cubutterfly.from_limbs(y, field) == at(g * w**k for k in range(16))
"""
TWIST_CALLS = """
import cubutterfly, numpy as np
x, w = np.arange(90, 98), 8  # which has the order 16 modulo 97
at = lambda z: sum(int(c) * z**j for j, c in enumerate(x[:4])) % 97
y = cubutterfly.quarter_ntt(x[:4], modulus=97, root=w, shift=5)
assert y.tolist() == [at(5 * w ** (4 * k + 3)) for k in range(4)]
product = cubutterfly.quarter_ntt_convolve(np.eye(4, dtype=int)[3], x[:4], modulus=97, root=w)
assert product.tolist() == [*(x[1:4] * w**12 % 97), x[0]]  # modulo X^4 - w^12
assert cubutterfly.on_coset(x[:4], 5 * w**3, modulus=97, root=w**4).tolist() == y.tolist()
"""
FLOOR = """program(1.3)
{ func main<ios18>(tensor<fp16, [1, 4, 1, 32]> x) {
  tensor<fp16, [1, 4, 1, 32]> y = floor(x = x)[name = string("y")];
} -> (y); }
"""


class Clone:
    """A copy of the sources, whose .venv borrows our dependencies but not our `opwright`."""

    def __init__(self, root, quick_builds):
        self.root = root
        for name in ("cli", "generated", "generator", "harness", "runtime", "specs", "templates"):
            shutil.copytree(paths.SOURCE / name, root / name, symlinks=True)
        for name in ("CMakeLists.txt", "Makefile"):
            shutil.copy(paths.SOURCE / name, root)
        venv.create(root / ".venv", symlinks=True)
        (site,) = root.glob(".venv/lib/*/site-packages")
        (site / "clone.pth").write_text(f"{root}/runtime/python\n{sysconfig.get_path('platlib')}")
        command = root / ".venv" / "bin" / "opwright"
        command.write_text('#!/bin/sh\nexec python -m opwright "$@"\n')
        command.chmod(0o755)
        ours = ("PYTHON", "OPWRIGHT", "MAKE", "MFLAGS", "ARGS")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)} | {
            "PATH": f"{command.parent}:{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
            "PYTHON": str(command.parent / "python"),
            "PYTHONUTF8": "1",
            **quick_builds,
        }

    def run(self, command, status=0):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        result = subprocess.run(
            ["bash", "-c", command], cwd=self.root, env=self.environment, **options
        )
        assert result.returncode == status, f"$ {command}\n{result.stdout}"
        return result.stdout

    def generated(self, name):
        return (self.root / "generated" / name).read_text("utf-8")

    def conform(self, options):
        """The back ends on which each op ran and was right."""
        self.run(f"opwright conform {options} --json report.json")
        backends = defaultdict(set)
        for result in json.loads((self.root / "report.json").read_bytes())["results"]:
            if result["outcome"] in ("executed", "simulated"):
                backends[result["subject"]["op"]].add(result["backend"])
        return backends


def follow_the_tutorial(clone):
    page = (paths.SOURCE / "docs" / "tutorial.md").read_text("utf-8")
    outputs = defaultdict(list)
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL):
        if language != "console":
            (clone.root / block.splitlines()[0].removeprefix("# ")).write_text(block, "utf-8")
            continue
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            output = clone.run(command)
            matches = doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
            assert matches, f"$ {command}\n{output}"
            outputs[command.partition(" ARGS")[0]].append(output)
    return outputs


def check_that_an_op_recompiles_little(logs):
    ane, butterfly = (set(re.findall(r"Building CXX object \S*/(\w+)\.", log)) for log in logs)
    assert {"op_table"} < ane <= {"op_table", *INSTRUCTION_SETS}
    assert butterfly == {"operator_table", "embedded_headers", "stages"}  # the last is the CPU path


def check_the_ops(clone):
    for op in ANE_OPS:
        assert f"LIBANE_OP_{op.upper()} = 2000" in clone.generated("include/libane.h")
        assert f"def {op}(self" in clone.generated("python/ane_ops.pyi")
        assert f"`{op.upper()}`" in clone.generated("docs/ane-ops.md")
    for op in BUTTERFLY_OPS:
        header = clone.generated("include/cubutterfly/cubutterfly.h")
        assert f"CUBUTTERFLY_OPERATOR_{op.upper()} = 2000" in header
        assert f"def {op}(a" in clone.generated("python/cubutterfly_functions.pyi")
        assert f"## {op.upper()}" in clone.generated("docs/butterfly-ops.md")
    ran = clone.conform(" ".join(f"--op {op}" for op in (*ANE_OPS, *BUTTERFLY_OPS)))
    assert [op for op in ANE_OPS if ran[op] != {"CPU", "ANE simulator"}] == []
    assert all(ran[op] for op in BUTTERFLY_OPS)
    (clone.root / "calls.py").write_text(CALLS)
    clone.run("opwright simulate -- python calls.py")


def check_that_a_new_op_gets_the_kernel_of_the_fwht(clone):
    def kernel(op, dtype):
        text = clone.run(f"opwright explain gpu {op} {dtype} 4096 batch=30000 --device v100")
        phase = re.search(r"kPhase =.*?\n};", text, re.DOTALL)[0]
        return re.sub(r" *\.scaled = true,\n", "", phase)  # only floats take a launch's scale

    assert kernel("polar", "uint32") == kernel("max_zeta", "float32") == kernel("fwht", "float32")


def check_the_variant_and_the_profiles(clone):
    assert clone.conform("--variant tile-mine --op fft")["fft"]
    explain = "opwright explain gpu fft complex64 8192 --brief --device"
    assert "tile-" in clone.run(f"{explain} a100")
    pocket = clone.run(f"{explain} pocket_gpu")  # a row of 64 KiB does not fit its blocks
    assert "A pocket card" in pocket and "tile-" not in pocket
    assert clone.conform("--op fft --case 'complex64 8192 profile=pocket_gpu'")["fft"]
    explain = "opwright explain gpu fft complex64 4096 batch=16384 --brief --device"
    for card, winner in (("sibling", "tile-32k-r128"), ("h100", "tile-32k-r64")):
        assert re.search(rf"^variant +{winner},", clone.run(f"{explain} {card}"), re.MULTILINE)
    explain = "opwright explain ane matmul C=512 S=1536 --brief --chip"
    assert "may spill" not in clone.run(f"{explain} m1")
    assert "may spill" in clone.run(f"{explain} pocket_ane")


def check_the_fields(clone):
    assert "`widest`" in clone.generated("docs/fields.md")
    (clone.root / "fields.py").write_text(FIELD_CALLS)
    clone.run("opwright simulate -- python fields.py && CUDA_VISIBLE_DEVICES= python fields.py")
    assert clone.conform("--op ntt --case 'uint384 256 field=widest data=unreduced'")["ntt"]


def check_the_twist_and_the_modular_pipeline(clone):
    (clone.root / "twist.py").write_text(TWIST_CALLS)
    clone.run("opwright simulate -- python twist.py && CUDA_VISIBLE_DEVICES= python twist.py")
    assert clone.conform("--op quarter_ntt --case 'uint32 64 inverse field=babybear'")[
        "quarter_ntt"
    ]


def check_the_constraints(clone):
    assert "uses `floor`, which breaks no_floor" in clone.run("opwright explain ane round_down")
    (clone.root / "floor.mil").write_text(FLOOR)
    assert "round on the CPU" in clone.run("opwright mil check floor.mil", status=1)
    assert "last columns are lost" in clone.run("opwright explain ane relu S=65536", status=1)
    assert "the last columns are lost" in clone.generated("docs/ane-constraints.md")


@pytest.mark.long
def test_specs_alone_add_ops_fields_variants_profiles_and_constraints(tmp_path, quick_builds):
    """One test, so that parallel workers do not each build the libraries."""
    clone = Clone(tmp_path, quick_builds)
    for spec in Path(__file__).parent.glob("*.toml"):
        shutil.copy(spec, tmp_path / "specs")
    outputs = follow_the_tutorial(clone)
    check_that_an_op_recompiles_little(outputs["make conformance"])
    check_the_ops(clone)
    check_that_a_new_op_gets_the_kernel_of_the_fwht(clone)
    check_the_variant_and_the_profiles(clone)
    check_the_fields(clone)
    check_the_twist_and_the_modular_pipeline(clone)
    check_the_constraints(clone)
