"""A repeated call on a tensor takes a shortcut, which must tell when a call is not a repeat."""

import gc
import weakref

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import cubutterfly
from cubutterfly._arrays import torch_arrays
from cubutterfly._library import LibraryPlan


@pytest.fixture(autouse=True)
def streams(device, monkeypatch):
    """The simulator reads host memory, so CPU tensors can take the path of CUDA ones."""
    if device == "cpu":
        monkeypatch.setattr(torch_arrays.TorchArrays, "device", lambda self, x: 0)
        monkeypatch.setattr(torch_arrays.TorchArrays, "stream", lambda self, device: 0)
    cubutterfly.plan_cache.clear()
    yield
    cubutterfly.plan_cache.clear()


@pytest.fixture
def x(device):
    torch.manual_seed(0)
    return torch.randn(4, 4, dtype=torch.complex128, device=device)


@pytest.fixture(params=["function", "plan"])
def fft(request, x):
    """Warm, with and without a gradient."""
    call = cubutterfly.Plan(cubutterfly.fft, x) if request.param == "plan" else cubutterfly.fft
    call(x)
    call(x.clone().requires_grad_())
    return call


def test_a_repeat_skips_the_general_path(fft, x, monkeypatch):
    monkeypatch.setattr(torch_arrays.TorchArrays, "apply", None)
    assert_close(fft(2 * x), torch.fft.fft(2 * x))
    assert fft(x).grad_fn is None
    x.requires_grad_()
    assert_close(fft(x), torch.fft.fft(x))
    assert fft(x).grad_fn is not None
    with torch.no_grad():
        assert fft(x).grad_fn is None


def test_a_repeat_follows_the_current_stream(x, monkeypatch):
    streams, launched = iter([0, 7, 0, 8]), []
    monkeypatch.setattr(torch_arrays.TorchArrays, "stream", lambda self, device: next(streams))
    monkeypatch.setattr(LibraryPlan, "launch", lambda *arguments: launched.append(arguments[-1]))
    results = [cubutterfly.fft(x) for _ in range(4)]
    assert launched == [0, 7, 8]  # a repeat on the default stream goes straight to the library
    assert_close(results[2], torch.fft.fft(x))


def test_tensors_of_one_shape_are_told_apart(x):
    others = [
        x,
        x.T,
        x.conj(),
        torch._neg_view(x),
        x.to(torch.complex64),
        x.real,
        x[:1].expand(4, 4),
    ]
    for other in 2 * others:
        assert_close(cubutterfly.fft(other), torch.fft.fft(other.clone()))
        assert_close(cubutterfly.fft2(other), torch.fft.fft2(other.clone()))
    assert cubutterfly.fft(x.to("meta")).is_meta


def test_derivatives_of_a_repeat(fft, x):
    leaf = x.clone().requires_grad_()
    assert torch.autograd.gradcheck(fft, [leaf], check_forward_ad=True)
    assert torch.autograd.gradgradcheck(fft, [leaf], fast_mode=True)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(fft(forward_ad.make_dual(x, 2 * x))).tangent
    assert_close(tangent, torch.fft.fft(2 * x))


@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore::torch.jit.TracerWarning")
def test_tracers_still_see_a_repeat(fft, x):
    def call(x):
        return fft(x)

    torch.compiler.reset()
    tracers = [make_fx(call)(x), torch.compile(call, fullgraph=True, backend="aot_eager")]
    if fft is cubutterfly.fft:  # a plan takes no symbolic sizes
        tracers += [torch.jit.trace(call, x)]
        tracers += [make_fx(call, tracing_mode="symbolic")(x)]
    for traced in tracers:
        assert_close(traced(2 * x), torch.fft.fft(2 * x))
    assert_close(torch.vmap(call)(x.expand(2, 4, 4).clone())[1], torch.fft.fft(x))


def test_a_plan_refuses_other_tensors_and_any_once_closed(x):
    with cubutterfly.Plan(cubutterfly.fft, x) as plan:
        plan(x)
        for other in (x[:2], x.T):
            with pytest.raises(ValueError, match="the plan takes"):
                plan(other)
        with pytest.raises(TypeError, match="torch array"):
            plan([1.0])
    with pytest.raises(ValueError, match="closed"):
        plan(x)


def test_repeats_count_as_use_and_keep_no_dropped_plan_alive(x, monkeypatch):
    cache = cubutterfly.plan_cache
    monkeypatch.setattr(cache, "_max_entries", 2)
    x.requires_grad_()
    calls = (cubutterfly.fft, cubutterfly.ifft, cubutterfly.ifft, cubutterfly.fft)
    results = [call(x) for call in calls]
    forward, inverse = (weakref.ref(program.plans[0]) for program in cache._programs.values())
    cubutterfly.fft(x[:2])
    gc.collect()
    assert forward() is not None
    assert inverse() is None
    cubutterfly.fft(x)
    cache.clear()
    gc.collect()
    assert forward() is None
    results[2].abs().sum().backward()
    assert x.grad is not None
