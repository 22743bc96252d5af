"""Each row of the table of primitives means the same in NumPy, C++ and CUDA."""

import ctypes
import subprocess

import numpy as np
import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.formula import cuda, steps
from opwright.generator.formula.evaluation import evaluate
from opwright.generator.formula.primitives import PRIMITIVES
from opwright.generator.formula.steps import Step, Varies
from opwright.harness.butterfly import nvidia
from opwright.harness.butterfly.conformance import kernel_folders
from opwright.harness.simulators import gpu, native

TYPES = {"float": np.float32, "double": np.float64, "u32": np.uint32, "u64": np.uint64}
FLOATS = [[0.25, -0.75, 0.0, 0.5, 0.875], [0.5, 3.0, 2.0, 0.5, -0.375], [1.0, 2.0, 3.0, 4.0, 5.0]]
WORDS = [[5, 2**32 - 1, 0, 9, 12], [3, 7, 2, 9, 2**31], [1, 2, 3, 4, 5]]
ROWS = [
    (name, number)
    for name, row in PRIMITIVES.items()
    for number in TYPES
    if row.cuda and row.takes != ("floats" if number.startswith("u") else "words")
]


def steps_of(name):
    count = len(PRIMITIVES[name].parameters)
    operands = (Step("operand", operand=letter) for letter in "abc"[:count])
    return (*operands, Step(name, tuple(range(count))))


def functions():
    """One for each row, type and language: it reads three arguments, and overwrites the first."""
    for index, (name, number) in enumerate(ROWS):
        arguments = {letter: f"v[{at}]" for at, letter in enumerate("abc")}
        body = f"using Number = {number}; v[0] = Number({{}});"
        yield (
            f"cuda_{index}({number}* v)",
            body.format(cuda.spell(steps_of(name), arguments).result),
        )


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("primitives")
    lines = ["#include <math.h>", '#include "bitwise.cuh"', '#include "scalar.h"']
    lines += [f'extern "C" void {head} {{ {body} }}' for head, body in functions()]
    for index, (name, number) in enumerate(ROWS):
        if number == "double":
            value = PRIMITIVES[name].scalar.format("v[0]", "v[1]", "v[2]")
            body = f"using namespace ane; v[0] = {value};"
            lines.append(f'extern "C" void cpp_{index}(double* v) {{ {body} }}')
    (folder / "rows.cpp").write_text("\n".join(lines))
    # The copies let the simulator's twin stand in for primitives.cuh.
    for header in (*kernel_folders()[0].iterdir(), *gpu.TWIN.iterdir()):
        (folder / header.name).write_bytes(header.read_bytes())
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{paths.SOURCE / 'runtime' / 'ane'}"]
    subprocess.run([*native.compiler(), *flags, "rows.cpp", "-orows.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "rows.so"))


def test_the_spellings_agree(compiled):
    for index, (name, number) in enumerate(ROWS):
        values = np.array(WORDS if number.startswith("u") else FLOATS, TYPES[number])
        expected = evaluate(steps_of(name), dict(zip("abc", values, strict=True)), values.dtype)
        for language in ("cuda", "cpp") if number == "double" else ("cuda",):
            columns = values.T.copy()
            for column in columns:
                getattr(compiled, f"{language}_{index}")(ctypes.c_void_p(column.ctypes.data))
            message = f"{name} on {number} in {language}"
            if number.startswith("u"):
                np.testing.assert_array_equal(columns[:, 0], expected, message)
            else:
                tolerance = 8 * np.finfo(values.dtype).eps
                np.testing.assert_allclose(columns[:, 0], expected, tolerance, err_msg=message)


@pytest.mark.skipif(not nvidia.is_installed("nvrtc"), reason="NVRTC is not installed")
def test_nvrtc_knows_every_cuda_spelling():
    kernels = (f"__global__ void {head} {{ {body} }}" for head, body in functions())
    source = "\n".join(['#include "bitwise.cuh"', *kernels])
    assert nvidia.compile_with_nvrtc(source, kernel_folders(), "sm_80", quickly=True) == ""


@pytest.mark.parametrize("name", [name for name, row in PRIMITIVES.items() if row.lowering])
def test_a_reductions_lowering_means_the_same(name):
    x = {"x": np.random.default_rng(0).normal(size=(5, 3))}
    cpu, ane = (
        evaluate(
            steps.expand(f"{name}(x)", {"x": Varies.BY_ELEMENT}, {}, target), x, np.dtype("f8")
        )
        for target in ("cpu", "ane")
    )
    np.testing.assert_allclose(ane, cpu)


def test_a_step_computes_a_shared_value_once(load_text):
    spec = """version = 1
        [function.mix]
        parameters = ["x", "y"]
        formula = "both = x ^ y\\n(both & 255) | (both & ~255)"
        [op.mine]
        family = "butterfly"
        code = 30000
        summary = "Mine."
        ring = "wrapping"
        storage = ["uint32"]
        forward = ["a", "mix(a, b)"]
        reference = { combine = "xor", forward_term = "np.where(j & k == j, x, 0)" }"""
    lines = generation.render(load_text(spec))["cuda/op_mine.cuh"].splitlines()
    assert [line.strip() for line in lines if line.startswith(" " * 6)] == [
        "low = a;",
        "const Number high0 = (a ^ b);",
        "high = ((high0 & Number(255)) | (high0 & (~Number(255))));",
    ]
