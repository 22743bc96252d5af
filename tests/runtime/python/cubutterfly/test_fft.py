"""The FFT functions against `numpy.fft`."""

from functools import partial

import numpy as np
import pytest
import torch

import cubutterfly


def reference(name, x, *arguments, **options):
    wide = x.astype(np.result_type(x, np.float64))
    return getattr(np.fft, name)(wide, *arguments, **options)


CALLS = [
    ("fft", (3, 16), {}),
    ("fft", (3, 16), {"norm": "forward"}),
    ("ifft", (3, 16), {}),
    ("ifft", (3, 16), {"norm": "ortho"}),
    ("fft", (3, 20), {"n": 16}),
    ("fft", (3, 11), {"n": 16}),
    ("fft", (3, 5), {"n": 16}),
    ("ifft", (3, 11), {"n": 16, "norm": "forward"}),
    ("fft", (2, 0), {"n": 16}),
    ("fft", (2, 16, 3), {"axis": 1}),
    ("fft", (3, 1), {}),
    ("fft", (0, 16), {}),
    ("rfft", (0, 16), {}),
    ("fft2", (2, 16, 16), {"norm": "ortho"}),
    ("fftn", (16, 16, 16), {}),
    ("ifftn", (16, 2, 20), {"s": (16, -1, 16), "axes": (0, 1, 2)}),
    ("fftn", (3, 16), {"axes": (1, 1)}),
    ("fftn", (3, 16), {"axes": ()}),
    ("rfft", (3, 16), {}),
    ("rfft", (3, 11), {"n": 16}),
    ("rfft", (3, 15), {"norm": "ortho"}),
    ("irfft", (3, 9), {}),
    ("irfft", (3, 9), {"n": 15}),
    ("irfft", (3, 4), {"n": 16, "norm": "forward"}),
    ("rfft2", (16, 16), {}),
    ("irfft2", (16, 9), {}),
    ("rfftn", (16, 2, 16), {"axes": (2, 0)}),
    ("irfftn", (9, 2, 16), {"axes": (2, 0), "norm": "ortho"}),
]


@pytest.mark.parametrize(("name", "shape", "options"), CALLS, ids=str)
def test_calls_follow_numpy(library, random, assert_close, name, shape, options):
    x = random(*shape, dtype=np.float32 if name.startswith("r") else np.complex64)
    given = library.array(x)
    result = library.numpy(getattr(cubutterfly, name)(given, **options))
    assert result.dtype == (np.float32 if name.startswith("ir") else np.complex64)
    assert_close(result, reference(name, x, **options))
    assert (library.numpy(given) == x).all()


VIEWS = {
    "transposed": lambda xp, x: x[0].T,
    "permuted": lambda xp, x: xp.moveaxis(x, 0, 1),
    "sliced": lambda xp, x: x[::2, 1:9:3],
    "strided": lambda xp, x: x.reshape(-1, 32)[:, ::2],
    "offset": lambda xp, x: x.reshape(-1)[1:49].reshape(3, 16),
    "broadcast": lambda xp, x: xp.broadcast_to(x[0, 0], (5, 16)),
    "broadcast along": lambda xp, x: xp.broadcast_to(x[0, :, :1], (16, 16)),
    "reversed": lambda xp, x: xp.flip(x, (2,)),
    "conjugate": lambda xp, x: x.conj(),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("name", "dtype"), [("fft", np.complex64), ("rfft", np.float32)])
def test_views_give_numpys_answer(library, random, assert_close, view, name, dtype):
    x = random(4, 16, 16, dtype=dtype)
    result = getattr(cubutterfly, name)(VIEWS[view](library.module, library.array(x)))
    assert_close(library.numpy(result), reference(name, VIEWS[view](np, x)))


