"""Host arrays go to the CPU where no GPU is usable. test_properties.py checks the results."""

import multiprocessing
import os
import subprocess
import sys
import warnings

import numpy as np
import pytest
import scipy.fft

import cubutterfly
from cubutterfly._cpu.running import bind
from opwright.harness.simulators import gpu

SCRIPT = """
import sys, cubutterfly, scipy.fft
assert cubutterfly.fft([1, 2]).tolist() == [3, -1]
assert cubutterfly.ntt([1, 2], modulus=5).tolist() == [3, 4]
assert not cubutterfly.is_available()
scipy.fft.set_global_backend(cubutterfly)
assert scipy.fft.ifft([3, -1]).tolist() == [1, 2]
assert not {"torch", "jax"} & sys.modules.keys()
"""


# Each call is the first to need one of the types that NumPy has only from ml_dtypes.
NARROW_TYPES = """
import os, sys, torch, cubutterfly
x = torch.ones(32).bfloat16()
calls = [
    (lambda: cubutterfly.dct(x), torch.bfloat16, 64),
    (lambda: cubutterfly.dct(x.requires_grad_()), torch.bfloat16, 64),
    (lambda: cubutterfly.causal_convolve(x, x), torch.bfloat16, 1),
    (lambda: cubutterfly.hadamard_quantize(x.float(), "fp8")[0], torch.float8_e4m3fn, 448),
    (lambda: cubutterfly.hadamard_quantize(x.float(), "mxfp4")[1], torch.float8_e8m0fnu, 1),
]
import scipy.fft, cubutterfly._torch.pipelines
assert "ml_dtypes" not in sys.modules
for call, dtype, first in calls:
    if os.fork() == 0:
        result = call()
        assert (result.dtype, result.float()[0].item()) == (dtype, first), result
        os._exit(0)
    assert os.wait()[1] == 0
"""


def warnings_of(variables, script=SCRIPT):
    command = [sys.executable, "-W", "always::RuntimeWarning", "-c", script]
    ran = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stderr


def test_a_machine_without_a_gpu_is_silent():
    assert warnings_of(gpu.environment(gpu.NO_DEVICE)) == ""


def test_narrow_floats_need_no_earlier_import():
    assert warnings_of(gpu.environment(gpu.NO_DEVICE), NARROW_TYPES) == ""


def test_a_gpu_that_cannot_be_used_is_named_once(tmp_path):
    missing = {"CUBUTTERFLY_NVRTC_LIBRARY": str(tmp_path / "libnvrtc.so")}
    text = warnings_of(gpu.environment() | missing | {"CUBUTTERFLY_KERNEL_CACHE": ""})
    assert text.count("runs on the CPU") == 1
    assert text.startswith("<string>:3: RuntimeWarning")
    assert "libnvrtc.so" in text


def test_a_gpu_is_available():
    assert cubutterfly.is_available() is True


def in_child(x):
    cubutterfly._cpu.running.bind = bind
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with scipy.fft.set_backend(cubutterfly, only=True):
            results = cubutterfly.fft(x), scipy.fft.fft(x)
    return results, [str(warning.message) for warning in caught]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_the_gpu_alone(random, assert_close):
    x, context = random(3, 16), multiprocessing.get_context("fork")
    expected = [cubutterfly.fft(x) for _ in range(3)][-1]
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(in_child(x)))
    child.start()
    results, (message,) = answers.get(timeout=60)
    child.join()
    assert_close(np.stack(results), np.stack([expected] * 2))
    assert "forked; start the process with `spawn`" in message


@pytest.mark.without_gpu
def test_long_rows_give_the_bits_of_the_definition():
    prime, n = 998244353, 1 << 16
    x = np.random.default_rng(0).integers(prime, size=n, dtype=np.uint32)
    spectrum, root = cubutterfly.ntt(x, modulus=prime), pow(3, (prime - 1) // n, prime)
    for k in (1, 40503):
        point, value = pow(root, k, prime), 0
        for coefficient in x[::-1].tolist():
            value = (value * point + coefficient) % prime
        assert spectrum[k] == value
    assert (cubutterfly.intt(spectrum, modulus=prime) == x).all()
