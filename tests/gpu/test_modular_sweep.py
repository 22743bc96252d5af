"""Modular pipelines on a real GPU: in each arithmetic, and on each skeleton that serves NTTs."""

import os

import modular_jobs as jobs
import numpy as np
import pytest
from modular_jobs import Arithmetic

import cubutterfly as cb
from opwright.generator.butterfly.residues import prime_below

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

ORDERS = ("natural", "bit_reversed")
# The largest of each arithmetic.
PRIMES = [prime_below(2**bits, 15 * 2**21) for bits in (30, 31, 32, 50, 60, 62, 63, 64)]
FIELDS = [*PRIMES, "goldilocks", "bn254"]
VARIANTS = {
    "tile-32k-r64": 4096,
    "cluster-32k-r64": 2**15,
    "trail-32k-r64": 2**15,
    "trail-128k-r128-lag150-persistent": 2**16,
    "passes-16k-r80": 2**14,
    "bands-32k-r64-run128": 2**16,
    "relay-32k-r64": 2**19,
}
ON_GPU = {"place": lambda x: torch.tensor(x).cuda(), "fetch": lambda y: y.cpu().numpy()}


@pytest.mark.parametrize("place", range(len(FIELDS)))
def test_each_arithmetic(place):
    """Signs, orders and lengths take turns, so that each job meets each of them."""
    for turn, job in enumerate(jobs.JOBS, place):
        n = 60 if turn % 3 == 0 and job is not jobs.switch_key and place < len(PRIMES) else 256
        order, dtype = ORDERS[turn % 2 * (n == 256)], "int64" if turn % 4 < 2 else None
        jobs.check(job, Arithmetic(FIELDS[place], order, dtype), n, 5, **ON_GPU)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("field", "order"), [("babybear", ORDERS[1]), ("goldilocks", ORDERS[0])])
def test_each_skeleton(variant, field, order):
    if variant.startswith(("cluster", "bands")) and torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("this card has no clusters")
    turns = (jobs.square_on_coset,) if variant.startswith(("tile", "trail-32k", "passes")) else ()
    n = VARIANTS[variant]
    for job in (jobs.coset, jobs.quotient, *turns):
        jobs.check(job, Arithmetic(field, order), n, 1 + (n < 2**19), algorithm=variant, **ON_GPU)


@pytest.mark.parametrize(("shape", "axis"), [((3000, 4096), 1), ((2**16, 96), 0), ((2, 2**22), 1)])
@pytest.mark.parametrize("order", ORDERS)
def test_large_batches_agree_with_the_built_in_shift_on_every_call(shape, axis, order):
    """Later calls replay the first, and another shift must not."""
    x = torch.randint(-(2**31), 2**31, shape, dtype=torch.int32, device="cuda").movedim(axis, 1)
    for shift in (31, 31, 31, 31, 5):
        options = {"field": "babybear", "order": order}
        own = jobs.functions()["coset"](x, shift, **options)
        assert torch.equal(own, cb.ntt(x, shift=shift, **options))


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_other_libraries(name):
    library = pytest.importorskip(name, reason=f"{name} is not installed")
    fetch = library.asnumpy if name == "cupy" else np.asarray
    jobs.check(jobs.quotient, Arithmetic("babybear"), 256, place=library.array, fetch=fetch)
