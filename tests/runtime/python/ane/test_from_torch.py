"""What `ane.from_torch` promises beyond single operators: calls, errors, ranges and plans."""

import re
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import ane
from opwright import paths


class Function(nn.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *arguments):
        return self.function(*arguments)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def assert_near(result, expected, roundings=6):
    error = float((result.float() - expected.detach()).norm() / expected.detach().norm())
    assert error <= roundings * 2**-11


def op_count(model):
    [dispatch] = model.plan("m1").dispatches
    return dispatch.op_count


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Pair(NamedTuple):
    total: torch.Tensor
    rest: dict


class Structured(nn.Module):
    def forward(self, x, count, *, parts, double=False):
        total = (x + parts["b"][0]) * count[:, None] * (2 if double else 1)
        return Pair(total, {"again": total, "nothing": None, "list": [parts["a"].relu(), 7]})


def structured_arguments(seed):
    parts = {"b": [normal(3, seed=seed + 1)], "a": normal(4, seed=seed + 2)}
    return {"parts": parts, "x": normal(2, 3, seed=seed), "count": torch.tensor([seed, 2])}


def test_a_model_is_called_as_its_module_is():
    model, given = ane.from_torch(Structured(), structured_arguments(0)), structured_arguments(5)
    expected = Structured()(**given)
    x, count, parts = given["x"], given["count"], given["parts"]
    for result in (model(**given), model(x, count.int(), parts=parts, double=False)):
        assert isinstance(result, Pair)
        assert result.rest.pop("nothing") is None
        torch.testing.assert_close(result.total, expected.total, rtol=2e-3, atol=5e-3)
        assert torch.equal(result.rest["again"], result.total)
        assert torch.equal(result.rest["list"][0], parts["a"].half().relu().float())
    arrays = {"b": [parts["b"][0].numpy()], "a": parts["a"].double().numpy()}
    from_numpy = model(np.asfortranarray(x), count.numpy(), parts=arrays).total
    assert from_numpy.dtype == np.float32
    assert np.array_equal(from_numpy, result.total.numpy())

    for wrong, message in [
        ({"x": normal(3, 2)}, r'"x" has the shape \(3, 2\), but the example had \(2, 3\)'),
        ({"x": normal(6)}, r"\(6,\), but the example had \(2, 3\)"),
        ({"count": normal(2)}, '"count" is floating-point, but the example was integer'),
        ({"double": True}, "got .*'double': True.* imported for"),
        ({"parts": {"b": parts["b"]}}, r"the example had .*parts\.a"),
        ({"x": x * 1e6}, '"x".* infinite in float16'),
    ]:
        with pytest.raises(ValueError, match=message):
            model(**given | wrong)


def test_the_same_tensor_twice_in_an_example_is_two_inputs():
    x = normal(4)
    assert_near(ane.from_torch(Function(torch.sub), (x, x))(x, -x), 2 * x)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_a_result_has_the_modules_type(dtype):
    layer, x = nn.Linear(8, 8).to(dtype), normal(3, 8).to(dtype)
    result = ane.from_torch(layer, x)(x)
    assert result.dtype == dtype
    assert_near(result, layer.double()(x.double()), 8)


def test_a_model_keeps_its_own_weights_and_shares_them_with_its_like():
    layer, x = nn.Linear(8, 8), normal(3, 8)
    expected, first, second = layer(x), ane.from_torch(layer, x), ane.from_torch(layer, x[:1])
    layer.weight.data.zero_()
    assert_near(first(x), expected)
    assert first._constants == second._constants
    assert_near(ane.from_torch(layer, x)(x), layer(x))


def test_int8_weights_are_what_the_plan_holds():
    layer, x = nn.Linear(64, 32), normal(3, 64)
    model = ane.from_torch(layer, x, int8=True)
    assert_near(model(x), layer(x), 16)
    [dispatch] = model.plan("m1").dispatches
    assert [each.size for each in dispatch.weights.values() if each.dtype == np.int8] == [64 * 32]


def test_batch_norms_and_constants_are_folded():
    convolution, norm, x = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), normal(2, 3, 6, 6)
    norm(convolution(x * 3 + 1))
    gain = normal(4, 1, 1)
    module = Function(lambda x: norm(convolution(x)) * gain.exp().sin(), c=convolution, n=norm)
    model = ane.from_torch(module.eval(), x)
    assert op_count(model) == 1
    assert_near(model(x), module(x))


