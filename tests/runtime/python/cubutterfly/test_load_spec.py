"""Pipelines that a user writes, and loads while a program runs."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import cubutterfly
from cubutterfly._load_spec import function_of
from opwright.generator.pipelines import files

OWN = Path(__file__).with_name("own_pipelines.toml")
DOC = Path(__file__).parents[4] / "docs" / "pipelines.md"
FRAME_POWER = re.search(r"```toml\n(.*?)```", DOC.read_text(), re.S)[1]


@pytest.fixture
def changed(tmp_path):
    """The file of the manual's spec, with the lines of some keys replaced or added."""

    def write(**keys):
        lines = [line for line in FRAME_POWER.splitlines() if line.split(" ")[0] not in keys]
        path = tmp_path / "own.toml"
        path.write_text("\n".join([*lines, *(f"{key} = {value}" for key, value in keys.items())]))
        return path

    return write


def test_ops_that_no_built_in_resembles(path, random, assert_close):
    ops = cubutterfly.load_spec(OWN)
    x = random(2, 6, 5)
    assert_close(ops.shifted_magnitude(x), np.abs(np.fft.fftshift(np.fft.fft2(x), (1, 2))))

    signal = random(2, 24, dtype=np.float32)
    peaks = ops.phase_correlation(np.roll(signal, 5, -1), np.fft.rfft(signal))
    assert peaks.argmax(-1).tolist() == [5, 5]

    image = random(2, 6, 8, dtype=np.float32)
    peaks = ops.image_shift(np.roll(image, (2, 5), (1, 2))[..., None], np.fft.rfft2(image))
    assert peaks.reshape(2, -1).argmax(-1).tolist() == [2 * 8 + 5] * 2

    wave = np.exp(2j * np.pi * np.tensordot([1 / 4, -2 / 6, 0], np.indices((4, 6, 5)), 1))
    solution = ops.poisson((wave + 3).astype(np.complex64))
    assert np.allclose(solution, wave / (-4 * np.pi**2 * 5), rtol=1e-4)

    # Frames of a constant are alike, and the first coefficient is a sum of cosines.
    first = np.cos(np.pi / 6 * (np.arange(12) + 3.5) * 0.5).sum()
    assert np.allclose(ops.mdct(np.ones((2, 50), np.float32), m=6)[..., 0], first, rtol=1e-5)


def test_the_manuals_spec_as_windows_saves_it(path, tmp_path, random, assert_close):
    file = tmp_path / "frame_power.toml"
    file.write_bytes(FRAME_POWER.replace("\n", "\r\n").encode("utf-8-sig"))
    function = cubutterfly.load_spec(file).frame_power
    x, window = random(2, 3, 200, dtype=np.float32), np.hanning(16).astype(np.float32)
    for view in (x, x[:, ::-2, 1::3], x.transpose(1, 0, 2)):
        frames = np.lib.stride_tricks.sliding_window_view(view, 16, -1)[..., ::3, :]
        assert_close(function(view, window, hop=3), np.abs(np.fft.rfft(frames * window)) ** 2)
    assert function(x[:0], window, 3).shape == (0, 3, 62, 9)
    with pytest.raises(TypeError, match="hop"):
        function(x, window)
    with pytest.raises(ValueError, match="frame_power divides by zero, with hop = 0"):
        function(x, window, 0)
    with pytest.raises(ValueError, match=r"`window` to have 1 axes"):
        function(x, x, 1)
    with pytest.raises(TypeError, match="real numbers in `x`, not complex64"):
        function(random(100), window, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"load": '"x[t * hop + j - 1]"'}, r"reaches outside `?x`?, at -1 on an axis of 100|at -1"),
        ({"load": '"x[t * hop + j + 1]"'}, r"reaches outside `?x`?, at 100"),
        ({"load": '"x[t * hop + j + 1] if j < n else 0"'}, r"reaches outside `?x`?, at 100"),
        ({"load": '"x[j // (j - 3)]"'}, r"divide an integer by zero|reaches outside"),
        (
            {"outputs": '{ out = "real[..., 22, 9]" }', "store": '"out[t, k + 1] = abs(y)"'},
            r"reaches outside `?out`?, at 9",
        ),
    ],
)
def test_an_index_map_that_leaves_its_array_is_refused(path, changed, keys, message):
    with pytest.raises(ValueError, match=rf"own\.toml:\d+: op\.frame_power: .*({message})"):
        cubutterfly.load_spec(changed(**keys))


