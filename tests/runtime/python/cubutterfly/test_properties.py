"""Seeded calls of every function, over libraries, types and views, against plain definitions.

Floats are compared with `numpy.fft` or dense matrices, and integers with Python's integers.
Each new call compiles a kernel, so $CUBUTTERFLY_TEST_CALLS says how many go to the GPU.
"""

import contextlib
import itertools
import os
from functools import reduce

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import torch

import cubutterfly
from opwright.generated.python import cubutterfly_functions
from opwright.generator.butterfly.paley import paley_matrix

HAS_GPU = torch.cuda.is_available() and "CUBUTTERFLY_DRIVER_LIBRARY" not in os.environ
FFTS = [
    stem + form
    for stem in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
    for form in ("", "2", "n")
]
FAMILIES = [
    ("fft", "ifft", "fft_convolve"),
    ("rfft", "irfft", "rfft_convolve"),
    ("fwht", "ifwht", "xor_convolve"),
    ("hadamard", "ihadamard", "hadamard_convolve"),
    ("structured_2x2", "inverse_structured_2x2", "structured_2x2_convolve"),
    ("complex_2x2", "inverse_complex_2x2", "complex_2x2_convolve"),
    ("subset_zeta", "subset_mobius", "or_convolve"),
    ("superset_zeta", "superset_mobius", "and_convolve"),
    ("ntt", "intt", "ntt_convolve"),
    ("negacyclic_ntt", "negacyclic_intt", "negacyclic_ntt_convolve"),
]
NAMES = sorted({*FFTS, *itertools.chain(*FAMILIES), "hadamard_transform"})
GPU_CALLS = int(os.environ.get("CUBUTTERFLY_TEST_CALLS", 10 * len(NAMES) if HAS_GPU else 12))
CPU_CALLS = 20 * len(NAMES)
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "bool"]
# Each has 2^7 * 3 in p - 1. They fill 16, 32 and 64 bits with and without the top bit.
PRIMES = [7681, 8380417, 15 * 2**27 + 1, 3 * 2**30 + 1, 2**60 - 2**18 + 1, 2**64 - 2**32 + 1]


def test_every_transform_is_drawn():
    """The functions that are written by hand have tests of their own."""
    assert set(cubutterfly_functions.__all__) <= set(NAMES) <= set(cubutterfly.__all__)


