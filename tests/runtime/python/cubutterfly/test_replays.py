"""A repeated call of a whole job replays its launches, and must give what a first call gives."""

import gc
import weakref

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import cubutterfly as cb
from cubutterfly import _dispatch, _pipeline_dispatch
from cubutterfly._replay import recording, script


@pytest.fixture(autouse=True)
def cold():
    torch.manual_seed(0)
    cb.plan_cache.clear()
    yield
    cb.plan_cache.clear()


@pytest.fixture
def draw(device):
    return lambda *shape, **options: torch.rand(shape, device=device, **options) + 0.5


def assert_as_unreplayed(function, *arguments, **options):
    results = function(*arguments, **options), function.__wrapped__(*arguments, **options)
    for y, expected in zip(*(r if isinstance(r, tuple) else (r,) for r in results), strict=True):
        assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
        assert y.requires_grad == expected.requires_grad
        assert [s for s, n in zip(y.stride(), y.shape, strict=True) if n > 1] == [
            s for s, n in zip(expected.stride(), y.shape, strict=True) if n > 1
        ]
        assert torch.equal(*(each.detach().flatten().view(torch.uint8) for each in (y, expected)))


def warm(function, *arguments, **options):
    for _ in range(3):
        function(*arguments, **options)


def is_replayed(monkeypatch, function, *arguments, **options):
    """Whether the call reaches the function of no pipeline or convolution."""
    seen = []
    with monkeypatch.context() as patch:
        for module in (_dispatch, _pipeline_dispatch):
            patch.setattr(module, "is_compiling", lambda: seen.append(1))
        function(*arguments, **options)
    return not seen


