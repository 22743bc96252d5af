"""Imported operators against PyTorch's own. A group is one module, to save exports."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import ane

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")

torch.manual_seed(0)
LAYERS = nn.ModuleDict(
    {
        "conv": nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2),
        "same": nn.Conv2d(4, 4, (2, 3), padding="same"),
        "reflect": nn.Conv2d(4, 4, 3, padding=2, dilation=2, padding_mode="reflect"),
        "line": nn.Conv1d(4, 3, 5, stride=2),
        "up": nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
        "up_line": nn.ConvTranspose1d(4, 2, 4, stride=3, padding=2),
        "batch": nn.BatchNorm2d(4),
        "unbatched": nn.BatchNorm2d(4, track_running_stats=False),
        "instance": nn.InstanceNorm2d(4, affine=True),
        "group": nn.GroupNorm(2, 4),
        "layer": nn.LayerNorm([6, 8], bias=False),
        "rms": nn.RMSNorm(8),
        "prelu": nn.PReLU(4),
        "linear": nn.Linear(8, 5),
        "encoder": nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
    }
).eval()
for _values in [*LAYERS["batch"].parameters(), *LAYERS["batch"].buffers()]:
    _values.data = _values + torch.rand(_values.shape).to(_values.dtype)
MATRIX = torch.randn(8, 3)


def written_in_place(x):
    y = x.clone()
    y[:, 1:3] += 1
    y[..., 0] = 5
    return y.relu_()


def without_gradients(x):
    with torch.no_grad():
        return x + 1


# Each takes x of [2,4,6,8], and integers i of [2,3] from 0 to 3.
GROUPS = {
    "elementwise": {
        "arithmetic": lambda x, i: (
            (2 - x) / 3 + torch.sub(x, x[0], alpha=2) * x[:, :1] - 1 / (x * x + 1)
        ),
        "powers": lambda x, i: x**2 + x**3 + x.abs() ** 1.5 + (x.abs() + 1) ** -0.5 + 2**x,
        "gates": lambda x, i: F.gelu(x) + F.silu(x) + F.mish(x) + F.hardswish(x) + F.hardsigmoid(x),
        "rectifiers": lambda x, i: (
            F.relu6(x * 4) + F.leaky_relu(x, 0.2) + F.elu(x, 0.5) + F.selu(x)
        ),
        "glu": lambda x, i: F.glu(x),
        "soft": lambda x, i: F.softplus(x, 2) + F.logsigmoid(x) + F.softsign(x),
        "logarithms": lambda x, i: (
            x.abs().log1p() + x.expm1() + ((x @ MATRIX[:, :1]).abs() + 1).log10()
        ),
        "trunc": lambda x, i: x.trunc(),
        "clamps": lambda x, i: (
            x.clamp(min=0.5) + x.clamp_max(0) + torch.max(x, x[0]) + x.clamp(x[1])
        ),
        "logic": lambda x, i: ((x > 0) & ~(x[0] > 1) | (x < -2)).float(),
        "sums of booleans": lambda x, i: ((x > 0) + (x > 1)) * x + ((x > 0) + True).float(),
        "a boolean sum": lambda x, i: x.relu().sum(-1, dtype=torch.bool).float(),
        "numbers among booleans": lambda x, i: F.pad(
            (x > 0).masked_fill(x < -1, 5), (1, 0), value=3
        ).float(),
        "a boolean result": lambda x, i: x > 0,
        "where": lambda x, i: torch.where(x > 0, x, 2.0).masked_fill(x < -1, 0.5).tril(),
        "casts": lambda x, i: x.double().to(torch.float32).type_as(x).contiguous() * 2,
        "in place": lambda x, i: written_in_place(x),
        "no_grad": lambda x, i: without_gradients(x),
    },
    "reductions": {
        "sums": lambda x, i: x.sum((1, 3)) + x.mean(-1).mean(1) + x.sum() / 50,
        "extremes": lambda x, i: x.max(1).values + x.amin(1) + x.max(),
        "spreads": lambda x, i: x.var(-1) + x.std(-1, unbiased=False) + x.norm(dim=-1) + x.var(),
        "with means": lambda x, i: torch.stack([*torch.var_mean(x, 1), *torch.std_mean(x, 1)]),
        "softmax": lambda x, i: x.softmax(1) + x.log_softmax(-1) + x.logsumexp(2, keepdim=True),
        "normalize": lambda x, i: F.normalize(x, dim=1) + F.normalize(x * 0, dim=1),
        "cosine": lambda x, i: F.cosine_similarity(x[0], x[1], dim=-1),
        "cumsum": lambda x, i: x.cumsum(2) + x[0, 0, 0, 0].cumsum(0),
    },
    "layout": {
        "views": lambda x, i: x.transpose(1, 3).flatten(2).mT.unsqueeze(0).movedim(0, 2),
        "pieces": lambda x, i: torch.stack([*x.chunk(2, 1), x.split([1, 2, 1], 1)[1]], -1),
        "unbind": lambda x, i: x.unbind(2)[4][:, ::2, -3:],
        "windows": lambda x, i: x.view(2, 2, 2, 3, 2, 8).permute(0, 1, 3, 2, 4, 5).reshape(-1, 8),
        "seven axes": lambda x, i: (
            x.view(2, 2, 2, 3, 2, 2, 4).permute(6, 1, 5, 3, 0, 4, 2).flatten(1)
        ),
        "repeats": lambda x, i: x.repeat(1, 2, 1, 2).repeat_interleave(2, dim=2),
        "rolls": lambda x, i: x.roll((2, -1), (2, 3)).flip(1),
        "pads": lambda x, i: F.pad(F.pad(x, (1, -2, 0, 1), value=3), (1, 2, 1, 0), "replicate"),
        "circular": lambda x, i: F.pad(x, (2, 1, 0, 3), "circular"),
        "beside infinity": lambda x, i: x.masked_fill(x > 1, -torch.inf)[:, i[0]].sigmoid(),
        "boolean rows": lambda x, i: (x > 0)[:, i[1]],
        "shuffles": lambda x, i: F.pixel_unshuffle(F.pixel_shuffle(x, 2)[:, :, 2:], 2),
        "known indices": lambda x, i: x[:, [3, 0, 0], :, [1, -1, 2]],
        "input indices": lambda x, i: x[torch.arange(2), i.argmax(1)] + x[:, i[0, 0:1]][:, 0],
        "gather": lambda x, i: x.gather(1, i[:, :, None, None].expand(2, 3, 5, 8)),
        "integers": lambda x, i: x[:, :3, 0, 0] * (i.cumsum(1) % 3),
        "an integer result": lambda x, i: i * 100_003,
        "a constant result": lambda x, i: torch.ones_like(x),
        "an input as a result": lambda x, i: x,
    },
    "windows": {
        "pools": lambda x, i: F.max_pool2d(x, 3, 2, 1) + F.avg_pool2d(x, 2),
        "lines": lambda x, i: F.max_pool1d(x[0], 2) + F.avg_pool1d(x[1], 3, 2, 1),
        "adaptive": lambda x, i: F.adaptive_avg_pool2d(x, (4, 3)) + F.adaptive_max_pool2d(x, 1),
        "dilated": lambda x, i: F.max_pool2d(x, (2, 3), (3, 2), 1, 2, ceil_mode=True),
        "a dilated line": lambda x, i: F.max_pool1d(x[0, 0], 3, 1, 1, 2),
        "one image": lambda x, i: F.max_pool2d(x[0], 2) + F.avg_pool2d(x[1], 2),
        "uneven": lambda x, i: (
            F.adaptive_max_pool2d(x, (4, 3)) + F.adaptive_max_pool1d(x[0], 1)[:, :4]
        ),
        "global": lambda x, i: F.adaptive_avg_pool2d(x, 1) + F.adaptive_avg_pool2d(x, 2),
        "nearest": lambda x, i: F.interpolate(F.interpolate(x, scale_factor=2), (7, 9)),
        "bilinear": lambda x, i: F.interpolate(x, scale_factor=1.7, mode="bilinear"),
        "bicubic": lambda x, i: F.interpolate(x, (9, 5), mode="bicubic", align_corners=True),
    },
    "products": {
        "weights": lambda x, i: x @ MATRIX + (x @ MATRIX[:, 0])[..., None],
        "one row of weights": lambda x, i: F.linear(x, MATRIX[:, 0]) * MATRIX[:6, 1],
        "activations": lambda x, i: x @ x[0].mT,
        "einsum": lambda x, i: torch.einsum("bhsd,bhtd->bst", x, x),
        "addmm": lambda x, i: torch.addmm(x[0, 0, 0, :3], x[0, 0], MATRIX, beta=2, alpha=0.5),
        "causal": lambda x, i: F.scaled_dot_product_attention(x[:, :, :3], x, x, is_causal=True),
        "no scale": lambda x, i: F.scaled_dot_product_attention(x, x, x, scale=0.0),
        "a negative scale": lambda x, i: F.scaled_dot_product_attention(x, x, x, scale=-0.25),
        "three axes": lambda x, i: F.scaled_dot_product_attention(
            x[0], x[1], x[1], x[0, :, :, :6] < 1
        ),
        "grouped": lambda x, i: F.scaled_dot_product_attention(
            x, x[:, :2], x[:, 2:], enable_gqa=True
        ),
        "grouped, of three axes": lambda x, i: F.scaled_dot_product_attention(
            x[0], x[1, :2], x[1, 2:], enable_gqa=True
        ),
        "a bias of 0 and 1": lambda x, i: ((x @ x.mT) / 3 + torch.eye(6)).softmax(-1) @ x,
        "masked logits": lambda x, i: (x @ MATRIX + torch.tensor([0, -1e9, 0])).softmax(-1),
        "a temperature": lambda x, i: (x + (x @ x.mT @ x).sigmoid() / 65504 * -65504).softmax(-1),
        "a scaled bias": lambda x, i: torch.add(
            x @ MATRIX, torch.tensor([0, -1e5, 0]), alpha=-(2.0**-16)
        ).softmax(-1),
        "spelt out": lambda x, i: (
            ((x @ x.mT) / 3 + torch.full((6, 6), -1e9).triu(1)).softmax(-1) @ x
        ),
        "filled": lambda x, i: (x @ x.mT).masked_fill(i[:, :1, None, None] > 1, -3e38).softmax(-1),
    },
    "layers": {
        **{name: lambda x, i, name=name: LAYERS[name](x) for name in LAYERS},
        **{name: lambda x, i, name=name: LAYERS[name](x[:, :, 0]) for name in ("line", "up_line")},
        "encoder": lambda x, i: LAYERS["encoder"](x[0]),
        "folded": lambda x, i: LAYERS["batch"](LAYERS["same"](x * 2)),
    },
}


class Group(nn.Module):
    def __init__(self, functions):
        super().__init__()
        self.functions, self.layers = functions, LAYERS

    def forward(self, x, i):
        return {name: function(x, i) for name, function in self.functions.items()}


def inputs(seed):
    random = torch.Generator().manual_seed(seed)
    x = torch.randn(2, 4, 6, 8, generator=random).half().float()
    return x, torch.randint(4, (2, 3), generator=random)


def check(functions, backend):
    module = Group(functions)
    model = ane.from_torch(module, inputs(0))
    assert model.backend == backend
    with torch.no_grad():
        expected = module(*inputs(1))
    for name, result in model(*inputs(1)).items():
        # Ten roundings to fp16, of the largest element.
        allowed = (
            10 * 2**-11 * float(expected[name].float().abs().max()) * result.is_floating_point()
        )
        torch.testing.assert_close(
            result,
            expected[name],
            rtol=0,
            atol=allowed,
            msg=lambda text, name=name: f"{name}: {text}",
        )


@pytest.mark.parametrize("group", GROUPS)
def test_on_the_cpu(group):
    check(GROUPS[group], "cpu")


def check_every_group():
    check({name: each for group in GROUPS.values() for name, each in group.items()}, "ane")


def test_on_the_simulator(simulate):
    simulate(check_every_group)
