"""A repeated call on a tensor takes a shortcut, which must tell when a call is not a repeat."""

import gc
import weakref

import pytest
import scipy.linalg
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import cubutterfly
from cubutterfly import _driver, _library
from cubutterfly._torch.frontend import TorchArrays
from cubutterfly._torch.tensors import Tensors


@pytest.fixture(autouse=True)
def streams(device, monkeypatch):
    """The simulator reads host memory, so CPU tensors can take the path of CUDA ones."""
    if device == "cpu":
        monkeypatch.setattr(Tensors, "device", lambda self, x: 0)
        monkeypatch.setattr(Tensors, "stream", lambda self, device: 0)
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
    for given in 2 * [x, x.clone().requires_grad_()]:
        call(given)
    return call


def test_a_repeat_skips_the_general_path(fft, x, monkeypatch):
    monkeypatch.setattr(TorchArrays, "apply", None)
    assert_close(fft(2 * x), torch.fft.fft(2 * x))
    assert fft(x).grad_fn is None
    x.requires_grad_()
    assert_close(fft(x), torch.fft.fft(x))
    assert fft(x).grad_fn is not None
    with torch.no_grad():
        assert fft(x).grad_fn is None


@pytest.fixture
def launches(monkeypatch):
    """The workload and stream of each launch. All of them really go to the default stream."""
    seen, make = [], _library.LibraryPlan.__init__

    def spy_on(plan, workload, *rest):
        make(plan, workload, *rest)
        launch = plan.launch

        def spy(*arguments):
            seen.append((workload, arguments[6]))
            return launch(*arguments[:6], 0, *arguments[7:])

        plan.launch = spy

    monkeypatch.setattr(_library.LibraryPlan, "__init__", spy_on)
    return seen


def test_a_repeat_follows_the_stream_and_has_no_clusters_on_part_of_a_gpu(x, launches, monkeypatch):
    streams = iter([0, 7, 0, 8, 9, 7])
    monkeypatch.setattr(Tensors, "stream", lambda self, device: next(streams))
    monkeypatch.setattr(_driver, "stream_state", lambda stream: (False, stream == 9))
    for _ in range(6):
        assert_close(cubutterfly.fft(x), torch.fft.fft(x))
    assert [stream for _, stream in launches] == [0, 7, 0, 8, 9, 7]
    assert [workload.clusters for workload, _ in launches] == [True] * 4 + [False, True]


def test_a_recorded_launch_keeps_its_plan_and_filter(x, launches, monkeypatch):
    plan = cubutterfly.Plan(cubutterfly.fft_convolve, x, x[0])
    used = [weakref.ref(each) for each in (plan._spectra, *plan._cache._plans.values())]
    monkeypatch.setattr(Tensors, "stream", lambda self, device: 7)
    monkeypatch.setattr(_driver, "stream_state", lambda stream: (True, False))
    result = weakref.ref(plan(x))
    plan.close()
    cubutterfly.plan_cache.clear()
    gc.collect()
    assert result() is None  # the graph's own pool holds that memory
    assert all(each() is not None for each in used)
    cubutterfly.plan_cache.clear(captured=True)
    gc.collect()
    assert all(each() is None for each in used)


def test_a_new_token_count_or_scale_needs_no_plan(device):
    mixed = torch.randn(1, 40, 3, 2, 4, dtype=torch.float64, device=device)
    matrix = torch.tensor(scipy.linalg.hadamard(4)).to(mixed)
    for layout, entries in ((torch.Tensor.contiguous, 1), (lambda view: view, 2)):
        for tokens in (*range(2, 41), 7, 7, 7):
            queries = layout(mixed[:, :tokens, 0])
            result = cubutterfly.hadamard_transform(queries, 1 / tokens)
            assert_close(result, queries @ matrix / tokens)
            assert_close(cubutterfly.fwht(queries), queries @ matrix)
        assert len(cubutterfly.plan_cache) == entries