@pytest.mark.parametrize(
    "x",
    [
        list(range(16)),
        np.arange(16) % 2 == 0,
        np.arange(16, dtype=np.float16),
        np.arange(16, dtype=">f8"),
        np.arange(16, dtype=np.uint8),
    ],
    ids=["list", "bool", "float16", "big-endian", "uint8"],
)
def test_types_are_promoted_as_numpy_does(x, assert_close):
    result = cubutterfly.fft(x)
    assert result.dtype == np.fft.fft(x).dtype
    assert_close(result, reference("fft", np.asarray(x)))


def test_irfft_reads_real_numbers_as_a_spectrum(random, assert_close):
    x = random(3, 9, dtype=np.float32)
    assert_close(cubutterfly.irfft(x), reference("irfft", x))


@pytest.mark.parametrize("target", ["other", "itself", "overlapping", "strided", "wider"])
def test_out_takes_the_result(mutable_library, random, target):
    library, x = mutable_library, random(4, 32)
    memory = library.array(x).reshape(8, 16)
    given = memory[:4]
    out = {
        "other": memory[4:],
        "itself": given,
        "overlapping": memory[1:5],
        "strided": library.array(x)[:, ::2],
        "wider": library.array(np.zeros((4, 16), np.complex128)),
    }[target]
    assert cubutterfly.fft(given, out=out) is out
    expected = reference("fft", x.reshape(8, 16)[:4])
    np.testing.assert_allclose(library.numpy(out), expected, atol=1e-5)


def test_several_passes_work_in_place(mutable_library, random, assert_close):
    x = random(16, 2, 16)
    given = mutable_library.array(x)
    cubutterfly.fftn(given, axes=(0, 2), out=given)
    assert_close(mutable_library.numpy(given), reference("fftn", x, axes=(0, 2)))


ROWS = np.ones((2, 16), np.complex64)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: cubutterfly.fft(ROWS, n=0), ValueError, "number of data points"),
        (lambda: cubutterfly.fft(ROWS, n=-1), ValueError, "number of data points"),
        (lambda: cubutterfly.fft(ROWS, n=2.5), TypeError, "integer"),
        (lambda: cubutterfly.fft([]), ValueError, "number of data points"),
        (lambda: cubutterfly.irfft(ROWS[:, :1]), ValueError, "number of data points"),
        (lambda: cubutterfly.fft(ROWS, axis=2), IndexError, "axis 2"),
        (lambda: cubutterfly.fft(1.0), IndexError, "axis -1"),
        (lambda: cubutterfly.fft(ROWS, norm="unitary"), ValueError, "norm 'unitary'"),
        (lambda: cubutterfly.fftn(ROWS, (4, 4), (0,)), ValueError, "do not match"),
        (lambda: cubutterfly.rfft(ROWS), TypeError, "complex64"),
        (lambda: cubutterfly.fft(["a"]), TypeError, "does not take str"),
        (lambda: cubutterfly.fft(ROWS, out=ROWS[:1]), ValueError, "shape"),
        (lambda: cubutterfly.fft(ROWS, out=ROWS.real.copy()), TypeError, "float32"),
        (lambda: cubutterfly.fft(ROWS, out=ROWS.tolist()), TypeError, "list"),
        (
            lambda: cubutterfly.fft(ROWS, out=np.broadcast_to(ROWS, (2, 16))),
            ValueError,
            "read-only",
        ),
    ],
)
def test_bad_arguments_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


@pytest.mark.without_gpu
@pytest.mark.parametrize("name", ["rfftn", "irfftn"])
@pytest.mark.parametrize(
    ("s", "axes"), [(None, (1, 1)), ((3, 8), (1, 1)), ((7, 2, 3, 5), (1, 0, 1, 1))]
)
def test_a_real_axis_may_be_repeated(random, assert_close, name, s, axes):
    x = random(3, 6, dtype=np.float64 if name == "rfftn" else np.complex128)
    ours = partial(getattr(cubutterfly, name), s=s, axes=axes, norm="ortho")
    assert_close(ours(x), getattr(np.fft, name)(x, s, axes, "ortho"))
    assert torch.autograd.gradcheck(partial(ours, scale=2.0), torch.tensor(x, requires_grad=True))
