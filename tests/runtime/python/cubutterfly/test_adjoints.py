"""A pipeline's gradient comes from derived pipelines, and equals that of its formulas."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch

import cubutterfly
from cubutterfly._load_spec import function_of
from cubutterfly._pipelines import gradients
from cubutterfly._pipelines.call import Call, has_derivative
from cubutterfly._torch import pipelines as in_torch
from cubutterfly._torch.frontend import ARRAYS
from opwright.generator.pipelines import files
from opwright.generator.pipelines.cases import Case, cases_of
from opwright.generator.pipelines.lowering import lower

OWN = Path(__file__).with_name("own_pipelines.toml")
SPECS = {s.name: (s, p) for s, p in (*files.load_built_in(), *files.load(OWN)) if has_derivative(p)}
# These are read in `reduce`, or at subscripts that come from the data.
BY_FORMULAS = {
    *("overlap_add_irfft.window", "overlap_add_ifft.window", "band_spectrogram.filters"),
    "smooth_columns.x",
}
VARIED = {
    "power_spectrogram": [{"whole": 1}, {"whole": 0, "power": 1.5}],
    "short_time_rfft": [{"mode": m, "hop": h} for m, h in ((1, 1), (2, 3), (3, 20))],
    "dct_2": [{"length": 11}, {"sine": 1}],
    "dct_3": [{"length": 5}, {"sine": 1, "n": 7, "length": 7}],
    "dct_4": [{"n": 7, "length": 7}],
}


def arguments(case):
    inputs = [torch.from_numpy(x) for x in case.draw((2,), np.float64)]
    sizes, scalars = (
        [case.values[n] for n in names] for names in (case.spec.sizes, case.spec.scalars)
    )
    return (
        [x.requires_grad_(x.is_floating_point() or x.is_complex()) for x in inputs],
        sizes,
        scalars,
    )


@pytest.mark.without_gpu
@pytest.mark.parametrize("name", SPECS)
def test_derived_programs_give_the_formulas_gradient(name):
    """They are interpreted here, so that every spec is quick to check."""
    spec, program = SPECS[name]
    first = cases_of(spec, program)[0]
    for change in ({}, *VARIED.get(name, ())):
        inputs, sizes, scalars = arguments(Case(spec, program, {**first.values, **change}))
        results = in_torch._stepwise(program.text, inputs, sizes, scalars)
        grads, call = [*map(torch.randn_like, results)], Call(program.text, ARRAYS, inputs, sizes)
        for place, (own, x) in enumerate(zip(spec.inputs, inputs, strict=True)):
            if not x.requires_grad:
                continue
            is_derived = gradients.programs_for(call, place) is not None
            assert is_derived == (f"{name}.{own}" not in BY_FORMULAS)
            if is_derived:
                (want,) = torch.autograd.grad(results, x, grads, True, allow_unused=True)
                run = in_torch._stepwise
                got = gradients.gradient(ARRAYS, run, call, place, inputs, scalars, grads)
                torch.testing.assert_close(got, want, rtol=1e-10, atol=1e-10)


@pytest.mark.without_gpu
def test_random_index_maps_are_transposed():
    (spec, _), ops = SPECS["mdct"], files._built_in().of(files.ButterflyOp)
    draw, derived = random.Random(0), 0

    def place(depth):
        if depth == 0:
            return draw.choice(["j", "(t * m + j)", "(j - 2 * t)", "(3 * j + 5 * t - 9)", "t"])
        a, c = place(depth - 1), draw.choice([2, 3, "m", "length"])
        forms = [f"{a} + {c}", f"{c} - {a}", f"{a} // {c}", f"{a} % {c}", f"{a} * {c}", f"abs({a})"]
        forms += [f"min({a}, {c})", f"max({c}, {a})", f"{a} if j < {c} else {place(0)}"]
        return f"({draw.choice(forms)})"

    for _ in range(40):
        load = f"i = {place(draw.randrange(3))}\nx[i] * (j + 2) if 0 <= i < length else 0"
        text = lower(spec.model_copy(update={"load": load}), ops, {}).text
        x = torch.randn(17, dtype=torch.float64, requires_grad=True)
        call, results = Call(text, ARRAYS, [x], [4]), in_torch._stepwise(text, [x], [4], [])
        if gradients.programs_for(call, 0) and results[0].requires_grad:
            grads, derived = [torch.randn_like(results[0])], derived + 1
            got = gradients.gradient(ARRAYS, in_torch._stepwise, call, 0, [x], [], grads)
            torch.testing.assert_close(got, torch.autograd.grad(results, x, grads)[0], msg=load)
    assert derived > 30


@pytest.mark.parametrize("name", ["dct_2", "dct_3", "dct_4", "fft_low_modes", "poisson"])
def test_an_index_map_with_an_inverse_needs_no_sum(name):
    spec, program = SPECS[name]
    inputs, sizes, _ = arguments(cases_of(spec, program)[0])
    (derived,) = gradients.programs_for(Call(program.text, ARRAYS, inputs, sizes), 0)
    assert not derived.program.reductions


@pytest.mark.parametrize("name", ["short_time_rfft", "overlap_add_irfft", "right_angle_convolve"])
def test_a_backward_pass_runs_the_kernels(name, device, monkeypatch):
    spec, program = SPECS[name]
    case = cases_of(spec, program)[0]
    inputs, sizes, scalars = arguments(case)
    inputs = [x.detach().to(device) for x in inputs]
    leaves = [x.requires_grad_() for x in inputs[: 2 if "convolve" in name else 1]]
    (result,) = in_torch._stepwise(program.text, inputs, sizes, scalars)
    grad = torch.randn_like(result)
    want = torch.autograd.grad(result, leaves, grad)
    monkeypatch.setattr(in_torch, "_stepwise", None)
    result = function_of(spec, program.text)(*inputs, **case.options)
    torch.testing.assert_close(torch.autograd.grad(result, leaves, grad), want)


def test_second_derivatives_of_frames_and_their_bands_are_pytorchs(device):
    torch.manual_seed(0)
    x, window, filters = (
        torch.rand(*shape, dtype=torch.float64, device=device) for shape in ([20], [8], [5, 2])
    )

    def theirs(x):
        return filters.T @ torch.stft(x, 8, 3, window=window, return_complex=True).abs() ** 2

    def penalty_gradient(function):
        leaf = x.clone().requires_grad_()
        (first,) = torch.autograd.grad(function(leaf).square().sum(), leaf, create_graph=True)
        return torch.autograd.grad(first.square().sum(), leaf)

    for ours in (
        lambda x: filters.T @ cubutterfly.stft(x, 8, 3, window=window).abs() ** 2,
        lambda x: cubutterfly.mel_spectrogram(x, filters, 8, 3, window),
    ):
        torch.testing.assert_close(penalty_gradient(ours), penalty_gradient(theirs))
