"""The rest of `numpy.fft`, PyTorch's names, and the wording of errors."""

import array
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import torch

import cubutterfly
from opwright import paths

pytestmark = pytest.mark.without_gpu


def test_the_package_has_all_of_numpys_and_pytorchs_functions():
    theirs = {name for name in (*np.fft.__all__, *torch.fft.__all__) if "fft" in name}
    assert theirs <= set(cubutterfly.__all__)


def test_numpys_own_tests_pass():
    command = [sys.executable, "-m", "opwright.harness.python.numpy_suite", "--cpu"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "dctn"])
def test_the_order_in_memory_does_not_change_the_rounding(name, random):
    function = getattr(cubutterfly, name)
    x = random(8, 1, 7, 13, dtype=float if name == "rfftn" else complex)
    with_odd_stride = np.moveaxis(x.reshape(8, 7, 13, 1), -1, 1)
    for same in (np.asfortranarray(x), np.repeat(x, 2, -1)[..., ::2], with_odd_stride):
        np.testing.assert_array_equal(function(same), function(x))


def test_the_version_is_the_projects():
    settings = tomllib.loads((paths.SOURCE / "pyproject.toml").read_text())
    home = paths.SOURCE / settings["tool"]["dynamic-metadata"][0]["input"]
    assert f'__version__ = "{cubutterfly.__version__}"' in home.read_text()
    command = [sys.executable, "-m", "opwright", "--version"]
    assert subprocess.check_output(command, text=True) == f"opwright {cubutterfly.__version__}\n"


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 1, (0, -1)])
def test_shifts_keep_the_library(library, name, axes):
    x = np.arange(30, dtype=np.int32).reshape(3, 5, 2)
    result = getattr(cubutterfly, name)(library.array(x), axes)
    assert (library.numpy(result) == getattr(np.fft, name)(x, axes)).all()


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies_go_to_the_library_of_their_device(name):
    ours, jax = getattr(cubutterfly, name), pytest.importorskip("jax")
    assert (ours(7, 0.5, device="cpu") == getattr(np.fft, name)(7, 0.5)).all()
    for options in ({"device": torch.device("cpu")}, {"dtype": torch.float64}):
        torch.testing.assert_close(ours(7, **options), getattr(torch.fft, name)(7, **options))
    assert isinstance(ours(7, device=jax.devices("cpu")[0]), jax.Array)


def test_hadamard_transform_takes_a_list():
    assert cubutterfly.hadamard_transform([1.0, 2.0, 3.0]).tolist() == [6, 2, 0]


def test_next_fast_len():
    assert [cubutterfly.next_fast_len(n) for n in (1, 13, 1021)] == [1, 14, 1024]
    assert cubutterfly.next_fast_len(13, real=True) == 15


def test_dim_stands_for_the_axes():
    x = torch.randn(4, 8, 2)
    for name, dim in (("fft", 1), ("hfft", 0), ("rfft2", (0, 1)), ("ihfftn", [1]), ("fftshift", 1)):
        expected = getattr(torch.fft, name)(x, dim=dim)
        torch.testing.assert_close(getattr(cubutterfly, name)(x, dim=dim), expected)
    assert cubutterfly.xor_convolve(x, x, dim=0).equal(cubutterfly.xor_convolve(x, x, axis=0))


def test_arrays_that_no_plan_can_address_are_copied(assert_close):
    fields = np.zeros(8, [("flag", "u1"), ("value", "<c8")])
    fields["value"] = np.arange(8)
    assert_close(cubutterfly.fft(fields["value"]), np.fft.fft(np.arange(8)))
    assert cubutterfly.fft(array.array("d", [1, 2]), out=fields["value"][:2]).tolist() == [3, -1]