def test_bounds_are_proved_at_the_sizes_of_each_call(changed):
    """Neither side of the condition is in range for every j, and the first case hides a fault."""
    load = '"x[2 * j] if 2 * j < n else x[2 * n - 1 - 2 * j + (t == 70000) * length]"'
    ((spec, program),) = files.load(changed(load=load))
    function, window = function_of(spec, program.text), np.ones(4, np.float32)
    with pytest.raises(
        ValueError, match=r"outside x, at 100003 on an axis of 100000 where t is 70000"
    ):
        function(np.ones(100_000, np.float32), window, 1)


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"load": '"x[t * hop + j] * windw[j]"'}, r"load: `windw` is no array.*\n.*mean `window`"),
        ({"load": '"x[j / 2]"'}, r"load: `j / 2` is no integer"),
        ({"load": '"x[t, j]"'}, r"load: `x` is given 2 subscripts"),
        ({"load": '"x[j] * 1j"'}, r"load: the value is complex"),
        ({"load": '"x[j:j + 1]"'}, r"load: .* outside the formula language"),
        ({"load": '"sum(x[i] for i in range(n))"'}, r"load: .*\n.*in the key `reduce`"),
        ({"load": "\"__import__('os')\""}, r"load: .* outside the formula language"),
        ({"load": '"x[j >> 1]"'}, r"load: .*\n.*`q // 16 % 16` for `q >> 4 & 15`"),
        ({"store": '"if k > 0:\\n  out[t, k] = 1"'}, r"store: `if k > 0:` opens a block"),
        ({"store": '"y[k + 1]"'}, r"store: .*\n.*one value at a time"),
        ({"store": '"sqrt(y)"'}, r"store: `sqrt` does not take a complex number"),
        ({"store": '"abs(y)"'}, r"reference: differs from the formulas"),
        ({"transform": '"rftt"'}, r"transform: .*\n.*mean `rfft`"),
        ({"transform": '"subset_zeta"'}, r"transform: `subset_zeta` is no float or modular"),
        ({"transform": '"ntt"'}, r"inputs\.x: the input type `real` has no meaning modulo a prime"),
        ({"inputs": '{ x = "float[..., length]" }'}, r"inputs\.x: unknown type `float`"),
        ({"sizes": '["hop", "x"]'}, r"`x` has two meanings"),
        ({"cases": "[{ length = 100, n = 16 }]"}, r"cases.*: `hop` has no value"),
        ({"cases": "[{ length = 99999999999, n = 16, hop = 1 }]"}, r"cases.*past the limit"),
        ({"reference": '"x"'}, r"reference: .*shapes \[\(100,\)\]"),
        ({"outputs": '{ out = "real[..., 22, 9]" }', "store": '"out[t, 0] = abs(y)"'}, r"9 times"),
        (
            {"outputs": '{ a = "real[..., 22, 9]" }', "store": '"if abs(y) > 1: a[t, k] = 1"'},
            r"store: where `a` is written depends on the data",
        ),
        (
            {"outputs": '{ a = "real[..., 22, 8] "}', "store": '"if k < n / 2: a[t, k] = 1"'},
            r"store: where `a` is written depends on how reals round\n.*`2 \* k < n`",
        ),
        ({"requires": '["n / 2 > hop"]'}, r"requires.0: `n / 2 > hop` depends on how reals round"),
    ],
)
def test_a_bad_spec_gets_a_located_error(changed, keys, message):
    with pytest.raises(ValueError, match=rf"own\.toml:\d+: op\.frame_power.*{message}"):
        cubutterfly.load_spec(changed(**keys))


@pytest.mark.without_gpu
def test_what_is_no_spec_file_is_named_as_such(tmp_path):
    for wrong in (tmp_path, tmp_path / "missing.toml", FRAME_POWER):
        with pytest.raises(ValueError, match="takes the path of a spec file"):
            cubutterfly.load_spec(wrong)
    (tmp_path / "own.yaml").write_text(FRAME_POWER)
    with pytest.raises(ValueError, match=r"no spec file\s+name a \.toml"):
        cubutterfly.load_spec(tmp_path / "own.yaml")


@pytest.mark.without_gpu
def test_the_manuals_c_example_gives_every_size():
    name = re.search(r'SetPipeline\(descriptor, "(\w+)"', DOC.read_text())[1]
    (spec,) = [spec for spec, _ in files.load_built_in() if spec.name == name]
    assert re.findall(r'SetPipelineSize\(descriptor, "(\w+)"', DOC.read_text()) == list(spec.sizes)


@pytest.mark.without_gpu
def test_a_function_is_pickled_without_its_file_and_compiles(changed):
    (function,) = vars(cubutterfly.load_spec(path := changed())).values()
    stored = pickle.dumps(function)
    path.unlink()
    copy = pickle.loads(stored)
    assert (copy.__name__, copy.text) == (function.__name__, function.text)
    assert inspect.signature(copy) == inspect.signature(function)
    given = torch.randn(40), torch.ones(8), 4
    compiled = torch.compile(lambda *given: copy(*given), fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(*given), function(*given))
