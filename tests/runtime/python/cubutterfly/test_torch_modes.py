"""Every mode of PyTorch gives what it gives for `torch.fft`, or for a dense matrix."""

import importlib
import subprocess
import sys

import pytest
import scipy.linalg
import torch
from torch import func
from torch.autograd import forward_ad, functional
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import cubutterfly
from cubutterfly._torch import hooks

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*torch.jit", "ignore:ComplexHalf", "ignore:.*get_attr Node", "ignore:.*not reference"
)
SYLVESTER = scipy.linalg.hadamard(4).tolist()


def hadamard(x):
    return x @ x.new_tensor(SYLVESTER)


def spectral(fft, x):
    """Not linear, and with conjugate and real views on the way."""
    return fft.irfft(fft.fft(x, 4).conj()[..., :3] * fft.rfft(x).abs(), norm="ortho")


# Each takes and gives real rows of four.
PAIRS = {
    "fwht": (lambda x: cubutterfly.fwht(x * x, scale=0.5), lambda x: hadamard(x * x) / 2),
    "ffts": (lambda x: spectral(cubutterfly, x), lambda x: spectral(torch.fft, x)),
    "convolution": (
        lambda x: cubutterfly.rfft_convolve(x, x.sin()),
        lambda x: torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(x.sin())),
    ),
    "tensor scale": (
        lambda x: cubutterfly.hadamard_transform(x, x.sum()),
        lambda x: hadamard(x) * x.sum(),
    ),
}


def total(f):
    return lambda x: f(x).square().sum()


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.cos()))).tangent


def compiled(f, backend="aot_eager"):
    torch.compiler.reset()
    return torch.compile(f, fullgraph=True, backend=backend)


def rows(x):
    return torch.stack([x, x.exp()])


def inferred(f, x):
    with torch.inference_mode():
        return f(x).clone()


MODES = {
    "jvp": lambda f, x: func.jvp(f, (x,), (x.cos(),)),
    "jacfwd": lambda f, x: func.jacfwd(f)(x),
    "jacfwd twice": lambda f, x: func.jacfwd(func.jacfwd(f))(x),
    "linearize": lambda f, x: func.linearize(f, x)[1](x.cos()),
    "dual": dual,
    "dual under vmap": lambda f, x: dual(func.vmap(f), rows(x)),
    "dual under compile": lambda f, x: dual(compiled(f, "eager"), x),
    "dual within compile": lambda f, x: compiled(lambda x: dual(f, x))(x),
    "jvp within compile": lambda f, x: compiled(lambda x: func.jvp(f, (x,), (x.cos(),)))(x),
    "grad": lambda f, x: func.grad(total(f))(x),
    "grad under vmap": lambda f, x: func.vmap(func.grad(total(f)))(rows(x)),
    "grad of vmap": lambda f, x: func.grad(total(func.vmap(f)))(rows(x)),
    "grad within compile": lambda f, x: compiled(func.grad(total(f)))(x),
    "vjp": lambda f, x: func.vjp(f, x)[1](x.cos()),
    "jacrev": lambda f, x: func.jacrev(f)(x),
    "jacrev twice": lambda f, x: func.jacrev(func.jacrev(f))(x),
    "jacrev of jacfwd": lambda f, x: func.jacrev(func.jacfwd(f))(x),
    "hessian": lambda f, x: func.hessian(total(f))(x),
    "vectorized jacobian": lambda f, x: functional.jacobian(f, x, vectorize=True),
    "double backward": lambda f, x: functional.hessian(total(f), x),
    "checkpoint": lambda f, x: functional.jacobian(
        lambda x: importlib.import_module("torch.utils.checkpoint").checkpoint(
            f, x, use_reentrant=False
        ),
        x,
    ),
    "functionalize": lambda f, x: func.functionalize(f)(x),
    "make_fx of grad": lambda f, x: make_fx(func.grad(total(f)))(x)(2 * x),
    "inference": inferred,
}
EAGER = [name for name in MODES if "compile" not in name]


@pytest.fixture
def x(device):
    return torch.tensor([0.3, -1.2, 2.0, 0.7], dtype=torch.float64, device=device)


def ours(x):
    return torch.stack([function(x) for function, _ in PAIRS.values()]).sum(0)


def theirs(x):
    return torch.stack([function(x) for _, function in PAIRS.values()]).sum(0)


def compare(mode, x):
    for _ in range(3):  # a shortcut must not hide the mode
        ours(x)
    assert_close(MODES[mode](ours, x), MODES[mode](theirs, x))


@pytest.mark.parametrize("mode", EAGER)
def test_eager_modes(path, mode, x):
    compare(mode, x)


@pytest.mark.parametrize("mode", sorted(MODES.keys() - EAGER))
def test_compiled_modes(mode, x):
    compare(mode, x)


