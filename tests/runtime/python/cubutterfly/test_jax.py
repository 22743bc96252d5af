"""JAX's transformations give what they give for `jax.numpy.fft`, or for a dense matrix."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg

import cubutterfly

jax = pytest.importorskip("jax", reason="JAX is not installed")
jnp = jax.numpy
MATRIX = np.array([[1, 0.25], [-0.5, 2]])


def spectral(fft, x):
    return fft.irfft(fft.ifft(x * (1 + 2j), 8)[..., :3] * fft.rfft(x), norm="ortho")


def ours(x):
    mixed = cubutterfly.structured_2x2(cubutterfly.hadamard_transform(x, x.sum()), MATRIX)
    return spectral(cubutterfly, x) + cubutterfly.rfft_convolve(mixed, jnp.sin(x))


def theirs(x):
    mixed = x @ scipy.linalg.hadamard(4) * x.sum() @ np.kron(MATRIX, MATRIX).T
    return spectral(jnp.fft, x) + jnp.fft.irfft(jnp.fft.rfft(mixed) * jnp.fft.rfft(jnp.sin(x)))


def total(f):
    return lambda x: jnp.square(f(x)).sum()


MODES = {
    "jit": lambda f, x: jax.jit(f)(x),
    "grad": lambda f, x: jax.grad(total(f))(x),
    "jvp": lambda f, x: jax.jit(lambda x: jax.jvp(f, (x,), (jnp.cos(x),)))(x),
    "vmap": lambda f, x: jax.jit(jax.vmap(f, 1))(jnp.stack([x, -x, 2 * x], 1)),
    "hessian": lambda f, x: jax.jit(jax.hessian(total(f)))(x),
    "jacrev twice": lambda f, x: jax.jit(jax.jacrev(jax.jacrev(f)))(x),
    "scan": lambda f, x: jax.lax.map(jax.checkpoint(f), jnp.stack([x, -x])),
}


@pytest.fixture
def array(library_named):
    with jax.enable_x64(True):
        yield library_named("jax").array


def compare(mode, array):
    x = array(np.array([0.3, -1.2, 2.0, 0.7]))
    np.testing.assert_allclose(MODES[mode](ours, x), MODES[mode](theirs, x), 1e-11, 1e-11)


@pytest.mark.without_gpu
@pytest.mark.parametrize("mode", MODES)
def test_transformations_on_the_cpu(mode, array):
    compare(mode, array)


def test_transformations_on_the_kernels(array, device):
    for mode in MODES if device == "cuda" else ["jit"]:
        compare(mode, array)


@pytest.mark.without_gpu
def test_a_complex_cotangent_follows_jaxs_convention(array, random):
    x, taps, cotangent = (array(random(n, dtype=complex)) for n in (4, 4, 4))

    def peer(a, b):
        return jnp.fft.ifft(jnp.fft.fft(a) * jnp.fft.fft(b))

    results = (jax.vjp(f, x, taps)[1](cotangent) for f in (cubutterfly.fft_convolve, peer))
    np.testing.assert_allclose(*results, atol=1e-12)


@pytest.mark.without_gpu
def test_types_follow_jaxs_32_bits(library_named):
    words = library_named("jax").array(np.int32([46340, 0, 0, 1]))
    exact = jax.jit(cubutterfly.xor_convolve)(words, words)
    assert (exact.dtype, exact.tolist()) == (np.int32, [46340**2 + 1, 0, 0, 2 * 46340])
    with pytest.raises(TypeError, match="jax_enable_x64"):
        cubutterfly.ntt(words)


@pytest.mark.without_gpu
def test_bad_arguments_are_refused_while_tracing(array):
    words = array(np.arange(4))
    with pytest.raises(ValueError, match="15 is not an odd prime"):
        jax.jit(lambda x: cubutterfly.ntt(x, modulus=15)).trace(words)
    with pytest.raises(TypeError, match="immutable"):
        cubutterfly.ntt(words, out=words)


@pytest.mark.without_gpu
def test_a_failure_in_the_handler_reaches_the_caller(array, monkeypatch):
    monkeypatch.setattr("cubutterfly._cpu.running.bind", lambda *_: {}["no such luck"])
    with pytest.raises(jax.errors.JaxRuntimeError, match="no such luck"):
        cubutterfly.fft(array(np.ones(4))).block_until_ready()


@pytest.mark.without_gpu
def test_a_plan_and_more_axes_than_it_has_work_under_jit(array, random):
    x = random(*(2,) * 9, dtype=complex)
    plan = cubutterfly.Plan(cubutterfly.fftn, array(x))
    for call in (plan, jax.jit(plan)):
        np.testing.assert_allclose(call(array(x)), np.fft.fftn(x), atol=1e-12)


QUEUEING = """
import atexit, jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 3)
finished = []
atexit.register(lambda: print(len(finished)))  # runs after the package's own

