"""Runs the pipelines of modular_pipelines.toml in any field, against Python's integers."""

import random
from functools import cache
from pathlib import Path

import numpy as np

from cubutterfly._load_spec import function_of
from opwright.generated.python.cubutterfly_fields import FIELDS
from opwright.generator.butterfly.residues import Residues, Root, dft, least_root, words_of
from opwright.generator.pipelines import files

SPECS = Path(__file__).with_name("modular_pipelines.toml")


@cache
def functions():
    return {spec.name: function_of(spec, program.text) for spec, program in files.load(SPECS)}


class Arithmetic:
    """`field` is a name or a bare prime. Inputs mix p - 1, 0, 1 and any words of their type."""

    def __init__(self, field, order="natural", dtype=None, seed=0):
        self.name, self.order = field if isinstance(field, str) else None, order
        self.p = FIELDS[field].prime if self.name else field
        self.limbs = -(-self.p.bit_length() // 64)
        self.dtype = np.dtype(dtype or ("uint32" if self.p < 2**32 else "uint64"))
        self.random = random.Random(seed)
        self.options = {"field" if self.name else "modulus": field, "order": order}

    def draw(self, *shape):
        info, choose = np.iinfo(self.dtype), self.random.choice
        span = (0, 2 ** (64 * self.limbs)) if self.limbs > 1 else (info.min, info.max + 1)
        largest = min(self.p, span[1]) - 1
        numbers = [
            choose((largest, largest, choose((0, 1)), self.random.randrange(*span)))
            for _ in range(np.prod(shape, dtype=int))
        ]
        if self.limbs == 1 and self.p > 2**63:  # where an int64 stands for its bits, if it can
            numbers = [n + 2**64 if n < 0 and n + 2**64 < self.p else n for n in numbers]
        return np.array(numbers, object).reshape(shape)

    def array(self, integers):
        if integers.dtype != object:
            return integers
        parts = [np.array(integers >> 64 * i & 2**64 - 1, np.uint64) for i in range(self.limbs)]
        return (np.stack(parts, -1) if self.limbs > 1 else parts[0]).astype(self.dtype)

    def integers(self, array):
        words = array.astype(np.uint64).astype(object)
        if self.limbs == 1:
            return words
        return sum(words[..., i] << 64 * i for i in range(self.limbs))

    def power(self, base, exponents):
        def one(base, exponent):
            return base % self.p and pow(base, exponent, self.p) if exponent else 1

        return np.frompyfunc(one, 2, 1)(np.array(base, object), exponents)

    def root(self, order):
        if self.name:
            return pow(FIELDS[self.name].root_base, (self.p - 1) // order, self.p)
        return least_root(order, self.p).value

    def ntt(self, x, sign=1, root=None):
        """Along the last axis. The inverse has the sign -1."""
        n = x.shape[-1]
        if root is None:
            root = self.root(n) if self.name or n.bit_count() == 1 else self.root(2 * n) ** 2
        places = np.arange(n)
        if self.order == "bit_reversed":
            places = places.reshape((2,) * (n.bit_length() - 1)).T.ravel()
        given = Residues(words_of((x if sign == 1 else x[..., places]) % self.p, self.p), self.p)
        y = dft(given, Root(pow(root, sign, self.p), n, self.p)).values.astype(object)
        return y[..., places] if sign == 1 else y * pow(n, -1, self.p)


# Each gives the arguments, and the outputs before they are reduced.
def coset(f, batch, n, s):
    x = f.draw(batch, n)
    return (x, s), f.ntt(x * f.power(s, np.arange(n)))


def quotient(f, batch, n, s):
    (a, b, c), z, i = f.draw(3, batch, n), f.draw(4), np.arange(n)
    return (a, b, c, z, s), f.ntt((a * b - c) * z[i % 4], -1) * f.power(s, -i)


def switch_key(f, batch, n, _):
    (x, acc), key, w = f.draw(2, batch, n), f.draw(n), f.root(2 * n)
    return (x, key, acc), f.ntt(x * f.power(w, np.arange(n)), root=w * w) * key + acc


def square_on_coset(f, batch, n, s):
    x, h, i = f.draw(batch, n), f.draw(n), np.arange(n)
    y = f.ntt(x * f.power(s, i))
    return (x, h, s), f.ntt(y * (y + h), -1) * f.power(s, -i)


def powers(f, batch, n, s):
    x, u, i, k = f.draw(batch, n // 2), f.draw(), np.arange(n // 2), np.arange(n)
    t = (i * 37 % 256 - 128).astype(np.int8)
    base = -f.power(x, 11) + t.astype(object) * f.power(s, i % 5 - 2) + f.power(2, t) + 2**65
    signal = np.where(x % f.p != 1, base, i) * f.power(3 * s, 2 * i + 1)
    y = f.ntt(np.concatenate([signal, 0 * signal], -1))
    return (x, t, u, s), (y * f.power(s, k) + f.power(u, k % 3 - 1))[..., ::-1]


def plane(f, batch, n, s):
    def both(x, sign):
        return f.ntt(f.ntt(x, sign).swapaxes(-1, -2), sign).swapaxes(-1, -2)

    m = 4 if n.bit_count() == 1 else 6
    x, h, i = f.draw(batch, m, n), f.draw(m, n), np.arange(m)[:, None]
    y = both(x * f.power(s, i + 2 * np.arange(n)), 1)
    return (x, h, s), both(y * h + i, -1) * f.power(s, -i)


def inner_products(f, batch, n, _):
    x, keys = f.draw(batch, 3, n), f.draw(3, n)
    y = f.ntt(x)
    return (x, keys), y, (y * keys).sum(1)


JOBS = (coset, quotient, switch_key, square_on_coset, powers, plane, inner_products)


def check(job, f, n, batch=3, place=lambda x: x, fetch=np.asarray, **options):
    """`place` carries an array to its library, and `fetch` brings one back."""
    arguments, *expected = job(f, batch, n, f.random.randrange(2, f.p) - f.p)
    given = [place(f.array(x)) if isinstance(x, np.ndarray) else x for x in arguments]
    results = functions()[job.__name__](*given, **f.options, **options)
    for y, wanted in zip(results if len(expected) > 1 else [results], expected, strict=True):
        np.testing.assert_array_equal(f.integers(fetch(y)), wanted % f.p)