class Draw:
    """One call's arrays and options."""

    def __init__(self, seed, library):
        self.random, self.library, self.options = np.random.default_rng(seed), library, {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def maybe(self, name, *choices):
        """Sets an option half of the time, and gives its value or None."""
        if self.pick(True, False):
            self.options[name] = self.pick(*choices)
        return self.options.get(name)

    def shape(self, count, lengths):
        """A shape, and that many of its axes in any order, which have those lengths."""
        shape = [self.pick(1, 2, 3, 5) for _ in range(count + self.pick(0, 1, 1, 2))]
        axes = [int(axis) for axis in self.random.permutation(len(shape))[:count]]
        for axis in axes:
            shape[axis] = self.pick(*lengths)
        return shape, [axis - self.pick(0, len(shape)) for axis in axes]

    def values(self, shape, dtype):
        if dtype == "bool":
            return self.random.integers(2, size=shape).astype(bool)
        if dtype in INTEGERS:
            limits = np.iinfo(dtype)
            low, high = self.pick((max(limits.min, -2), 2), (limits.min, limits.max))
            return self.random.integers(low, high, shape, dtype, endpoint=True)
        real, imaginary = self.random.standard_normal((2, *shape))
        return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)

    def array(self, shape, dtype):
        """A view in the library, and its values in NumPy."""
        xp, ndim = self.library.module, len(shape)
        kind = self.pick("packed", "packed", "permuted", "sliced", "reversed", "repeated")
        axis, order = self.random.integers(ndim), [int(i) for i in self.random.permutation(ndim)]
        stored, view = list(shape), lambda xp, x: x
        if kind == "permuted":
            stored = [shape[i] for i in order]
            view = lambda xp, x: xp.moveaxis(x, tuple(range(ndim)), tuple(order))  # noqa: E731
        elif kind == "repeated":
            stored[axis] = 1
            view = lambda xp, x: xp.broadcast_to(x, tuple(shape))  # noqa: E731
        elif kind != "packed":
            stored[axis] = 2 * shape[axis] + 1
            step = -2 if kind == "reversed" and self.library.name != "torch" else 2
            part = slice(1, None, 2) if step > 0 else slice(-2, None, -2)
            view = lambda xp, x: x[(*[slice(None)] * axis, part)]  # noqa: E731
        values = self.values(stored, dtype)
        return view(xp, self.library.array(values)), view(np, values)

    def call(self, name, *arrays):
        """In one of the ways that the function can be called, each of which must agree."""
        function, library, options = getattr(cubutterfly, name), self.library, self.options
        ways = ["again"]
        if library.name == "jax":
            ways = ["once", "jit"]
        elif name != "hadamard_transform":
            ways += ["out", "strided out", "again" if "hfft" in name else "plan"]
        way = self.pick(*ways)
        if way == "jit":
            jax = pytest.importorskip("jax")
            return jax.jit(lambda *arrays: function(*arrays, **options))(*arrays)
        if way == "plan":
            plan = cubutterfly.Plan(function, *arrays, **options)
            return [plan(arrays[0]) for _ in range(3)][-1]
        result = function(*arrays, **options)
        if way == "again":
            result = [function(*arrays, **options) for _ in range(2)][-1]
        if library.name != "jax":
            is_torch = library.name == "torch"
            assert result.is_contiguous() if is_torch else result.flags.c_contiguous
        if "out" in way:
            out = library.module.zeros_like(result)
            if way == "strided out":
                out = library.module.stack([out, out], -1)[..., 1]
            assert function(*arrays, out=out, **options) is out
            return out
        return result

    def check_floats(self, result, expected):
        if self.library.name == "torch" and result.dtype == torch.complex32:
            actual, epsilon = result.to(torch.complex64).numpy(force=True), 2**-10
        else:
            actual = self.library.numpy(result)
            epsilon = float(np.finfo(actual.dtype).eps)
        assert actual.shape == expected.shape
        assert np.iscomplexobj(actual) == np.iscomplexobj(expected)
        bound = 16 * epsilon * max(np.linalg.norm(expected.ravel()), self.size)
        assert np.linalg.norm((actual - expected).ravel()) <= bound

    size = 0.0  # of the terms, where they may cancel


def resized(x, axes, lengths):
    for axis, n in zip(axes, lengths, strict=True):
        x = np.moveaxis(x, axis, 0)[:n]
        x = np.concatenate([x, np.zeros((n - len(x), *x.shape[1:]), x.dtype)])
        x = np.moveaxis(x, 0, axis)
    return x


def along(matrix, x, axis):
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


def widened(x):
    return x.astype(complex if x.dtype.kind == "c" else float)


def float_type(draw, takes_complex):
    names = ["float16", "float32", "float32", "float64", "int8", "int32", "bool"]
    return draw.pick(*names, *(["complex64"] * 3 + ["complex128"] if takes_complex else []))


def check_fft(draw, name):
    form = name[-1] if name[-1] in "2n" else ""
    count = {"": 1, "2": 2, "n": draw.pick(1, 2, 3)}[form]
    shape, axes = draw.shape(count, (2, 3, 4, 7, 8, 12, 16) + (67, 100) * (count == 1))
    given, x = draw.array(shape, float_type(draw, not name.startswith(("r", "ih"))))
    sizes = [draw.pick(1, 2, 5, 8, 9, 16) for _ in axes]
    draw.options["axes" if form else "axis"] = axes if form else axes[0]
    draw.maybe("s" if form else "n", sizes if form else sizes[0])
    draw.maybe("norm", "backward", "ortho", "forward")
    peer = getattr(np.fft, name, None) or getattr(scipy.fft, name)
    expected = peer(widened(x), **draw.options) * (draw.maybe("scale", -0.75, 2) or 1)
    if np.abs(expected).max() < 6e4:
        draw.size = np.abs(widened(x)).max() / x.size
        draw.check_floats(draw.call(name, given), expected)


