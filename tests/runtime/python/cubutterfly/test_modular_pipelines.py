"""Pipelines over prime fields. tests/gpu/test_modular_sweep.py takes them through every variant."""

import pickle
import re
from pathlib import Path

import modular_jobs as jobs
import numpy as np
import pytest
import torch
from modular_jobs import Arithmetic

import cubutterfly as cb
from cubutterfly._load_spec import function_of
from opwright.generator.pipelines import files

DOC = Path(__file__).parents[4] / "docs" / "pipelines.md"
QUOTIENT = re.search(r"```toml\n(version = 1\s+\[op.quotient.*?)```", DOC.read_text(), re.S)[1]
COSET = {
    "family": '"pipeline"',
    "summary": '"A coset."',
    "inputs": '{ x = "residue[..., n]" }',
    "scalars": '["s"]',
    "load": '"x[j] * s ** j"',
    "transform": '"ntt"',
    "reference": '"dft(x * s ** np.arange(n), w)"',
    "cases": "[{ n = 8, s = 3 }]",
}
X = np.arange(16, dtype=np.int32).reshape(2, 8)


@pytest.fixture
def changed(tmp_path):
    def write(**keys):
        lines = (f"{key} = {value}" for key, value in (COSET | keys).items())
        (path := tmp_path / "own.toml").write_text("\n".join(["version = 1", "[op.own]", *lines]))
        return path

    return write


@pytest.mark.parametrize(
    ("job", "arithmetic", "n", "algorithm"),
    [
        (jobs.coset, Arithmetic("babybear", "bit_reversed", "int32"), 1024, "tile-32k-r64"),
        (jobs.quotient, Arithmetic("goldilocks", "bit_reversed", "int64"), 8192, "trail-32k-r64"),
        (jobs.switch_key, Arithmetic("bn254"), 8, None),
        (jobs.square_on_coset, Arithmetic(1125899903827969, "bit_reversed"), 64, None),
        (jobs.powers, Arithmetic(4293918721), 12, None),
        (jobs.inner_products, Arithmetic(576460756061519873, dtype="int64"), 16, None),
    ],
)
def test_the_kernels_agree_with_pythons_integers(monkeypatch, job, arithmetic, n, algorithm):
    monkeypatch.setenv("OPWRIGHT_GPU_UNOPTIMIZED", "1")
    jobs.check(job, arithmetic, n, 2, algorithm=algorithm)


@pytest.mark.without_gpu
@pytest.mark.parametrize("order", ["natural", "bit_reversed"])
@pytest.mark.parametrize(
    ("field", "dtype"), [("ml_dsa", "int32"), (4293918721, "int32"), ("goldilocks", "int64")]
)
def test_so_does_the_cpu_path(field, dtype, order):
    for job in jobs.JOBS:
        jobs.check(job, Arithmetic(field, order, dtype), 8)


@pytest.mark.without_gpu
def test_a_wide_field_takes_limbs_in_any_layout():
    for job in jobs.JOBS:
        jobs.check(job, Arithmetic("bls12_381"), 4, place=lambda x: np.array(x, order="F"))
    x, shift = cb.to_limbs([[1, 2, 3, 4]], "bn254"), cb.to_limbs(-5, "bn254")
    own = jobs.functions()["coset"](x, shift, field="bn254")
    assert np.array_equal(own, cb.ntt(x, shift=-5, field="bn254"))


@pytest.mark.without_gpu
def test_each_reference_agrees_and_the_manuals_spec_loads(tmp_path):
    (file := tmp_path / "quotient.toml").write_text(QUOTIENT)
    assert len(vars(cb.load_spec(jobs.SPECS))) == len(jobs.JOBS)
    quotient = cb.load_spec(file).quotient
    result = quotient(X, X, X, np.ones(4, int), 7, field="babybear")
    assert np.array_equal(result, cb.intt(X * X - X, shift=7, field="babybear"))


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    "options", [{}, {"field": "ml_dsa"}, {"modulus": 97, "root": -33, "order": "bit_reversed"}]
)
def test_the_options_and_the_type_are_those_of_the_transform(options):
    result, expected = jobs.functions()["coset"](X, -3, **options), cb.ntt(X, shift=-3, **options)
    assert result.dtype == expected.dtype and np.array_equal(result, expected)


