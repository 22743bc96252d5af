"""Cosine and sine transforms, linear convolutions and low modes, against SciPy and PyTorch."""

import itertools

import numpy as np
import pytest
import scipy.fft
import scipy.signal
import torch

import cubutterfly
from cubutterfly._arrays.base import Arrays

NORMS = (None, "ortho", "forward")
TYPES = (1, 2, 3, 4)


@pytest.fixture(params=["pocketfft", "pipelines"])
def route(request, monkeypatch):
    """Runs a test of the CPU as it is, and again through the pipelines that a GPU would take."""
    if request.param == "pipelines":
        monkeypatch.setattr(Arrays, "is_on_cpu", lambda *_: False)
    else:
        monkeypatch.setattr("cubutterfly._pipelines.running._on_cpu", None)


@pytest.mark.without_gpu
@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
def test_every_type_norm_and_parity(route, random, assert_close, name):
    x = random(2, 7, 3, dtype=np.float64)
    for kind, norm, n, is_orthogonal in itertools.product(
        TYPES, NORMS, (2, 5, 8), (None, True, False)
    ):
        arguments, options = (x, kind, n, 1, norm), {"orthogonalize": is_orthogonal}
        expected = getattr(scipy.fft, name)(*arguments, **options)
        assert_close(getattr(cubutterfly, name)(*arguments, **options), expected)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("dctn", (3, 8, 8), {"axes": (1, 2), "norm": "ortho"}),
        ("idctn", (3, 6, 5), {"norm": "ortho"}),
        ("dstn", (6, 5), {"type": 4, "s": (7, 4), "axes": (1, 0)}),
        ("dst", (1,), {"type": 3}),
    ],
)
def test_several_axes_and_single_points(path, random, assert_close, name, shape, options):
    x = random(*shape, dtype=np.float32)
    found = getattr(cubutterfly, name)(x, **options)
    assert found.dtype == x.dtype
    assert_close(found, getattr(scipy.fft, name)(x.astype(float), **options))


@pytest.mark.without_gpu
def test_a_complex_signal_and_the_known_answer(route, library, random, assert_close):
    x = random(4, 6)
    assert_close(library.numpy(cubutterfly.dctn(library.array(x))), scipy.fft.dctn(x))
    found = library.numpy(cubutterfly.dct(library.array([1, 2, 3, 4])))
    np.testing.assert_allclose(found, [20, -6.3086, 0, -0.4483], atol=1e-4)


@pytest.mark.without_gpu
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(
    ("one", "other", "axes"),
    [
        ((3,), (4,), None),
        ((9,), (2,), None),
        ((2, 3000), (1, 33), 1),
        ((6, 1), (2500, 2), 0),
        ((7, 9), (3, 4), None),
        ((1, 3, 4), (5, 7, 9), (1, 2)),
        ((3, 1), (1, 4), None),
    ],
)
def test_fftconvolve_is_scipys(route, random, assert_close, mode, one, other, axes):
    for dtypes in ((np.float64, np.float64), (np.int8, np.complex64)):
        a, b = random(*one, dtype=dtypes[0]), random(*other, dtype=dtypes[1])
        found = cubutterfly.fftconvolve(a, b, mode, axes)
        assert found.dtype == b.dtype
        wide = (x.astype(np.result_type(x, float)) for x in (a, b))
        assert_close(found, scipy.signal.fftconvolve(*wide, mode, axes))


@pytest.mark.parametrize(("one", "other"), [((2, 2100), (1, 9)), ((2, 20), (2, 13))])
def test_fftconvolve_on_the_kernels(random, assert_close, one, other):
    a, b = random(*one, dtype=np.float32), random(*other, dtype=np.float32)
    rows = zip(a.astype(float), itertools.cycle(b))
    expected = np.stack([scipy.signal.convolve(*row, "same", "direct") for row in rows])
    assert_close(cubutterfly.fftconvolve(a, b, "same", 1), expected)


def causal(u, k, pregate, postgate):
    signal = torch.nn.functional.pad(u * pregate, (k.shape[-1] - 1, 0))
    return torch.nn.functional.conv1d(signal, k.flip(-1)[:, None], groups=len(k)) * postgate


