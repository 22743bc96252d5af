"""`hadamard_quantize`, against known answers and torchao."""

import numpy as np
import pytest
import scipy.linalg
import torch

import cubutterfly


def codes(tensor):
    return tensor.cpu().view(torch.uint8).flatten().tolist()


@pytest.mark.parametrize(
    ("format", "values", "scales"),
    [
        ("int8", [-127 % 256, 49, 15, 98], [6.5 / 127, 0]),
        ("fp8", [0xFE, 0x73, 0x65, 0x7B], [6.5 / 448, 1 / (448 * 512)]),
        ("mxfp4", [0x4F, 0x62, 0, 0], [127, 0]),
        ("nvfp4", [0x4F, 0x61, 0, 0], [0x39, 0x08, 0x08, 0x08]),
    ],
)
def test_known_answers_and_a_row_of_zeros(path, device, format, values, scales):
    x = torch.zeros(2, 32, device=device)
    x[0, :4] = torch.tensor([-6.5, 2.5, 0.75, 5])
    got, steps = cubutterfly.hadamard_quantize(x, format, block=1)
    assert (codes(got[0, :4]), set(codes(got[1]))) == (values, {0})
    if steps.dtype == torch.float32:
        assert steps.flatten().tolist() == np.float32(scales).tolist()
    else:
        assert codes(steps) == scales


@pytest.mark.parametrize("format", ["mxfp4", "nvfp4"])
def test_four_bits_are_torchaos(path, device, format):
    from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor

    # Small integers and a width of 4^k make the rotation exact, and many of its results ties.
    x = torch.randint(-9, 10, (3, 128), generator=torch.manual_seed(0)).bfloat16()
    signs = torch.randint(2, (128,)).mul(2).sub(1).bfloat16()
    rotated = (x * signs).float().view(-1, 64) @ torch.tensor(scipy.linalg.hadamard(64) / 8).float()
    rotated, options = rotated.view(3, 128) + 0.0, {"signs": signs.to(device), "block": 64}
    if format == "mxfp4":
        scales, values = mx_tensor.to_mx(rotated, torch.float4_e2m1fn_x2, 32)
    else:
        options["tensor_scale"] = 0.01
        scales, values = nvfp4_tensor.nvfp4_quantize(rotated, 16, torch.tensor(0.01))
    ours = cubutterfly.hadamard_quantize(x.to(device), format, **options)
    assert [(codes(y), y.shape) for y in ours] == [(codes(y), y.shape) for y in (values, scales)]
    assert ours[1].dtype == scales.dtype


@pytest.mark.without_gpu
def test_groups_across_blocks_and_no_gradient(library, random):
    if library.name == "cupy":
        pytest.skip("CuPy's arrays are on the GPU")
    x = random(2, 3, 48, dtype=np.float32)
    values, scales = cubutterfly.hadamard_quantize(library.array(x), "int8", block=12, group=16)
    steps = np.repeat(library.numpy(scales), 16, -1)
    error = library.numpy(values) * steps - cubutterfly.hadamard(x, block=12, norm="ortho")
    assert (np.abs(error) <= 0.501 * steps).all()
    results = cubutterfly.hadamard_quantize(torch.tensor(x, requires_grad=True), "fp8")
    assert not any(y.requires_grad for y in results)


@pytest.mark.without_gpu
def test_it_compiles_with_symbolic_sizes():
    x, quantize = torch.randn(3, 16), cubutterfly.hadamard_quantize
    compiled = torch.compile(quantize, fullgraph=True, dynamic=True, backend="eager")
    torch.testing.assert_close(compiled(x, "int8"), quantize(x, "int8"))


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "fp4"}, "invalid format"),
        ({"format": "mxfp4"}, "a group of 32 does not divide the width, 48"),
        ({"format": "fp8", "block": 5}, "a block of 5"),
        ({"format": "fp8", "signs": np.ones(4)}, r"shape \(48,\)"),
        ({"format": "nvfp4", "tensor_scale": 0}, "positive"),
        ({"format": "nvfp4", "tensor_scale": np.float32(-1)}, "positive"),
        ({"format": "nvfp4", "tensor_scale": np.ones(2)}, "tensor_scale must be one number"),
        ({"format": ["fp8"]}, "invalid format"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cubutterfly.hadamard_quantize(np.ones((2, 48)), **options)