def test_a_new_token_count_skips_the_general_path(device, monkeypatch):
    tokens = torch.randn(9, 4, 4, dtype=torch.complex128, device=device)
    for count in (2, 3):
        cubutterfly.fft(tokens[:count], axis=1)
    with monkeypatch.context() as patch:
        patch.setattr(TorchArrays, "apply", None)
        for count in (4, 5, 4, 5, 4):
            assert_close(
                cubutterfly.fft(tokens[:count], axis=1), torch.fft.fft(tokens[:count], dim=1)
            )
    others = (tokens[:4].mT, tokens[:8:2], tokens[:4].conj(), tokens[:4].real.contiguous())
    for other in (
        *others,
        tokens[0],
        tokens[:4].view(2, 8, 4),
        tokens[:6].clone().requires_grad_(),
    ):
        result = cubutterfly.fft(other, axis=1)
        assert_close(result, torch.fft.fft(other, dim=1))
        assert result.requires_grad == other.requires_grad
    assert cubutterfly.fft(tokens[:0], axis=1).shape == (0, 4, 4)


def test_rows_with_their_own_filters_need_no_plan_for_each_count(x):
    for rows in (4, 2, 3, 3, 3):
        a, b = x[:rows], x.flip(0)[:rows]
        expected = torch.fft.ifft(torch.fft.fft(a) * torch.fft.fft(b))
        assert_close(cubutterfly.fft_convolve(a, b), expected)
    assert len(cubutterfly.plan_cache) == 2


@pytest.mark.parametrize(
    "call",
    [
        lambda x: cubutterfly.fftn(x.real.expand(3, 4, 4).mT, (2, 8, 3)),
        lambda x: cubutterfly.hadamard_transform(x.real[:, :3]),
    ],
)
def test_views_casts_padding_and_cropping_take_one_launch_and_no_copy(x, call, launches):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        assert call(x).is_contiguous()
    assert len(launches) == 1
    assert not {event.name for event in profile.events()} & {"aten::copy_", "aten::fill_"}


def test_a_repeat_into_out_notices_how_its_arrays_overlap(fft, x, monkeypatch):
    def check(source, target):
        memory = torch.cat([x, 2 * x, 3 * x])
        given, out = memory[source : source + 4], memory[target : target + 4]
        expected, version = torch.fft.fft(given), out._version
        assert fft(given, out=out) is out
        assert_close(out, expected)
        assert out._version > version

    for target in (0, 0, 8, 8, 1, 3, 4, 5, 7):
        check(4, target)
    monkeypatch.setattr(TorchArrays, "apply", None)
    for target in (0, 4, 8):
        check(4, target)
    assert fft(x, out=x) is x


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
    for other in 3 * others:
        assert_close(cubutterfly.fft(other), torch.fft.fft(other.clone()))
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
    calls = (cubutterfly.fft, cubutterfly.fft, cubutterfly.ifft, cubutterfly.ifft, cubutterfly.fft)
    results = [call(x) for call in calls]
    forward, inverse = map(weakref.ref, cache._plans.values())
    cubutterfly.fft(x.T)
    gc.collect()
    assert forward() is not None
    assert inverse() is None
    cubutterfly.fft(x)
    cache.clear()
    gc.collect()
    assert forward() is None
    results[2].abs().sum().backward()
    assert x.grad is not None


def test_a_pipeline_takes_any_batch_of_a_class_with_one_plan(device):
    """It has a `reduce`, and `z` has two batch axes."""
    torch.manual_seed(0)
    z = torch.randn(7, 2, 40, 1025, dtype=torch.complex64, device=device)
    window = torch.hann_window(2048, device=device)
    invert = cubutterfly.pipelines.overlap_add_irfft
    expected = torch.istft(z.flatten(0, 1).mT, 2048, 512, window=window).unflatten(0, (7, 2))
    for count in (6, 2, 3, 3, 3, 1):
        result = invert(z[:count], window, 512, 1024, 39 * 512)
        assert_close(result, expected[:count])
    assert len(cubutterfly.plan_cache) == 1


def test_a_pipelines_shortcut_tells_when_a_call_is_no_repeat(device, monkeypatch):
    x, window = torch.randn(9, 64, device=device), torch.rand(16, device=device)

    def check(x, window, hop=4, scale=1.0):
        result = cubutterfly.pipelines.short_time_rfft(x, window, hop, scale=scale)
        assert_close(result, torch.fft.rfft(x.unfold(-1, 16, 4) * window) * scale)
        return result

    for count in (9, 9, 8):
        check(x[:count], window)
    with monkeypatch.context() as patch:
        patch.setattr("cubutterfly._pipelines.running.bind", None)
        for count in (9, 7, 2, 7, 7):
            check(x[:count], 2 * window, scale=0.5)
    check(x[::2], window)
    check(x, window.double())
    assert check(x, window.clone().requires_grad_()).requires_grad
    with pytest.raises(TypeError, match="hop"):
        check(x, window, hop=4.0)