import cubutterfly, cubutterfly._cpu.running as running, time
cubutterfly._availability.may_be_available = lambda: False
bind = running.bind
running.bind = lambda *given: (time.sleep(0.5), finished.append(1), bind(*given))[-1]
cpus = jax.devices("cpu")
pair = NamedSharding(Mesh(cpus[1:], "pair"), PartitionSpec())
slow = jax.jit(lambda x: cubutterfly.fwht(x @ x))
ones = np.ones((256, 256), np.float32)
"""


@pytest.mark.without_gpu
@pytest.mark.parametrize(
    ("last_line", "launches"),
    [
        ("kept = slow(jax.device_put(ones, cpus[0]))", 1),
        ("slow(jax.device_put(ones, cpus[1]))", 1),
        ("slow(jax.device_put(ones, pair))", 2),
    ],
    ids=["kept", "dropped", "dropped on two devices"],
)
def test_a_program_may_end_with_transforms_still_queued(last_line, launches):
    command = [sys.executable, "-c", QUEUEING + last_line]
    assert subprocess.check_output(command, text=True, timeout=100) == f"{launches}\n"


def test_a_pipelines_transpose_can_be_transposed(library_named, random):
    x, window = map(library_named("jax").array, (random(n, dtype=np.float32) for n in (20, 8)))

    def frames(x):
        return cubutterfly.pipelines.short_time_rfft(x, window, 4)

    (twice,) = jax.linear_transpose(jax.linear_transpose(frames, x), frames(x))((x,))
    np.testing.assert_allclose(twice, frames(x), atol=1e-5)


def test_a_pipeline_is_one_call_and_so_is_its_gradient(library_named, random):
    x, window = random(3, 64, dtype=np.float32), random(2, 16, dtype=np.float32)
    weights = random(3, 13, 9)

    def ours(x, window):
        return cubutterfly.pipelines.short_time_rfft(x, window, 4)

    def theirs(x, window):
        return jnp.fft.rfft(x[..., 4 * np.arange(13)[:, None] + np.arange(16)] * window)

    def uses(function, x, window):
        def loss(x, window):
            return (function(x, window) * weights).real.sum()

        return (
            jax.jit(function)(x, window[0]),
            jax.vmap(function, (1, None))(x.T, window[0]),
            jax.vmap(function, (None, 0))(x, window),
            *jax.jit(jax.grad(loss, (0, 1)))(x, window[0]),
            jax.jvp(function, (x, window[0]), (2 * x, window[1]))[1],
        )

    x, window = map(library_named("jax").array, (x, window))
    for got, want in zip(uses(ours, x, window), uses(theirs, x, window), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4)
    pull = jax.vjp(lambda x: ours(x, window[0]), x)[1]
    for text in (jax.make_jaxpr(ours)(x, window[0]), jax.make_jaxpr(pull)(weights)):
        assert str(text).count("cubutterfly_pipeline") == 1
        assert "gather" not in str(text)