def test_a_vectorized_jacobian_in_forward_mode(x):
    """PyTorch itself fails at this for conjugate views."""
    ours, theirs = PAIRS["fwht"]
    result = functional.jacobian(ours, x, vectorize=True, strategy="forward-mode")
    assert_close(result, func.jacfwd(theirs)(x))


@pytest.mark.without_gpu
@pytest.mark.parametrize("mode", ["jvp", "grad", "hessian", "dual under vmap", "double backward"])
def test_modes_need_no_private_hooks(mode, x, monkeypatch):
    for name in ("_PLAIN", "CAN_GUARD", "HAS_LEVELS"):
        monkeypatch.setattr(hooks, name, False)
    compare(mode, x)


def test_the_package_registers_its_ops_where_private_hooks_are_missing():
    script = """
import torch, torch._dynamo
del torch._C._dynamo.guards.TensorGuards, torch._C._dispatch_tls_local_include_set
import cubutterfly.torch_ops
assert torch.ops.cubutterfly.transform and torch.ops.cubutterfly.pipeline  # for a saved program
assert [cubutterfly.fwht(torch.ones(4)).tolist() for _ in range(3)] == 3 * [[4, 0, 0, 0]]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_tensor_scale_is_read_on_every_call_with_one_plan(device):
    cubutterfly.plan_cache.clear()
    ones, scale = torch.ones(4, dtype=torch.float64, device=device), torch.tensor(1.0)
    for expected in (4, 8, 16, 32):
        assert cubutterfly.hadamard_transform(ones, scale)[0] == expected
        assert cubutterfly.hadamard_transform(ones, scale.to(device, copy=True))[0] == expected
        scale.mul_(2)
    assert len(cubutterfly.plan_cache) == 1
    step = compiled(cubutterfly.hadamard_transform)
    assert [step(ones, torch.tensor(s))[0].item() for s in (1.0, 3.0)] == [4, 12]
    cubutterfly.hadamard_transform(ones, scale.requires_grad_()).sum().backward()
    assert scale.grad == 4


@pytest.mark.without_gpu
def test_other_tensor_arguments_are_read_on_every_call():
    x, n, axis = torch.ones(4, 8), torch.tensor(2), torch.tensor(0)
    for _ in range(3):
        assert cubutterfly.fft(x, n, axis).shape == (2, 8)
    assert cubutterfly.fft(x, n.add_(1), axis.add_(1)).shape == (4, 3)


@pytest.mark.without_gpu
def test_a_scale_with_a_gradient_is_applied_before_16_bits_overflow():
    scale = torch.tensor(2**-10, requires_grad=True)
    result = cubutterfly.fwht(torch.full((4096,), 20.0, dtype=torch.float16), scale=scale)
    assert (result.dtype, result[0].item()) == (torch.float16, 80)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_spectra_have_32_bits_under_autocast(path, device, dtype):
    x = torch.randn(2, 16, device=device).to(dtype).requires_grad_()
    weights = torch.randn(9, 9, dtype=torch.complex64, device=device)
    outside = [cubutterfly.rfft(x).dtype for _ in range(3)][-1]
    with torch.autocast(device, dtype):
        spectrum = [cubutterfly.rfft(x) for _ in range(3)][-1]
        assert_close(spectrum, torch.fft.rfft(x.float()))
        result = cubutterfly.irfft(spectrum @ weights)
    assert result.dtype == torch.float32
    assert cubutterfly.rfft(x).dtype == outside
    assert torch.autograd.grad(result.sum(), x)[0].dtype == dtype


@pytest.mark.without_gpu
def test_integers_take_the_default_type():
    x = torch.arange(4)
    for dtype in (torch.float32, torch.float64, torch.float32):
        torch.set_default_dtype(dtype)
        assert_close([cubutterfly.fft(x) for _ in range(3)], [torch.fft.fft(x)] * 3)


@pytest.mark.without_gpu
def test_a_filter_gets_its_gradient_after_calls_without_one():
    x, taps = torch.randn(8), torch.randn(8, requires_grad=True)
    with torch.no_grad():
        for _ in range(3):
            cubutterfly.rfft_convolve(x, taps)
    for _ in range(3):
        (gradient,) = torch.autograd.grad(cubutterfly.rfft_convolve(x, taps).sum(), taps)
        assert_close(gradient, x.sum().expand(8))


@pytest.mark.without_gpu
def test_an_exported_program_keeps_its_derivatives(x):
    module = type("Model", (torch.nn.Module,), {"forward": lambda self, x: ours(x)})()
    exported = torch.export.export(module, (x,)).module()
    assert_close(dual(exported, x), dual(theirs, x))
    assert_close(functional.jacobian(exported, x), functional.jacobian(theirs, x))


@pytest.mark.without_gpu
def test_matrices_with_a_derivative_are_refused(x):
    with pytest.raises(ValueError, match="constants of a plan"):
        dual(lambda m: cubutterfly.structured_2x2(x, m), x.view(2, 2))
