"""Inputs with known answers: dense random rows, or a few spikes where rows are too long."""

import math
from collections.abc import Sequence

import numpy as np

from opwright.harness.butterfly import reference
from opwright.harness.butterfly.case import Case
from opwright.harness.butterfly.cuda import Gpu
from opwright.harness.butterfly.elements import Array
from opwright.harness.butterfly.tolerance import Verdict, judge

_DISTINCT_ELEMENTS = 2**16
_SPIKES, _WINDOWS, _WINDOW = 24, 24, 128


class DenseProbe:
    """Random rows, which repeat after an odd `period` so that a large batch costs no more."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case = case
        cycle = math.lcm(len(case.moduli) or 1, case.spectra or 1)
        cycles = max(3 // cycle, _DISTINCT_ELEMENTS // (case.points * case.inner * cycle)) | 1
        self.period = min(case.batch, cycle * cycles)
        self.spectra = self._rows(rng, case.spectra, case.spectrum_extents, of_signal=False)
        self.values = self._rows(rng, self.period, case.input.shape[1:], of_signal=True)
        groups = [slice(first, None, len(case.moduli) or 1) for first in range(len(case.moduli))]
        filters = self.spectra[np.arange(self.period) % case.spectra] if case.spectra else None
        self.expected = np.empty((self.period, *case.output.shape[1:]), self._result_dtype())
        for rows in groups[: self.period] or [slice(0, None)]:
            spectra = None if filters is None else filters[rows, None]
            prime = case.prime(rows.start)
            self.expected[rows] = reference.dense(case, self.values[rows], prime, spectra)

    def _result_dtype(self) -> np.dtype[np.generic]:
        element = self.case.output.type
        return element.decode(np.zeros(1, element.stored)).dtype

    def _rows(
        self, rng: np.random.Generator, count: int, shape: Sequence[int], of_signal: bool
    ) -> Array:
        element = self.case.input.type if of_signal else self.case.type
        rows = element.random(rng, (count, *shape))
        for first, prime in enumerate(self.case.moduli):
            members = rows[first :: len(self.case.moduli)]
            largest = self.case.data == "largest"
            members[...] = prime - 1 if largest else element.random(rng, members.shape, prime)
        return rows

    def stored_input(self) -> Array:
        """The bits of one period."""
        return self.case.input.type.encode(self.values)

    def judge(self, stored: Array, rows: Array) -> Verdict:
        """`stored` holds the output of these members of the batch."""

        def locate(flat: int) -> str:
            row, *index = np.unravel_index(flat, stored.shape)
            return _position(rows[row], *index)

        actual = self.case.output.type.decode(stored)
        return judge(self.case, actual, self.expected[rows % self.period], locate)


class SparseProbe:
    """Spikes in a few rows of a packed batch, and windows of the output that they must give."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case = case
        source, target = case.input, case.output
        self._window = min(target.row_elements, _WINDOW)
        self._spikes: dict[int, Array] = {}
        self._starts: list[int] = []
        expected = []
        for row in sample_rows(case, rng):
            j = _spike_indices(source.row_elements, rng)
            x = source.type.random(rng, j.shape, case.prime(row))
            self._spikes |= zip(j + row * source.row_elements, x[:, None], strict=True)
            last = target.row_elements - self._window
            starts = np.unique([0, last, *rng.integers(last + 1, size=_WINDOWS)])
            self._starts += (starts + row * target.row_elements).tolist()
            k = (starts[:, None] + np.arange(self._window)).ravel()
            sources = np.unravel_index(j, source.shape[2:])
            targets = np.unravel_index(k, target.shape[2:])
            expected.append(reference.sparse(case, x, sources, targets, case.prime(row)))
        self._expected = np.concatenate(expected)

    def load(self, gpu: Gpu, address: int) -> None:
        element = self.case.input.type
        pattern = element.encode(np.full(1024, reference.background(self.case)))
        gpu.repeat(address, pattern, self.case.input.bytes)
        for index, value in self._spikes.items():
            gpu.upload(address + int(index) * element.bytes, element.encode(value))

    def judge(self, gpu: Gpu, address: int) -> Verdict:
        view = self.case.output

        def locate(flat: int) -> str:
            index = self._starts[flat // self._window] + flat % self._window
            return _position(*np.unravel_index(index, view.shape))

        size = view.type.bytes
        windows = [gpu.download(address + at * size, self._window * size) for at in self._starts]
        return judge(self.case, view.type.decode(np.concatenate(windows)), self._expected, locate)


def sample_rows(case: Case, rng: np.random.Generator) -> list[int]:
    """The first, the last, one by chance, and those where 32-bit offsets would wrap."""
    elements = case.input.row_elements
    wraps = (2**31 // elements, 2**32 // elements, 2**32 // (elements * case.input.type.bytes))
    rows = {0, case.batch - 1, int(rng.integers(case.batch)), *wraps}
    return sorted(row for row in rows if row < case.batch)


def _spike_indices(length: int, rng: np.random.Generator) -> Array:
    """Some have few bits set and some many, or sums over subsets would seldom include one."""
    a, b, c = rng.integers(length, size=(3, _SPIKES // 3))
    return np.unique(np.concatenate([[0, length - 1], a, a & b & c, (a | b | c) % length]))


def _position(row: np.intp, inner: np.intp, *index: np.intp) -> str:
    return f"batch {row}{f'.{inner}' if inner else ''}, index {', '.join(map(str, index))}"
