"""Users' pipelines on integers and 8-bit floats, whose bits must all survive."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.linalg import hadamard

import cubutterfly
from cubutterfly._library import check_pipeline
from cubutterfly._load_spec import function_of
from cubutterfly._workload import PipelineWorkload, View
from opwright.generator.pipelines import files

SPECS = Path(__file__).with_name("packed_pipelines.toml")
OPS = {spec.name: function_of(spec, program.text) for spec, program in files.load(SPECS)}
LEAST, MOST = -(2**31), 2**31 - 1


def test_a_word_is_taken_apart_exactly(path, assert_close):
    words = np.random.default_rng(0).integers(LEAST, MOST, (3, 4), np.int32)
    codes = words[..., None] >> 4 * np.arange(8) & 15
    assert_close(OPS["unpack"](words), np.fft.fft(codes.reshape(3, 32)))


def test_a_word_is_put_together_exactly(path):
    codes = np.random.default_rng(0).integers(-128, 128, (3, 64), np.int8)
    x = np.float32(codes.astype(float) @ hadamard(64) / 64)
    np.testing.assert_array_equal(OPS["pack"](x), codes.view("<i4"))


@pytest.mark.parametrize("name", ["numpy", "torch", "jax"])
def test_words_keep_their_bits_and_saturate(path, library_named, name):
    library = library_named(name)
    x, q = np.float32([2**31, -(2**31), 3e9, 2.5]), np.int32([2**29 + 1, -(2**29) - 1, MOST, LEAST])
    assert library.numpy(OPS["wide"](library.array(x), library.array(q))).tolist() == [
        [MOST, LEAST, MOST, 2],
        [3 * 2**29 + 3, -3 * 2**29 - 3, MOST, LEAST],
        [MOST - 2] * 4,
    ]


@pytest.mark.without_gpu
def test_rounding_to_8_bits_has_a_derivative_of_zero():
    x, given = torch.ones(4, requires_grad=True), torch.tensor([0.3, 1000, 1e-4, 1])
    OPS["through_fp8"](x).backward(given)
    assert torch.equal(x.grad, given)


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("q[j // 8] % 2 ** 28 // 16 ** (j % 8) % 16", "differs from the formulas"),
        ("q[q[0] % 3]", "reaches outside q, at 2"),
        ("q[0] // q[1]", "could divide an integer by zero"),
        ("q[0] ** 3", r"has an integer past 2\^62"),
        ("(j + 1000) ** 8", r"has an integer past 2\^62"),
        ("j * (2 ** 32 * 2 ** 32)", r"has an integer past 2\^62"),
        ("7 // (j - 3)", "could divide an integer by zero"),
    ],
)
def test_the_cpu_path_finds_faults_that_only_some_words_show(tmp_path, load, message):
    first = SPECS.read_text().split("[op.pack]")[0]
    (file := tmp_path / "own.toml").write_text(
        first.replace("q[j // 8] // 16 ** (j % 8) % 16", load)
    )
    with pytest.raises(ValueError, match=message):
        cubutterfly.load_spec(file)


@pytest.mark.without_gpu
def test_the_library_reads_a_rendered_form_that_was_pasted_and_saved():
    pasted = "\ufeff\n" + OPS["unpack"].text.replace("\n", " \r\n\n\t  ")
    workload = PipelineWorkload(pasted, (), (("q", View((2,), (1,), "float32")),), None)
    with pytest.raises(ValueError, match="unpack cannot keep q in fp32"):
        check_pipeline(workload)