def real_matrix(draw, forward, n):
    if "2x2" in forward:
        stages = [np.array(draw.options["matrices"])] * (n.bit_length() - 1)
        return reduce(np.kron, stages, np.eye(1, dtype=complex if "complex" in forward else float))
    order = 12 if n % 3 == 0 else 1
    return np.kron(paley_matrix(12) if order > 1 else 1, scipy.linalg.hadamard(n // order))


def real_lengths(draw, forward):
    if "2x2" in forward:
        draw.options["matrices"] = [[1, 0.25], [-0.5j if "complex" in forward else -0.5, 1.5]]
    return (1, 2, 8, 16, 32) + (12, 24) * (forward == "hadamard")


def check_real(draw, name, forward):
    lengths = real_lengths(draw, forward)
    shape, axes = draw.shape(draw.pick(1, 1, 2), lengths)
    given, x = draw.array(shape, float_type(draw, takes_complex="complex" in forward))
    draw.options["axis"] = axes
    sizes = draw.maybe("n", [draw.pick(*lengths) for _ in axes]) or [shape[a] for a in axes]
    block = draw.maybe("block", 2) if len(axes) == 1 and sizes[0] > 1 else None
    norm = None if "2x2" in forward else draw.maybe("norm", "ortho", "forward")
    expected = resized(widened(x), axes, sizes)
    for axis, n in zip(axes, sizes, strict=True):
        matrix = real_matrix(draw, forward, block or n)
        matrix = matrix * len(matrix) ** {None: 0.0, "ortho": -0.5, "forward": -1.0}[norm]
        matrix = matrix if name == forward else np.linalg.inv(matrix)
        expected = along(np.kron(np.eye(n // len(matrix)), matrix), expected, axis)
    expected = expected * (draw.maybe("scale", -0.75, 2) or 1)
    draw.check_floats(draw.call(name, given), expected)


def check_hadamard_transform(draw):
    shape = [*draw.shape(1, (1, 3))[0], draw.pick(1, 5, 16, 24)]
    given, x = draw.array(shape, draw.pick("float16", "float32", "float64"))
    width = shape[-1]
    matrix = scipy.linalg.hadamard(1 << (width - 1).bit_length())[:width, :width]
    expected = widened(x) @ matrix * (draw.maybe("scale", 0.125) or 1)
    draw.check_floats(draw.call("hadamard_transform", given), expected)


def convolution_arrays(draw, lengths, dtypes, least_batch=()):
    """Two arrays, and their values with the shapes aligned, cropped or padded to one length."""
    shape, (axis,) = draw.shape(1, lengths)
    axis = axis % len(shape) - len(shape)
    shape = [*shape[:axis], *least_batch, *shape[axis:]]
    taps = [draw.pick(1, size) for size in shape][draw.pick(*range(len(shape) + axis + 1)) :]
    taps[axis] = draw.pick(shape[axis], min(3, shape[axis]))
    (a, x), (b, h) = (
        draw.array(*each)
        for each in zip((shape, draw.pick(taps, [taps[axis]])), dtypes, strict=True)
    )
    draw.options["axis"] = axis
    n = draw.maybe("n", *lengths) or shape[axis]
    h = h.reshape(-1, *[1] * (-1 - axis)) if h.ndim == 1 else h
    h = h.reshape((1,) * (x.ndim - h.ndim) + h.shape)
    return a, b, resized(x, [axis], [n]), resized(h, [axis], [n]), axis, n


def check_float_convolution(draw, name, forward):
    is_fft = "fft" in forward
    lengths = (1, 2, 7, 8, 12, 16, 67) if is_fft else real_lengths(draw, forward)
    floats = ["float16", "float32", "float64", *["complex64"] * (forward == "fft")]
    dtypes = (draw.pick(*floats, "int8", "bool"), draw.pick(*floats))
    a, b, x, h, axis, n = convolution_arrays(draw, lengths, dtypes)
    matrix = np.fft.fft(np.eye(n)) if is_fft else real_matrix(draw, forward, n)
    spectra = [along(matrix, widened(each), axis) for each in (x, h)]
    expected = along(np.linalg.inv(matrix), spectra[0] * spectra[1], axis)
    expected = expected * (draw.maybe("scale", -0.75, 2) or 1)
    draw.size = np.linalg.norm(widened(x).ravel()) * np.abs(widened(h)).max()
    if "2x2" in forward:
        draw.size *= np.linalg.cond(matrix) * np.linalg.norm(matrix, 2)
    if np.abs(expected).max() < 6e4:
        draw.check_floats(draw.call(name, a, b), expected.real if forward == "rfft" else expected)


def exact(x):
    return x.astype(np.uint8 if x.dtype == bool else x.dtype).astype(object)


def zeta_matrix(forward, n, inverse):
    k, j = np.indices((n, n))
    signs = np.where(np.bitwise_count(j ^ k) % 2, -1, 1) if inverse else 1
    return (signs * (j & k == (j if forward == "subset_zeta" else k))).astype(object)


def check_wrapped(draw, result, expected, *inputs):
    actual = draw.library.numpy(result)
    assert actual.itemsize >= max(4, *(x.itemsize for x in inputs))
    assert (actual.dtype.kind == "i") == any(x.dtype.kind == "i" for x in inputs)
    assert actual.shape == expected.shape
    assert not ((exact(actual) - expected) % 256**actual.itemsize).any()


def check_zeta(draw, name, forward, role):
    lengths = (1, 2, 8, 16)
    if role == 2:
        dtypes = (draw.pick(*INTEGERS), draw.pick(*INTEGERS))
        a, b, x, h, axis, n = convolution_arrays(draw, lengths, dtypes)
        spectra = [along(zeta_matrix(forward, n, False), exact(each), axis) for each in (x, h)]
        expected = along(zeta_matrix(forward, n, True), spectra[0] * spectra[1], axis)
        return check_wrapped(draw, draw.call(name, a, b), expected, x, h)
    shape, axes = draw.shape(draw.pick(1, 1, 2, 3), lengths)
    given, x = draw.array(shape, draw.pick(*INTEGERS))
    draw.options["axis"] = axes
    sizes = draw.maybe("n", [draw.pick(*lengths) for _ in axes]) or [shape[a] for a in axes]
    expected = resized(exact(x), axes, sizes)
    for axis, n in zip(axes, sizes, strict=True):
        expected = along(zeta_matrix(forward, n, role == 1), expected, axis)
    return check_wrapped(draw, draw.call(name, given), expected, x)


def check_exact_xor_convolution(draw):
    dtypes = (draw.pick(*INTEGERS[:5], "int64"), draw.pick(*INTEGERS[:5], "bool"))
    a, b, x, h, axis, n = convolution_arrays(draw, (1, 2, 8, 32), dtypes)
    matrix = scipy.linalg.hadamard(n).astype(object)
    spectra = [along(matrix, exact(each), axis) for each in (x, h)]
    expected = along(matrix, spectra[0] * spectra[1], axis) // n
    actual = draw.library.numpy(draw.call("xor_convolve", a, b))
    assert actual.dtype == np.int64
    assert ((exact(actual) == expected) | (np.abs(expected) >= 2**63)).all()


def residues(x, prime):
    """A negative word stands for its unsigned value only in int64, if the prime needs every bit."""
    values = exact(x)
    unsigned, fills = values % 2**64, x.dtype == np.int64 and prime.bit_length() == 64
    return np.where(fills & (unsigned < prime), unsigned, values) % prime


def ntt_matrix(draw, negacyclic, n, prime, inverse):
    order = n << negacyclic
    doubled = 2 if n & (n - 1) else 1  # the default root of such a length is a square
    candidates = (pow(c, (prime - 1) // (order * doubled), prime) for c in itertools.count(2))
    factors = [q for q in (2, 3) if order * doubled % q == 0]
    root = next(
        pow(w, doubled, prime)
        for w in candidates
        if all(pow(w, order * doubled // q, prime) != 1 for q in factors)
    )
    bins = range(n)
    if draw.options.get("order") == "bit_reversed":
        bins = [int(f"{k:0{n.bit_length() - 1}b}"[::-1], 2) for k in bins]
    sign, share = (-1, pow(n, -1, prime)) if inverse else (1, 1)
    exponents = [[j * (2 * k + 1 if negacyclic else k) for j in range(n)] for k in bins]
    matrix = np.array(
        [[share * pow(root, sign * e, prime) for e in row] for row in exponents], object
    )
    return matrix.T if inverse else matrix


def check_ntt(draw, name, forward, role):
    negacyclic = forward == "negacyclic_ntt"
    primes = [draw.pick(*PRIMES) for _ in range(draw.pick(1, 1, 2))]
    draw.options["modulus"] = primes if len(primes) > 1 else primes[0]
    is_reversed = role != 2 and draw.maybe("order", "bit_reversed")
    lengths = (1, 2, 8, 16) + (3, 12) * (not negacyclic and not is_reversed)
    rows = [len(primes)] * (len(primes) > 1)
    if role == 2:
        dtypes = (draw.pick(*INTEGERS), draw.pick(*INTEGERS))
        *given, x, h, axis, n = convolution_arrays(draw, lengths, dtypes, rows)
        axes, sizes, inputs = [axis + x.ndim], [n], [x, np.broadcast_to(h, x.shape)]
    else:
        shape, axes = draw.shape(draw.pick(1, 1, 2), lengths)
        first = min(axis % len(shape) for axis in axes)
        axes = [axis % len(shape) + len(rows) for axis in axes]
        shape = [*shape[:first], *rows, *shape[first:]]
        *given, x = draw.array(shape, draw.pick(*INTEGERS))
        draw.options["axis"] = axes
        sizes = draw.maybe("n", [draw.pick(*lengths) for _ in axes]) or [shape[a] for a in axes]
        inputs = [resized(x, axes, sizes)]

    def transform(x, prime, inverse):
        for axis, n in zip(axes, sizes, strict=True):
            x = along(ntt_matrix(draw, negacyclic, n, prime, inverse), x, axis) % prime
        return x

    actual = draw.library.numpy(draw.call(name, *given))
    assert (actual.dtype.kind == "i") == (x.dtype.kind == "i")
    assert actual.shape == inputs[0].shape
    for row, prime in enumerate(primes):
        own = (*[slice(None)] * (min(axes) - 1), slice(row, row + 1)) if rows else ...
        parts = [transform(residues(each[own], prime), prime, role == 1) for each in inputs]
        expected = transform(parts[0] * parts[1], prime, True) if role == 2 else parts[0]
        assert (exact(actual[own]) % 2**64 == expected).all()


def check(seed, name, library):
    draw = Draw(seed, library)
    forward, role = next(((f[0], f.index(name)) for f in FAMILIES if name in f), (None, 0))
    widths = contextlib.nullcontext()
    if library.name == "jax":
        widths = pytest.importorskip("jax").enable_x64(True)
    try:
        with widths:
            if name in FFTS:
                check_fft(draw, name)
            elif forward is None:
                check_hadamard_transform(draw)
            elif "ntt" in forward:
                check_ntt(draw, name, forward, role)
            elif "zeta" in forward:
                check_zeta(draw, name, forward, role)
            elif name == "xor_convolve" and draw.pick(True, False):
                check_exact_xor_convolution(draw)
            elif role == 2:
                check_float_convolution(draw, name, forward)
            else:
                check_real(draw, name, forward)
    except Exception as error:
        error.add_note(f"seed {seed}: {name} on {library.name} with {draw.options}")
        raise


def name_of(seed):
    return NAMES[seed * 13 % len(NAMES)]  # a few seeds then reach several families


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("seed", range(GPU_CALLS), ids=lambda seed: f"{seed}-{name_of(seed)}")
def test_kernels_give_the_defined_result(library_named, seed):
    libraries = ["torch", "numpy", "torch", "jax", *["cupy"] * 3 * HAS_GPU]
    chosen = libraries[np.random.default_rng([seed, 1]).integers(len(libraries))]
    check(seed, name_of(seed), library_named(chosen))


@pytest.mark.without_gpu
@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("name", NAMES)
def test_the_cpu_gives_the_defined_result(library_named, name):
    for turn, seed in enumerate(range(NAMES.index(name), CPU_CALLS, len(NAMES))):
        check(seed, name, library_named("jax" if turn == 0 else ("numpy", "torch")[turn % 2]))
