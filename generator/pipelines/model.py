"""The spec of a pipeline."""

import keyword
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from opwright.generator.model import Identifier, Spec
from opwright.generator.pipelines.program import MAX_ARRAYS, MAX_RANK, MAX_SCALARS
from opwright.generator.problems import Problem, suggest

# What the function of a modular pipeline takes, beside its own arguments.
FIELD_OPTIONS = ("field", "modulus", "root", "order")

Extents = Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_RANK)]


class Pipeline(Spec):
    """A transform with formulas at its ends, which run inside its first and last kernels."""

    section = "op"
    family = "pipeline"

    summary: Annotated[str, Field(min_length=1)]
    """One sentence, for the function's help and the reference docs."""
    inputs: Annotated[dict[Identifier, str], Field(min_length=1, max_length=MAX_ARRAYS)]
    """Each array argument's type and shape, such as `real[..., length]`. `...` stands for batch
    axes, which broadcast, and a new name takes its value from the array."""
    sizes: tuple[Identifier, ...] = ()
    """The integer arguments."""
    scalars: Annotated[tuple[Identifier, ...], Field(max_length=MAX_SCALARS)] = ()
    """The real arguments, whose new values need no new plan. Under a modular transform they are
    residues, and constants of a plan."""
    defaults: dict[Identifier, int | float] = {}
    """The values of sizes and scalars that a caller may leave out."""
    derived: dict[Identifier, str] = {}
    """Further sizes, each a formula of those before it."""
    requires: tuple[str, ...] = ()
    """Conditions on the sizes. A call that breaks one is refused."""
    rows: Annotated[dict[Identifier, str], Field(max_length=MAX_RANK)] = {}
    """Indices with their counts, such as a signal's frames. Each value has its own transform."""
    transform: Identifier
    """A float or modular op's forward or inverse function, such as `rfft`, `fwht` or `intt`."""
    lengths: Extents = ("n",)
    """The length of each transformed axis; for a real FFT, the signal's."""
    reads: Extents | None = None
    """How much of each axis is loaded. The rest is zero, and its butterflies are pruned."""
    keeps: Extents | None = None
    """How much of each axis is stored."""
    load: str
    """The transform's input at position `j`, or `j0`, `j1` and so on for several axes."""
    between: str | None = None
    """What replaces the value `y` of bin `k`, or `k0`, `k1`, before the inverse transform."""
    store: str = "y"
    """Writes the result `y` at position `k`, or `k0`, `k1`, in lines such as `out[t, k] = y`.
    A bare formula fills the one output, in the order of the rows and positions."""
    reduce: str | None = None
    """Lines such as `out[t] = sum(part[t, k] for k in range(n))`. Each fills a whole array from
    those that were written before it."""
    outputs: Annotated[dict[Identifier, str], Field(max_length=MAX_ARRAYS)] = {}
    """Each result's type and shape, such as `complex[..., frames, n // 2 + 1]`."""
    temporaries: Annotated[dict[Identifier, str], Field(max_length=MAX_ARRAYS)] = {}
    """The same for arrays that only `reduce` reads."""
    reference: str
    """The outputs in NumPy, for one entry of the batch. Several make a tuple. A modular one
    also has the prime `p`, the op's root `w` or `w0`, `w1`, `dft(x, w)` and `residue(integers)`."""
    cases: Annotated[tuple[dict[Identifier, int | float], ...], Field(min_length=1)]
    """Values of the sizes and scalars at which it is checked. The first should be small. A
    modular case may give its `modulus`."""
    internal: bool = False
    """Its function is only in `cubutterfly.pipelines`, and not in `cubutterfly` too."""

    @property
    def options(self) -> list[str]:
        """The sizes and scalars in the function's order, where those with defaults come last."""
        return sorted((*self.sizes, *self.scalars), key=self.defaults.__contains__)

    def check(self) -> Iterator[Problem]:
        for key in ("inputs", "sizes", "scalars"):
            for name in getattr(self, key):
                if (
                    keyword.iskeyword(name)
                    or name.startswith("_")
                    or name in ("algorithm", "TEXTS")
                ):
                    reason = f"`{name}` cannot name an argument in Python"
                    yield self.problem(key, reason=reason, way_out="rename it")
        for name, value in self.defaults.items():
            if name not in (known := (*self.sizes, *self.scalars)):
                reason = f"`{name}` is no size or scalar"
                yield self.problem("defaults", reason=reason, way_out=suggest(name, known))
            elif not abs(value) < 2**62 or (name in self.sizes and type(value) is not int):
                way_out = "give a size an integer and a scalar a number, below 2^62"
                yield self.problem(
                    "defaults", reason=f"`{name}` cannot be {value}", way_out=way_out
                )
        for key in ("reads", "keeps"):
            if len(getattr(self, key) or self.lengths) != len(self.lengths):
                way_out = f"give {len(self.lengths)}, one for each of `lengths`"
                yield self.problem(key, reason="has the wrong number of extents", way_out=way_out)