ROWS = np.ones((2, 8), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (
            lambda: cubutterfly.rfft_convolve(ROWS, ROWS, "same"),
            TypeError,
            "`n` must be an integer",
        ),
        (lambda: cubutterfly.fft(ROWS, axis=(0, 1)), TypeError, "`axis` must be an integer"),
        (lambda: cubutterfly.fftn(ROWS, s="ab"), TypeError, "`s` must be an integer"),
        (lambda: cubutterfly.fft2(ROWS, axes=[0, 1.0]), TypeError, "`axes` must be an integer"),
        (lambda: cubutterfly.fft(ROWS, axis=0, dim=1), TypeError, "`axis` or `dim`"),
        (lambda: cubutterfly.fft(ROWS, scale="2"), TypeError, "`scale` must be one real"),
        (lambda: cubutterfly.fft(ROWS, scale=1j), TypeError, "`scale` must be one real"),
        (lambda: cubutterfly.fft(ROWS, scale=ROWS), TypeError, "`scale` must be one real"),
        (lambda: cubutterfly.fft(torch.ones(2), scale=torch.ones(2)), TypeError, "`scale`"),
        (lambda: cubutterfly.fft(ROWS, norm=["ortho"]), ValueError, "invalid norm"),
        (lambda: cubutterfly.hfft(ROWS, norm=["ortho"]), ValueError, "invalid norm"),
        (lambda: cubutterfly.fwht(ROWS, block=2.0), TypeError, "`block` must be an integer"),
        (lambda: cubutterfly.fwht(ROWS, 6), ValueError, "length 6.*`n` pads"),
        (lambda: cubutterfly.ntt([1], modulus=7.0), TypeError, "`modulus` must be an integer"),
        (lambda: cubutterfly.ntt([1, 2, 3], order="bit_reversed"), ValueError, "power of two"),
        (lambda: cubutterfly.fft(None), (TypeError, IndexError), "axis -1|object"),
        (lambda: cubutterfly.fft(torch.eye(2).to_sparse()), TypeError, "sparse"),
        (lambda: cubutterfly.xor_convolve(ROWS, 1j * ROWS, spectrum=True), TypeError, "complex64"),
        (lambda: cubutterfly.fft_convolve(ROWS[None], ROWS, axis=0), ValueError, "along axis 0"),
        (lambda: cubutterfly.Plan(cubutterfly.fft, ROWS, algorithm=1), TypeError, "`algorithm`"),
        (lambda: cubutterfly.pipelines.dct_2(ROWS, 2, algorithm=1), TypeError, "`algorithm`"),
        (lambda: cubutterfly.pipelines.dct_2(ROWS, 2, algorithm="measure"), ValueError, "an ID"),
        (lambda: cubutterfly.dct(torch.eye(2).to_sparse()), TypeError, "make it dense"),
        (lambda: cubutterfly.spectrogram(ROWS, 4, 2, 4), ValueError, "window needs the shape"),
        (lambda: cubutterfly.hadamard_transform(np.float32(1)), ValueError, "`x` must be an"),
        (lambda: cubutterfly.to_limbs([1.5], "bn254"), TypeError, "`integers`"),
        (lambda: cubutterfly.plan_cache.limit(bytes="1G"), TypeError, "`bytes`"),
        (lambda: cubutterfly.plan_cache.limit(entries="a"), TypeError, "`entries`"),
        (lambda: cubutterfly.plan_cache.limit(entries=-1), ValueError, "`entries`"),
        (lambda: cubutterfly.distributed.transform(cubutterfly.fft2, ROWS), TypeError, "`shard`"),
        (
            lambda: cubutterfly.distributed.transform(cubutterfly.hfft2, ROWS),
            TypeError,
            "bare.*hfft2",
        ),
        (lambda: cubutterfly.Plan(cubutterfly.fft, ROWS, tuning_cache=1), TypeError, "`tuning_"),
        (lambda: cubutterfly.fftshift(ROWS, axes=4), ValueError, "axes: axis 4"),
        (lambda: cubutterfly.fftfreq(4, "a"), TypeError, "`d`"),
        (lambda: cubutterfly.rfftfreq(4, 0), ValueError, "`d`"),
        (lambda: cubutterfly.fftfreq(0), ValueError, "`n`"),
        (lambda: cubutterfly.next_fast_len(1.5), TypeError, "`target`"),
        (lambda: cubutterfly.from_limbs([1.5], "babybear"), TypeError, "`array`"),
        (lambda: cubutterfly.fft(ROWS, norm=ROWS), ValueError, "invalid norm"),
        (lambda: cubutterfly.fft_convolve(ROWS, ROWS, spectrum="no"), TypeError, "`spectrum`"),
        (lambda: cubutterfly.stft(ROWS, 4, center=ROWS), TypeError, "`center`"),
        (lambda: cubutterfly.structured_2x2(ROWS, {}), ValueError, "matrices must be"),
        (lambda: cubutterfly.dctn(ROWS.astype(object)), TypeError, "^dctn .*`x`, not object"),
        (lambda: cubutterfly.spectrogram(1j * ROWS, 4, 2, None), TypeError, "^spectrogram .*`x`"),
        (lambda: cubutterfly.hadamard_quantize(1j * ROWS, "fp8"), TypeError, "^hadamard_quantize"),
        (lambda: cubutterfly.causal_convolve(None, ROWS), TypeError, "^causal_convolve .*`u`"),
        (lambda: cubutterfly.modular_add([1], [1.5]), TypeError, "^modular_add takes integers"),
    ],
)
def test_errors_name_the_python_argument(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_traced_matrices_are_named():
    jax = pytest.importorskip("jax")
    with pytest.raises(TypeError, match="`matrices` is a constant"):
        jax.jit(cubutterfly.structured_2x2)(ROWS, np.eye(2))
    with pytest.raises(TypeError, match="`matrix` is a constant"):
        jax.jit(cubutterfly.hadamard)(ROWS, matrix=np.eye(4))