def test_a_layer_with_two_readers_is_not_folded_into_one_of_them():
    layer, gain, x = nn.Linear(4, 4), normal(4), normal(2, 4)
    module = Function(lambda x: (y := layer(x)) * gain - y, layer=layer)
    model = ane.from_torch(module, x)
    assert op_count(model) == 3
    assert_near(model(x), module(x))


def test_a_spelt_out_activation_is_one_op_but_a_near_miss_is_not():
    def activation(x, cubic):
        return 0.5 * x * (1 + torch.tanh((2 / np.pi) ** 0.5 * (x + cubic * x**3)))

    x = normal(64) * 3
    assert op_count(ane.from_torch(Function(lambda x: activation(x, 0.044715)), x)) == 1
    assert op_count(ane.from_torch(Function(lambda x: activation(x, 0.045)), x)) > 1


def test_integer_arithmetic_is_exact_and_on_the_host():
    table = nn.Embedding(5, 4)
    module = Function(lambda ids, x: table((ids + x.long()) % 5) * x[:, None], table=table)
    model = ane.from_torch(module, (torch.tensor([0, 1]), torch.ones(2)))
    given = torch.tensor([2**40 + 1, 2**53 + 1]), torch.tensor([2.9999, 1.0])
    assert_near(model(*given), module(*given))
    assert any("aten.remainder" in each for each in model.plan().host_operators)
    with pytest.raises(ValueError, match="5"):
        ane.from_torch(table, torch.tensor([0]))(torch.tensor([5]))


@pytest.mark.filterwarnings("ignore:The tensor attributes")  # torch.export, of its own layers
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_a_recurrent_layer_is_unrolled(kind):
    torch.manual_seed(0)
    module, x = kind(8, 4, bidirectional=True).eval(), normal(3, 2, 8)
    assert_near(ane.from_torch(module, -x)(x)[0], module(x)[0])


def test_every_unsupported_operator_is_in_one_error():
    module = nn.Sequential(
        nn.Linear(4, 4),
        Function(lambda x: x.sort().values),
        Function(lambda x: x.lgamma() + torch.rand(4)),
        Function(lambda x: x.lgamma() + x[x > 0].sum()),
        Function(lambda x: x.argmax()),
    )
    with pytest.raises(ane.UnsupportedModelError) as refusal:
        ane.from_torch(module, normal(2, 4))
    for expected in [
        r"aten.sort.default in 1 \(Function\): no op's spec names it",
        r"aten.lgamma.default in 2 \(Function\), 3 \(Function\)",
        "aten.rand.default in 2 .*random",
        "aten.index.Tensor in 3 .*depends on the data",
        "aten.argmax.default in 4 .*int64",
        "opwright new composite",
    ]:
        assert re.search(expected, str(refusal.value))


@pytest.mark.parametrize(
    "function",
    [lambda y: y.view(torch.int32).float(), lambda y: y.detach().cumsum(1, dtype=torch.int32)],
)
def test_integers_made_from_an_activation_are_not_taken_for_its_values(function):
    with pytest.raises(ane.UnsupportedModelError, match="int32 from an activation"):
        ane.from_torch(nn.Sequential(nn.Linear(4, 4), Function(function)), normal(2, 4))


def test_a_module_that_is_not_a_fixed_function_is_refused():
    for layer in (nn.Dropout(), nn.BatchNorm1d(4)):
        with pytest.raises(ValueError, match=r"training mode.* call module\.eval\(\)"):
            ane.from_torch(nn.Sequential(layer), normal(3, 4))
    with pytest.raises(ValueError, match="writes to an input"):
        ane.from_torch(nn.ReLU(inplace=True), normal(3))


def scaled_linear(gain):
    layer = nn.Linear(16, 16)
    layer.weight.data *= gain
    layer.bias.data *= gain
    return layer