# Each has its arguments for a count of rows, and says whether a new count is replayed too.
JOBS = {
    "dct": (lambda draw, rows: [draw(rows, 2, 8), 2, None, -1, "ortho"], True),
    "dstn": (lambda draw, rows: [draw(rows, 8, 8), 2, None, [1, 2]], True),
    "stft": (lambda draw, rows: [draw(rows, 24), 8, 4, 6], True),
    "istft": (lambda draw, rows: [draw(rows, 5, 7, dtype=torch.cfloat), 8, 4, 8, draw(8)], True),
    "mel_spectrogram": (lambda draw, rows: [draw(rows, 24), draw(5, 3), 8, 4, draw(8)], True),
    "hadamard_quantize": (lambda draw, rows: [draw(1, rows, 16), "nvfp4"], True),
    "causal_convolve": (lambda draw, rows: [draw(rows, 2, 8), draw(2, 8)], True),
    "fftconvolve": (lambda draw, rows: [draw(rows, 6, 6), draw(1, 3, 3), "same"], False),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_repeat_and_a_new_count_of_rows_go_straight_to_the_launches(name, draw, monkeypatch):
    function, (arguments, takes_any_rows) = getattr(cb, name), JOBS[name]
    first = arguments(draw, 2)
    warm(function, *first)
    assert is_replayed(monkeypatch, function, *arguments(draw, 2))
    assert is_replayed(monkeypatch, function, *arguments(draw, 5)) == takes_any_rows
    for rows in (2, 3, 3, 3, 4):
        assert_as_unreplayed(function, *arguments(draw, rows))
    kept = [weakref.ref(x) for x in first if isinstance(x, torch.Tensor)]
    del first
    gc.collect()
    assert not any(each() is not None for each in kept)


def test_rows_that_are_transformed_cannot_vary(draw):
    for rows in (8, 8, 8, 4, 4):
        assert_as_unreplayed(cb.dct, draw(rows, 8), 2, 8, 0)


def test_an_axis_that_was_broadcast_cannot_grow(draw):
    taps = draw(1, 2, 4)
    warm(cb.fftconvolve, draw(2, 1, 12), taps, "same", -1)  # which takes only the first filter
    assert_as_unreplayed(cb.fftconvolve, draw(2, 2, 12), taps, "same", -1)


def test_other_arrays_and_modes_are_told_apart(draw):
    x = draw(8, 8)
    warm(cb.dct, x)
    leaf, shifted = x.clone().requires_grad_(), draw(65)[1:].view(8, 8)
    with torch.no_grad():
        warm(cb.dct, leaf)
    for other in 3 * [leaf, shifted, x.T, torch._neg_view(x), x.double(), x + 0j, x[:1], x[:0]]:
        assert_as_unreplayed(cb.dct, other)
    expected = cb.dct(2 * x)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(cb.dct(forward_ad.make_dual(x, 2 * x))).tangent
    traced = make_fx(lambda x: cb.dct(x))(x)
    for result in (tangent, traced(2 * x), torch.vmap(cb.dct)(2 * x[None])[0]):
        torch.testing.assert_close(result, expected)
    with torch.inference_mode():
        assert cb.dct(x).is_inference()


def test_the_default_type_and_autocast_are_followed(draw, device):
    counts, x, window = torch.ones(8, 8, dtype=torch.int32, device=device), draw(24), draw(8)
    warm(cb.dct, counts)
    torch.set_default_dtype(torch.float64)
    try:
        assert cb.dct(counts).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    warm(cb.spectrogram, x := x.half(), 8, 4, window)
    with torch.autocast(device, torch.float16):
        assert {cb.spectrogram(x, 8, 4, window).dtype for _ in range(3)} == {torch.float32}


def test_options_that_are_equal_but_not_the_same_are_told_apart(draw):
    x = draw(2, 24)
    warm(cb.stft, x, 8, 4, 6, return_complex=0)
    assert not cb.stft(x, 8, 4, 6, return_complex=False).is_complex()
    with pytest.raises(TypeError, match="hop_length"):
        cb.stft(x, 8, 4.0, 6, return_complex=0)
    x, axes = draw(8, 8), [1]
    warm(cb.dctn, x, axes=axes)
    with pytest.raises(TypeError, match="axes"):
        cb.dctn(x, axes=[1.0])
    axes[0] = 0
    assert_as_unreplayed(cb.dctn, x, axes=axes)


def test_values_that_the_function_reads_are_read_on_every_call(draw):
    x, kind = draw(8, 8), torch.tensor(2)
    warm(cb.dct, x, kind)
    with pytest.raises(ValueError, match="invalid type"):
        cb.dct(x, kind.add_(5))
    z, window = draw(2, 5, 7, dtype=torch.cfloat), draw(8)
    warm(cb.istft, z, 8, 4, 8, window)
    with pytest.raises(ValueError, match="no weight"):
        cb.istft(z, 8, 4, 8, window.zero_())


def test_arguments_that_shared_their_memory_may_part(draw):
    u = draw(2, 8)
    for k in (u, u.view(2, 8)):
        warm(cb.causal_convolve, u, k)
        assert_as_unreplayed(cb.causal_convolve, u, draw(2, 8))
        cb.plan_cache.clear()
    filters = draw(3, 8)  # of which the mode keeps the middle row, where the signal lies too
    warm(cb.fftconvolve, filters[1:2], filters, "same", 1)
    assert_as_unreplayed(cb.fftconvolve, draw(1, 8), filters, "same", 1)


def test_a_replay_keeps_no_dropped_plan_and_no_large_results(draw, monkeypatch):
    x = draw(8, 8)
    warm(cb.dct, x)
    (plan,) = map(weakref.ref, cb.plan_cache._plans.values())
    cb.plan_cache.clear()
    assert plan() is None
    for module in (recording, script):
        monkeypatch.setattr(module, "MOST_BYTES", x.nbytes)
    warm(cb.dct, x)
    warm(cb.dct, large := draw(9, 8))
    assert is_replayed(monkeypatch, cb.dct, x)
    assert not is_replayed(monkeypatch, cb.dct, large)


@pytest.mark.without_gpu
def test_each_job_has_its_own_allowance_of_compilations():
    x, functions = torch.ones(4), (cb.dct, cb.dst, cb.idct)
    torch.compiler.reset()
    with torch._dynamo.config.patch(recompile_limit=1):
        for function in functions:
            compiled = torch.compile(function, fullgraph=True, backend="eager")
            assert torch.equal(compiled(x), function(x))
