"""Autograd, the registered op, and PyTorch's compilers and tracers."""

import subprocess
import sys

import pytest
import torch

import cubutterfly

MATRICES = [[[1, 0.25], [-0.5, 2]], [[0.5, 1], [3, -1]]]
COMPLEX, REAL = torch.complex128, torch.float64

FUNCTIONS = {
    "fft": (lambda x: cubutterfly.fft(x, scale=0.5), [(2, 4)], COMPLEX),
    "fft of reals, cropped": (lambda x: cubutterfly.fft(x, 4, norm="forward"), [(2, 5)], REAL),
    "ifft, padded": (lambda x: cubutterfly.ifft(x, 4), [(2, 2)], COMPLEX),
    "rfft, even": (lambda x: cubutterfly.rfft(x, norm="ortho"), [(2, 4)], REAL),
    "rfft, odd": (cubutterfly.rfft, [(2, 3)], REAL),
    "irfft, odd": (lambda x: cubutterfly.irfft(x, 3), [(2, 3)], COMPLEX),
    "irfftn": (lambda x: cubutterfly.irfftn(x, axes=(1, 0)), [(3, 4)], COMPLEX),
    "repeated": (lambda x: cubutterfly.ifftn(x, (2, 4), (1, 1)), [(2, 3)], COMPLEX),
    "hadamard_transform": (lambda x: cubutterfly.hadamard_transform(x, 0.5), [(2, 3)], REAL),
    "blocks": (lambda x: cubutterfly.ifwht(x, block=4), [(12,)], REAL),
    "paley": (cubutterfly.hadamard, [(12,)], REAL),
    "matrices": (lambda x: cubutterfly.inverse_structured_2x2(x, MATRICES), [(2, 4)], REAL),
    "fft_convolve": (cubutterfly.fft_convolve, [(2, 2, 4), (2, 1, 4)], COMPLEX),
    "rfft_convolve": (lambda a, b: cubutterfly.rfft_convolve(a, b, scale=2), [(2, 4), (2,)], REAL),
    "matrix convolve": (
        lambda a, b: cubutterfly.structured_2x2_convolve(a, b, MATRICES),
        [(2, 4), (4,)],
        REAL,
    ),
}


def leaves(shapes, dtype, device):
    torch.manual_seed(0)
    return [torch.randn(shape, dtype=dtype, device=device, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_match_finite_differences(device, name):
    function, shapes, dtype = FUNCTIONS[name]
    inputs = leaves(shapes, dtype, device)
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize(
    ("op", "shapes", "dtype", "options"),
    [
        ("fft", [(2, 4)], COMPLEX, {"norm": "ortho"}),
        ("rfft", [(2, 3)], COMPLEX, {"inverse": True, "sizes": [4]}),
        ("fwht", [(2, 3)], REAL, {"sizes": [4], "scale": 0.5}),
        ("fft", [(2, 4), (4,)], COMPLEX, {}),
    ],
)
def test_the_registered_op_passes_opcheck(device, op, shapes, dtype, options):
    x, spectra, *_ = [*leaves(shapes, dtype, device), None]
    arguments = (x, spectra, op)
    torch.library.opcheck(cubutterfly.torch_ops.transform, arguments, options | {"axes": [-1]})


def model(x, taps):
    """`spectrum` and `x` each feed two consumers."""
    spectrum = cubutterfly.rfft(x)
    back = cubutterfly.irfft(spectrum, x.shape[-1]) * spectrum.abs().sum()
    mixed = cubutterfly.structured_2x2(cubutterfly.hadamard_transform(x, 0.5), MATRICES)
    return back + cubutterfly.rfft_convolve(mixed, taps)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiling_keeps_results_and_gradients(device, dynamic):
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"  # inductor is slow for the CPU
    compiled = torch.compile(model, fullgraph=True, dynamic=dynamic, backend=backend)
    inputs = leaves([(3, 4), (2,)], REAL, device)
    results = [function(*inputs) for function in (model, compiled)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in results))


def test_the_first_call_can_be_compiled_with_a_64_bit_modulus(device):
    script = f"""
import cubutterfly, torch
x = torch.arange(8, device="{device}")
step = lambda x: cubutterfly.ntt(x, modulus=2**64 - 2**32 + 1)
assert torch.compile(step, fullgraph=True, backend="eager")(x).equal(step(x))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_compiler_never_walks_through_the_imported_modules(device, monkeypatch):
    """PyTorch 2.11 fails at that if a module is imported meanwhile."""
    from torch._dynamo.variables.builder import VariableBuilder

    seen, build = [], VariableBuilder.__call__
    monkeypatch.setattr(VariableBuilder, "__call__", lambda *a: seen.append(a[1]) or build(*a))

    def step(x, taps):
        return model(x, taps), cubutterfly.dct(x), cubutterfly.spectrogram(x, 2, 1, taps)

    torch.compiler.reset()
    inputs = leaves([(3, 4), (2,)], REAL, device)
    compiled = torch.compile(step, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(*inputs), step(*inputs))
    assert any(value is torch for value in seen)
    assert not any(value is sys.modules for value in seen)


def test_vmap_meta_tensors_and_tracing_see_the_op(device):
    x = torch.randn(4, 3, dtype=COMPLEX, device=device)
    torch.testing.assert_close(torch.vmap(cubutterfly.fft, in_dims=1)(x), torch.fft.fft(x.T))
    assert cubutterfly.irfft(x.to("meta")).shape == (4, 4)
    traced = torch.fx.experimental.proxy_tensor.make_fx(lambda x: cubutterfly.fft(x))(x.T)
    torch.testing.assert_close(traced(2 * x.T), torch.fft.fft(2 * x.T))


def test_autograd_notices_a_write_through_out(device):
    (weights,) = leaves([(2, 4)], REAL, device)
    factor = torch.ones_like(weights)
    loss = (weights * factor).sum()
    cubutterfly.fwht(factor, out=factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_overlapping_windows_and_half_precision(device):
    frames = torch.randn(64, device=device).unfold(0, 16, 4)
    expected = torch.fft.rfft(frames)
    torch.testing.assert_close(cubutterfly.rfft(frames), expected)
    half = cubutterfly.rfft(frames.half())
    assert half.dtype == torch.complex32
    torch.testing.assert_close(half.to(torch.complex64), expected, atol=0.02, rtol=0)