def large_activations():
    """Each takes x of [4,16], of about 1."""
    torch.manual_seed(0)
    up, down, norm = scaled_linear(1e3), scaled_linear(1e-2), nn.LayerNorm(16, eps=1e9)
    tiny = scaled_linear(1e-7)
    signs = torch.tensor([1.0] * 8 + [-1.0] * 8).expand(3, 16)
    functions = {
        "a result": lambda x: up(up(x).relu()),
        "back in range": lambda x: F.gelu(down(down(up(up(x))))),
        "small weights": lambda x: up(up(tiny(x).relu())),
        "a small factor": lambda x: F.layer_norm(x * 1e-7, [16], eps=1e-16),
        "a small result": lambda x: tiny(x / 1e4 + 1e-4),
        "a residual": lambda x: norm(x + up(up(x)) - 3e5),
        "a square": lambda x: (y := up(x)) * (y * y).sum(-1, keepdim=True).rsqrt(),
        "a quotient": lambda x: up(up(x)) / (up(up(x)).abs().amax() + 1),
        "a spelt-out norm": lambda x: (y := up(up(x))) / (y.pow(2).mean(-1, True) + 1e-6).sqrt(),
        "a comparison": lambda x: torch.where(x * 1e6 > 2e5, x, 0),
        "a saturated function": lambda x: torch.tanh(x.sign() * 1e6) + x,
        "values": lambda x: F.scaled_dot_product_attention(x, x, up(up(x))),
        "partial sums": lambda x: F.linear(12000 + 3000 * x[:, :1] * signs[0], signs),
    }
    return functions, {"up": up, "down": down, "norm": norm, "tiny": tiny}


def check_large_activations():
    functions, layers = large_activations()
    module = Function(lambda x: {name: each(x) for name, each in functions.items()}, **layers)
    model, x = ane.from_torch(module, normal(4, 16)), normal(4, 16, seed=1)
    assert model.backend == ("ane" if ane.available() else "cpu")
    expected = module(x)
    for name, result in model(x).items():
        error = (result - expected[name]).norm() / expected[name].norm()
        assert error < 8 * 2**-11, (name, error)
    assert "aten.linear.default in up (Linear): by 2^" in str(model.plan("m1"))


def check_small_activations():
    """Each layer shrinks its input, to 1e-9 in all. The faint branch needs no bits."""
    torch.manual_seed(0)
    layers = [each for _ in range(16) for each in (nn.Linear(64, 64, bias=False), nn.ReLU())]
    fading = nn.Sequential(*layers[:-1]).requires_grad_(False)
    for layer in fading[::2]:
        layer.weight *= 0.6
    module = Function(lambda x: (fading(x), x + F.silu(fading(x))), fading=fading)
    model, x = ane.from_torch(module, normal(4, 64)), normal(4, 64, seed=1)
    assert fading(x).abs().max() < 1e-8
    for result, expected in zip(model(x), module(x), strict=True):
        assert_near(result, expected, 12)


def check_masks():
    """The example hides nothing, so its values cannot be what shows that these are masks."""

    def attend(x, keep, additive):
        scores = x @ x.T + (1 - keep) * torch.finfo(torch.float32).min
        return scores.softmax(-1), (x @ x.T + additive[:, :4]).softmax(-1)

    x, module = normal(4, 8), Function(attend)
    model = ane.from_torch(module, (x, torch.ones(4), torch.zeros(1, 5)))
    given = x, torch.tensor([1.0, 0, 1, 0]), torch.tensor([[-1e9, 0, 0, -torch.inf, 0]])
    for result, expected in zip(model(*given), module(*given), strict=True):
        assert_near(result, expected)
        assert not result[expected == 0].any()
    assert model(x, torch.zeros(4), given[2])[0].isfinite().all()


def check_rows_of_any_size():
    """The squares of the first row underflow, and those of the last overflow."""
    functions = {
        "normalize": lambda x: F.normalize(x, dim=-1),
        "norm": lambda x: x.norm(dim=-1, keepdim=True),
        "deviation": lambda x: x.std(-1, keepdim=True),
        "spelt out": lambda x: ((x * x).sum(-1, keepdim=True) / 3 + 1e-7).sqrt(),
        "inverse": lambda x: x * (x.pow(2).sum(-1, keepdim=True) + 1e-7).rsqrt(),
    }
    module = Function(lambda x: {name: each(x) for name, each in functions.items()})
    model = ane.from_torch(module, normal(3, 16))
    assert not model.plan().host_operators
    x = normal(3, 16, seed=1) * torch.tensor([[1e-4], [1], [1e3]])
    for results, expected in zip(model(x).values(), module(x).values(), strict=True):
        for result, row in zip(results, expected, strict=True):
            assert_near(result, row)