def test_causal_convolve_with_two_gates_in_bfloat16(path, device):
    generator = torch.manual_seed(0)
    u, before, after = torch.randn(3, 2, 3, 50, generator=generator).to(device, torch.bfloat16)
    k = torch.randn(3, 50, generator=generator).to(device)
    expected = causal(*(x.double() for x in (u, k, before, after))).to(u.dtype)
    torch.testing.assert_close(cubutterfly.causal_convolve(u, k, before, after), expected)


@pytest.mark.without_gpu
@pytest.mark.parametrize(("length", "taps"), [(1, 1), (7, 2), (6, 11)])
def test_causal_convolve_has_four_gradients(length, taps):
    generator = torch.manual_seed(0)
    shapes = [(2, 3, length), (3, taps), (2, 3, length), (1, 3, length)]
    given = [
        torch.randn(s, dtype=torch.float64, generator=generator).requires_grad_() for s in shapes
    ]
    torch.testing.assert_close(cubutterfly.causal_convolve(*given), causal(*given))
    torch.testing.assert_close(cubutterfly.causal_convolve(*given[:2]), causal(*given[:2], 1, 1))
    assert torch.autograd.gradcheck(cubutterfly.causal_convolve, given, fast_mode=True)
    assert torch.autograd.gradcheck(cubutterfly.causal_convolve, given[:2], fast_mode=True)


@pytest.mark.parametrize(("modes", "norm"), [((4, 3), None), ((3, 8, 2), "ortho")])
def test_low_modes_there_and_back(path, random, assert_close, modes, norm):
    x, axes = random(2, 6, 8, 10, dtype=np.float32), range(-len(modes), 0)
    bins = [np.rint(np.fft.fftfreq(m) * m).astype(int) for m in modes[:-1]]
    kept = (..., *np.ix_(*bins, np.arange(modes[-1])))
    spectrum = np.fft.rfftn(x.astype(float), axes=axes, norm=norm)
    z = cubutterfly.rfftn_modes(x, modes, norm)
    assert_close(z, spectrum[kept])
    low = np.zeros_like(spectrum)
    low[kept] = z
    expected = np.fft.irfftn(low, axes=axes, norm=norm)
    assert_close(cubutterfly.irfftn_modes(z, x.shape[-len(modes) :], norm), expected)


def layer(x, library):
    weights = library.arange(1.0, 7.0).reshape(3, 2)
    smooth = cubutterfly.irfftn_modes(cubutterfly.rfftn_modes(x, (3, 2)) * weights, (4, 6))
    filtered = cubutterfly.fftconvolve(cubutterfly.dctn(smooth), x[:2, :3], "same")
    return cubutterfly.causal_convolve(cubutterfly.idst(filtered, 4, axis=0), x[0], x)


@pytest.mark.without_gpu
def test_pytorch_and_jax_agree_on_gradients(random):
    jax = pytest.importorskip("jax")
    values = random(4, 6, dtype=np.float32)
    x = torch.tensor(values, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: layer(x, torch), x, fast_mode=True)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    (expected,) = torch.autograd.grad(compiled(x, torch).sum(), x)
    found = jax.jit(jax.grad(lambda x: layer(x, jax.numpy).sum()))(values)
    np.testing.assert_allclose(found, expected, atol=1e-5 * float(expected.abs().max()))