@pytest.mark.without_gpu
def test_pythons_integers_mean_their_values():
    coset = jobs.functions()["coset"]
    for x in ([-(2**40), 1], [2**200, -1], [2**63 + 5, 1], np.array([2**70, -1], object)):
        expected = cb.ntt(x, shift=2**20000, field="goldilocks")
        assert np.array_equal(coset(x, 2**20000, field="goldilocks"), expected)


@pytest.mark.without_gpu
@pytest.mark.parametrize("field", ["babybear", "goldilocks", "bn254"])
def test_one_integer_stands_for_a_residue_in_any_library(changed, field):
    keys = {"inputs": '{ u = "residue[()]", x = "int8[..., n]" }', "load": '"x[j] * u"'}
    ((spec, program),) = files.load(changed(**keys, reference='"dft(residue(x) * u, w)"'))
    scaled, x = function_of(spec, program.text), np.int8([1, -2, 3, 4])
    for u, place in ((-(2**40), np.asarray), (2**300 + 1, torch.tensor)):
        expected = cb.ntt(cb.to_limbs([int(each) * u for each in x], field), field=field)
        result = scaled(u, place(x), 1, field=field)
        assert cb.from_limbs(result, field) == cb.from_limbs(expected, field)


@pytest.mark.without_gpu
def test_pytorch_compiles_and_maps_it_and_jax_traces_it():
    coset = pickle.loads(pickle.dumps(jobs.functions()["coset"]))

    def call(x, s=5):
        return coset(x, s, field="babybear")

    x, compiled = torch.tensor(X), torch.compile(call, fullgraph=True, backend="eager")
    for s in (3, 5):
        assert np.array_equal(compiled(x, s), expected := cb.ntt(X, shift=s, field="babybear"))
    assert np.array_equal(torch.vmap(call, 1)(x.T), expected)
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        assert np.array_equal(jax.jit(jax.vmap(call))(X), expected)
        with pytest.raises(TypeError, match="`s` is a constant of a plan, so it cannot be traced"):
            jax.jit(call)(X, 3)


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    ("keys", "is_folded"),
    [
        ({"load": '"s ** (1 - 3 * j) * (x[j] + 1) * 2 ** (n * j)"'}, True),
        ({"load": '"x[j] * s ** j - x[0] * s ** j if j < 5 else 0"'}, True),
        ({"load": '"(x[j] / s ** j) ** 11"'}, True),
        ({"load": '"x[j] * s ** j + 1"'}, False),
        ({"load": '"x[j] * s ** (j * j)"'}, False),
        ({"load": '"x[j] * x[0] ** j"'}, False),
        ({"load": '"x[j]"', "store": '"y * s ** k"'}, False),
        ({"transform": '"intt"'}, False),
        ({"transform": '"intt"', "load": '"x[j]"', "store": '"x[k] * y / s ** k + 1"'}, True),
        ({"transform": '"intt"', "load": '"x[j]"', "store": '"y * s ** k + y"'}, False),
        ({"transform": '"intt"', "load": '"x[j]"', "store": '"(y + 1) * s ** k"'}, False),
        ({"between": '"y"', "store": '"y * s ** -k"'}, True),
        ({"between": '"y"', "store": '"y * s ** k"'}, False),
    ],
)
def test_only_a_signals_geometric_factor_leaves_the_formulas(changed, keys, is_folded):
    ((_, program),) = files.load(changed(**keys))
    needed = {program.load[0], program.stores[0].value[0]}
    for number in reversed(range(len(program.nodes))):
        if number in needed:
            needed.update(program.nodes[number].arguments)
    exponents = [program.nodes[n].arguments[1] for n in needed if program.nodes[n].op == "pow"]
    assert bool(program.twists) == is_folded
    assert all(program.nodes[n].op == "const" for n in exponents) == is_folded


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"load": '"x[j] * 0.5"'}, "load: the real number 0.5 has no meaning modulo a prime"),
        ({"load": '"exp(x[j])"'}, "load: `exp` has no meaning modulo a prime"),
        ({"load": '"x[j] // 2"'}, "load: `//` or `floor` has no meaning"),
        ({"load": '"x[j] if x[j] < s else 0"'}, "load: which residue is larger has no meaning"),
        ({"load": '"s ** x[j]"'}, "load: a residue as an exponent has no meaning"),
        ({"load": '"x[x[j]]"'}, r"load: `x\[j\]` is no integer"),
        (
            {"temporaries": '{ v = "residue[..., n]" }', "outputs": '{ top = "residue[...]" }'}
            | {"store": '"v[k] = y"', "reduce": '"top = amax(v[i] for i in range(n))"'},
            "reduce: `amax` has no meaning modulo a prime",
        ),
        ({"inputs": '{ x = "real[..., n]" }'}, "the input type `real` has no meaning"),
        ({"outputs": '{ out = "int32[..., n]" }'}, "the output type `int32` has no meaning"),
        ({"transform": '"fft"'}, "residues need a modular transform, unlike `fft`"),
        ({"scalars": '["s", "root"]'}, "`root` is an option of every modular pipeline"),
        ({"defaults": "{ s = 1.5 }"}, "`s` cannot be 1.5"),
        ({"cases": "[{ n = 8, s = 1.5 }]"}, "`s` cannot be 1.5"),
        ({"cases": "[{ n = 7, s = 3 }]"}, "2013265921 has no root of order 7"),
        ({"cases": "[{ n = 8, s = 3, modulus = 33 }]"}, "33 is not an odd prime"),
        ({"load": '"x[j] * (j + 1000) ** 8"'}, r"has an integer past 2\^62"),
        ({"reference": '"dft(x, w)"'}, "reference: differs from the formulas"),
        ({"reference": '"np.arange(n) / 2"'}, "it gives reals, not residues"),
        ({"lengths": "[16]"}, r"16 is not allowed\s+write text in quotes\s*$"),
    ],
)
def test_a_bad_spec_gets_a_located_error(changed, keys, message):
    with pytest.raises(ValueError, match=rf"own\.toml:\d+: op\.own.*{message}"):
        cb.load_spec(changed(**keys))


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("coset", (X, 97), {"modulus": 97}, "has a shift that is 0 modulo 97"),
        (
            "powers",
            (X, X[0].astype(np.int8), np.array(1), 0),
            {},
            "divides by a constant that is 0 modulo",
        ),
        ("coset", (X, 2), {"modulus": 33}, "the modulus 33 is not an odd prime"),
        ("coset", (X, 2), {"modulus": [17, 97]}, "takes one modulus, not a list"),
        ("coset", (X, 2), {"modulus": 17, "field": "ml_dsa"}, "`field` or `modulus`, not both"),
        ("coset", (X, 2), {"modulus": 13}, "needs a root of order 8"),
        ("coset", (X, 2), {"modulus": 97, "root": 2}, "does not have order exactly 8"),
        ("coset", (X, 2.0), {}, "`s` must be an integer, not 2.0"),
        ("coset", (X / 2, 2), {}, "needs integers in `x`, not float64.*no gradient"),
        ("coset", (X.astype(np.int64), 2), {"field": "bn254"}, "`x` of coset.* axis of 4 limbs"),
        ("switch_key", [np.ones(256, int)] * 3, {"field": "ml_kem"}, "incomplete NTT of ml_kem"),
    ],
)
def test_a_bad_call_names_its_cause(path, name, arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jobs.functions()[name](*arguments, **options)


def test_a_bad_length_suggests_no_embedding(path, changed):
    reference = '"dft(x * (s * w) ** np.arange(n), w * w)"'
    ((spec, program),) = files.load(changed(transform='"negacyclic_ntt"', reference=reference))
    with pytest.raises(ValueError, match=r"the length 6; it takes a power of two$"):
        function_of(spec, program.text)(X[:, :6], 3, field="babybear")