def test_a_long_norm_has_room_for_any_distribution():
    x = normal(300, 400)
    assert_near(ane.from_torch(Function(torch.norm), x)(x.sign()), x.sign().norm())


def check_logarithms():
    layer = nn.Linear(8, 8)

    def logarithms(x):
        return layer(x).softmax(-1).log(), layer(x).sigmoid().log(), (x.relu() + 1e-10).log10()

    module, x = Function(logarithms, layer=layer), normal(4, 8, seed=1) * 30
    for result, expected in zip(ane.from_torch(module, normal(4, 8))(x), module(x), strict=True):
        assert_near(result, expected)
    module = Function(lambda x: (x.abs() @ x.abs().T + 1e-8).log())
    model = ane.from_torch(module, normal(4, 8))
    assert_near(model(x / 30), module(x / 30))
    with pytest.raises(ValueError, match=r"aten.log.* takes the logarithm of .* on this input"):
        model(x * 0)


def test_what_magnifies_an_inputs_rounding_is_done_on_the_host():
    norm, layer = nn.BatchNorm1d(8).eval(), nn.Linear(8, 8)
    norm.running_mean += 2020

    def features(years):
        return layer(norm(years)), layer(torch.sin(years * 3)), (years * 3).relu()

    module = Function(features, norm=norm, layer=layer)
    model, years = ane.from_torch(module, normal(4, 8) + 2020), normal(4, 8, seed=1) + 2020
    for result, expected in zip(model(years), module(years), strict=True):
        assert_near(result, expected)
    kinds = [label.split(".")[1] for label in model.plan().host_operators]
    assert sorted(kinds) == ["batch_norm", "mul", "sin"]


RANGE_CHECKS = [
    check_large_activations,
    check_small_activations,
    check_masks,
    check_rows_of_any_size,
    check_logarithms,
]


@pytest.mark.parametrize("check", RANGE_CHECKS)
def test_on_the_cpu(check):
    check()


def test_on_the_simulator(simulate):
    simulate(*RANGE_CHECKS)


@pytest.mark.parametrize("size", [1e7, 1e-7])
def test_an_input_outside_fp16_is_scaled_on_the_host(size):
    x, norm = normal(3, 8) * size, nn.LayerNorm(8, eps=1e-16)
    assert_near(ane.from_torch(norm, x)(x), norm(x))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: torch.sin(x @ x * 1e6),
            r"aten.mul.Tensor in 0 \(Function\) reaches .* aten.sin",
        ),
        (lambda x: torch.exp(x @ x) / 1e9, r"aten.exp.default in 0 \(Function\) reaches"),
        (lambda x: torch.where(x > 1, 1e30, x), "aten.where.* would lose its small values"),
        (lambda x: F.silu(x * 1e-8), r"aten.mul.Tensor in 0 \(Function\) is at most .* too small"),
        (lambda x: (x @ x * 1e-9).log(), "aten.log.* takes the logarithm of"),
    ],
)
def test_an_activation_that_cannot_be_rescaled_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        ane.from_torch(nn.Sequential(Function(function)), normal(32))


def test_an_overflow_on_a_later_input_is_an_error():
    model = ane.from_torch(Function(lambda x: x * x), normal(4))
    with pytest.raises(ValueError, match=r"output is not finite.* this input as the example"):
        model(torch.full((4,), 300.0))


def test_a_plan_says_what_stays_on_the_cpu_and_why():
    module = nn.Sequential(nn.Linear(8, 8), Function(torch.tan), nn.Linear(8, 8))
    model = ane.from_torch(module, normal(2, 8))
    slow, fast = model.plan("m1"), model.plan("m5")
    assert slow.dispatch_count == fast.dispatch_count == 2
    [(_, reason)] = slow.cpu_ops
    assert "aten.tan.default in 1 (Function)" in reason
    assert 0 < fast.estimated_seconds < slow.estimated_seconds
    assert "estimate" in str(slow).lower()


def test_ane_alone_does_not_load_torch():
    script = "import sys; from ane import *; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manuals_first_example_runs():
    manual = (paths.SOURCE / "docs/ane-models.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    assert_near(names["logits"], names["module"](names["image"]))