ONES = np.ones((4, 6))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("dct", (ONES, 5), "invalid type 5"),
        ("dct", (ONES, 1, 1), "at least two points"),
        ("dctn", (ONES, 2, None, (0, -2)), "unique"),
        ("dst", (ONES, 2, None, 0, "unit"), "invalid norm"),
        ("fftconvolve", (ONES, ONES[0]), "same number of axes"),
        ("fftconvolve", (ONES, ONES, "all"), "invalid mode"),
        ("fftconvolve", (ONES, ONES.T, "valid"), "as long on every axis"),
        ("fftconvolve", (ONES, ONES[:2], "full", 1), "do not broadcast along axis 0"),
        ("causal_convolve", (ONES, ONES, ONES[:, :3]), "`pregate` has 3 points"),
        ("causal_convolve", (ONES, ONES[:3]), "cannot broadcast"),
        ("rfftn_modes", (ONES, (2, 5)), r"from 1 to \(4, 4\) modes"),
        ("irfftn_modes", (ONES, (2, 4, 12)), "needs 1 to 2 numbers"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(cubutterfly, name)(*arguments)


@pytest.mark.without_gpu
def test_a_compiled_program_takes_new_shapes():
    def program(x):
        z = cubutterfly.rfftn_modes(cubutterfly.causal_convolve(cubutterfly.dct(x), x[0]), (2, 3))
        return cubutterfly.fftconvolve(cubutterfly.irfftn_modes(z, x.shape), x[:1, :3], axes=1)

    compiled = torch.compile(program, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape in ((3, 8), (4, 21)):
        x = torch.randn(shape, generator=torch.manual_seed(0))
        torch.testing.assert_close(compiled(x), program(x))


@pytest.mark.without_gpu
@pytest.mark.parametrize("shapes", [(50, 5), (5, 50), (5000, 5), (1, 1), ((9, 9), (3, 3))])
def test_integers_that_float16_cannot_hold_convolve_with_it(route, shapes):
    counts, taps = torch.tensor(np.full(shapes[0], 100_000)), np.full(shapes[1], 1e-3, np.float16)
    expected = scipy.signal.fftconvolve(counts.numpy(), taps.astype(np.float64))
    result = cubutterfly.fftconvolve(counts, torch.tensor(taps))
    assert result.dtype == torch.float16
    np.testing.assert_allclose(result, expected, rtol=1e-3)
    assert cubutterfly.fftconvolve(torch.tensor(taps), torch.tensor(taps)).dtype == torch.float16


@pytest.mark.without_gpu
@pytest.mark.parametrize("kind", TYPES)
def test_float16_does_not_underflow_between_axes(route, kind):
    x = np.full((32, 32, 32), 2e-4, np.float16)
    expected = scipy.fft.dctn(x.astype(np.float64), kind, norm="forward")
    result = cubutterfly.dctn(torch.tensor(x), kind, norm="forward").numpy()
    assert result.dtype == np.float16
    np.testing.assert_allclose(result, expected, rtol=1e-3, atol=2**-24)


@pytest.mark.without_gpu
def test_integer_tensors_follow_the_default_type():
    x, before = torch.arange(8), torch.get_default_dtype()
    convolutions = (cubutterfly.fftconvolve, cubutterfly.causal_convolve, cubutterfly.rfft_convolve)
    try:
        for dtype in (torch.float32, torch.float64, torch.float32):
            torch.set_default_dtype(dtype)
            for _ in range(3):  # a repeated call takes a shortcut
                results = [cubutterfly.dct(x), cubutterfly.stft(x, 4).real]
                results += [convolve(x, x) for convolve in convolutions]
                assert [result.dtype for result in results] == [dtype] * 5
    finally:
        torch.set_default_dtype(before)


def test_numpys_float16_gives_float32_as_in_scipy(path, assert_close):
    x = np.full(16, 10_000, np.float16)
    for found, expected in (
        (cubutterfly.dct(x), scipy.fft.dct(x)),
        (cubutterfly.fftconvolve(x, x), scipy.signal.fftconvolve(x, x)),
    ):
        assert found.dtype == expected.dtype == np.float32
        assert_close(found, expected)


@pytest.mark.without_gpu
@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "float32", "complex64"])
def test_pocketfft_gives_the_types_and_values_of_the_pipelines(library, monkeypatch, random, dtype):
    x = library.array(random(5, 6, dtype=dtype)).T

    def results():
        found = cubutterfly.idstn(x, 3, (4, 7), norm="ortho", orthogonalize=False)
        return [
            *map(library.numpy, (found, cubutterfly.fftconvolve(x[:2], x), cubutterfly.hfft(x)))
        ]

    direct = results()
    monkeypatch.setattr(Arrays, "is_on_cpu", lambda *_: False)
    for found, expected in zip(direct, results(), strict=True):
        assert found.dtype == expected.dtype
        bound = 8 * np.finfo(found.dtype).eps * np.abs(expected).max()
        np.testing.assert_allclose(found, expected, rtol=0, atol=bound)


@pytest.mark.without_gpu
def test_dim_stands_for_the_axes_of_a_whole_job(random):
    x = random(4, 6)
    for name in ("dct", "idct", "dst", "idst"):
        for form, word in ((name, "axis"), (name + "n", "axes")):
            function = getattr(cubutterfly, form)
            assert (function(x, dim=0) == function(x, **{word: 0})).all()
            with pytest.raises(TypeError, match=f"`{word}` or `dim`"):
                function(x, dim=0, **{word: 1})
    assert cubutterfly.fftconvolve(x, x, dim=0).shape == (7, 6)
