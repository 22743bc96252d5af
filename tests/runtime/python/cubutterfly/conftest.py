"""These tests run on the GPU if there is one, and otherwise on the simulator.

Those that are marked `without_gpu` take the package's CPU path, and no other test can.
"""

import os

import numpy as np
import pytest
import torch

import cubutterfly
from cubutterfly import _availability
from opwright.harness.simulators import gpu

HAS_GPU = torch.cuda.is_available() and "CUBUTTERFLY_DRIVER_LIBRARY" not in os.environ
CPU_ENTRIES = (
    *("_cpu.running.bind", "_pipelines.running._on_cpu"),
    *("_hermitian._in_pocketfft", "_trigonometric._in_pocketfft"),
)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(autouse=True)
def device(request, monkeypatch):
    """Where PyTorch keeps the tensors that are read in place."""
    if request.node.get_closest_marker("without_gpu"):
        monkeypatch.setattr(_availability, "may_be_available", lambda: False)
        cubutterfly.plan_cache.clear()
        yield "cpu"
        cubutterfly.plan_cache.clear()
        return
    for name in CPU_ENTRIES:
        monkeypatch.setattr(f"cubutterfly.{name}", lambda *_: pytest.fail("this ran on the CPU"))
    for name, value in {} if HAS_GPU else gpu.environment().items():
        monkeypatch.setenv(name, value)
    yield "cuda" if HAS_GPU else "cpu"


@pytest.fixture(params=["gpu", pytest.param("cpu", marks=pytest.mark.without_gpu)])
def path(request):
    """Runs a test on the kernels, and again on the CPU."""
    return request.param


class Library:
    """Carries NumPy arrays to an array library and back."""

    def __init__(self, name, device):
        self.name, self.device = name, device
        if name == "cupy" and device == "cpu":
            pytest.skip("CuPy needs a GPU")
        module = "jax.numpy" if name == "jax" else name
        self.module = pytest.importorskip(module, reason=f"{name} is not installed")

    def array(self, values):
        if self.name == "torch":
            return torch.tensor(values, device=self.device)
        if self.name == "jax" and self.device == "cpu":
            return self.module.array(values, device=pytest.importorskip("jax").devices("cpu")[0])
        return self.module.array(values)

    def numpy(self, array):
        assert type(array) is type(self.array(np.zeros(1, np.float32)))
        if self.name == "torch":
            assert array.device.type == self.device
            return array.numpy(force=True)
        return array.get() if self.name == "cupy" else np.asarray(array)


@pytest.fixture(params=["numpy", "torch", "cupy", "jax"])
def library(request, device):
    return Library(request.param, device)


@pytest.fixture
def library_named(device):
    return lambda name: Library(name, device)


@pytest.fixture(params=["numpy", "torch", "cupy"])
def mutable_library(request, device):
    return Library(request.param, device)


@pytest.fixture
def random():
    generator = np.random.default_rng(0)

    def draw(*shape, dtype=np.complex64):
        real, imaginary = generator.standard_normal((2, *shape))
        return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)

    return draw


@pytest.fixture
def assert_close():
    def check(actual, expected):
        """Within a few roundings of the result's own type, in the 2-norm."""
        assert actual.shape == expected.shape
        bound = 8 * np.finfo(actual.dtype).eps * np.linalg.norm(expected.ravel())
        assert np.linalg.norm((actual - expected).ravel()) <= bound

    return check
