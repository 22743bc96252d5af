"""Everything that a call on one layout of array needs, worked out once."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from cubutterfly import _driver, _passes
from cubutterfly._layout import packed_strides
from cubutterfly._library import LibraryPlan, Tuning
from cubutterfly._request import Geometry, Request, Shape, Types, geometry

if TYPE_CHECKING:
    from cubutterfly._arrays.base import Arrays


class Program:
    """A copy of the input if no plan can read it as it is, then a plan for each pass."""

    last_used = 0

    def __init__(
        self,
        request: Request,
        arrays: "Arrays",
        x: Any,
        spectra: Any,
        in_place: bool,
        tuning: Tuning | None = None,
    ) -> None:
        self._request = request = request.checked()
        self._arrays = arrays
        shapes = geometry(request, tuple(x.shape), spectra is not None)
        types = arrays.types(request, x.dtype, spectra is not None)
        self.shape, self.dtype = shapes.output, arrays.dtype(types.output)

        self._location = arrays.device(x)
        self._device = self._location or 0
        on_host = self._location is None
        self._staged = on_host and (arrays.always_staged or not _driver.shares_host_memory())
        self._waits = on_host or not arrays.has_streams

        self._input_copy: tuple[Shape, Any] | None = (shapes.input, arrays.dtype(types.input))
        self._spectra_copy: tuple[Shape, Any] | None = None
        self._in_place = False
        filters = 0 if spectra is None else self._count_filters(spectra, shapes, types)
        has_work = bool(shapes.axes) and 0 not in shapes.output
        passes = self._choose_passes(x, shapes, types, filters, in_place) if has_work else []
        self.plans = [LibraryPlan(each.workload, self._device, tuning) for each in passes]
        self._steps = []
        before = self._input_copy or (arrays.is_packed(x) and (tuple(x.shape), x.dtype))
        for plan, each in zip(self.plans, passes, strict=True):
            after = (each.shape, arrays.dtype(each.dtype))
            self._steps.append((plan, arrays.allocator(*after, is_alike=after == before)))
            before = after

    def _choose_passes(
        self, x: Any, shapes: Geometry, types: Types, filters: int, in_place: bool
    ) -> list[_passes.Pass]:
        def split(shape: Shape, strides: Shape, in_place: bool) -> list[_passes.Pass] | None:
            return _passes.split(self._request, shapes, types, (shape, strides), filters, in_place)

        shape, strides = tuple(x.shape), self._arrays.strides(x)
        is_whole = shape == shapes.input and self._arrays.is_packed(x)
        if (
            x.dtype == self._arrays.dtype(types.input)
            and strides
            and (is_whole or not self._staged)
        ):
            # A convolution's filter could lie in the array that it overwrites.
            in_place = in_place and is_whole and types.input == types.output and not filters
            if passes := split(shape, strides, in_place):
                self._input_copy, self._in_place = None, in_place
                return passes
        passes = split(shapes.input, packed_strides(shapes.input), in_place=False)
        assert passes is not None
        return passes

    def _count_filters(self, spectra: Any, shapes: Geometry, types: Types) -> int:
        """A plan cycles through packed spectra. Others are first broadcast to that form."""
        arrays = self._arrays
        if arrays.device(spectra) != self._location:
            raise ValueError("the signal and the filter are on different devices")
        (axis,) = shapes.axes
        bins = geometry(self._request, shapes.input).output[axis]
        given = tuple(spectra.shape)
        batch = shapes.input[:axis] + shapes.input[axis + 1 :]
        if given[-1:] != (bins,):
            raise ValueError(f"the filter's spectrum has the shape {given}, but needs {bins} bins")
        own = given[:-1]
        aligned = zip(reversed(own), reversed(batch), strict=False)
        if len(own) > len(batch) or any(size not in (1, wanted) for size, wanted in aligned):
            raise ValueError(f"the filter's batch {own} does not broadcast to the signal's {batch}")
        while own[:1] == (1,):
            own = own[1:]
        cycle = batch[len(batch) - len(own) :]
        dtype = arrays.dtype(types.spectrum)
        if cycle != own or spectra.dtype != dtype or not arrays.is_packed(spectra):
            self._spectra_copy = ((1,) * (len(given) - 1 - len(own)) + cycle + (bins,), dtype)
        return math.prod(cycle)

    def run(self, x: Any, spectra: Any, out: Any) -> Any:
        arrays = self._arrays
        if out is not None and not self._can_write(out):
            arrays.assign(out, self.run(x, spectra, None))
            return out
        if not self._steps and 0 in self.shape:
            return arrays.empty(x, self.shape, self.dtype)
        if self._input_copy is not None:
            x = arrays.resized(x, *self._input_copy)
        if self._spectra_copy is not None:
            spectra = arrays.broadcast(spectra, *self._spectra_copy)
        if self._staged and self._steps:
            return self._run_staged(x, spectra, out)

        stream = 0 if self._waits else arrays.stream(self._device)
        source = arrays.address(x)
        filters = 0 if spectra is None else arrays.address(spectra)
        for plan, allocate in self._steps:
            if self._in_place or (out is not None and self._ends_in(out, plan, source, spectra)):
                y = out
            else:
                y = allocate(x)
            target = arrays.address(y)
            if plan.workspace_bytes:
                workspace = arrays.workspace(x, plan.workspace_bytes)
                plan.launch(source, filters, target, arrays.address(workspace), stream)
            else:
                plan.launch(source, filters, target, 0, stream)
            if self._waits:
                _driver.synchronize(self._device)
            x, source = y, target
        if out is None or x is out:
            return x
        arrays.assign(out, x)
        return out

    def runner(self) -> Callable[[Any], Any]:
        """`run` with no filter and no `out`. One launch on the caller's stream skips its tests."""
        if len(self._steps) != 1 or self._input_copy or self._waits or self.workspace_bytes:
            return lambda x: self.run(x, None, None)
        ((plan, allocate),) = self._steps
        return plan.runner(allocate, self._arrays.address, self._arrays.stream, self._device)

    def _can_write(self, out: Any) -> bool:
        """Whether a plan can write `out` itself; an error if nothing can."""
        arrays = self._arrays
        if tuple(out.shape) != self.shape:
            raise ValueError(f"`out` has the shape {tuple(out.shape)}, not {self.shape}")
        if arrays.device(out) != self._location:
            raise ValueError("`out` and the input are on different devices")
        arrays.prepare_output(out, self.dtype)
        return bool(self._steps) and out.dtype == self.dtype and arrays.is_packed(out)

    def _ends_in(self, out: Any, plan: LibraryPlan, source: int, spectra: Any) -> bool:
        """Whether this is the last pass, and reads nothing that lies in `out`."""
        start = self._arrays.address(out)
        end = start + plan.output_bytes
        if spectra is not None and start - spectra.nbytes < self._arrays.address(spectra) < end:
            return False
        return plan is self.plans[-1] and not start - plan.input_bytes < source < end

    def _run_staged(self, x: Any, spectra: Any, out: Any) -> Any:
        arrays = self._arrays
        arrays.check_values(self._request, x)
        if out is None:
            out = arrays.empty(x, self.shape, self.dtype)
        with _driver.on_device(self._device), ExitStack() as allocations:

            def allocate(size: int, contents: Any = None) -> int:
                address = _driver.allocate(size)
                allocations.callback(_driver.free, address)
                if contents is not None:
                    _driver.upload(address, arrays.address(contents), size)
                return address

            source = allocate(self.plans[0].input_bytes, x)
            filters = 0 if spectra is None else allocate(spectra.nbytes, spectra)
            workspace = allocate(size) if (size := self.workspace_bytes) else 0
            for plan in self.plans:
                target = source if self._in_place else allocate(plan.output_bytes)
                plan.launch(source, filters, target, workspace if plan.workspace_bytes else 0, 0)
                source = target
            _driver.download(arrays.address(out), source, self.plans[-1].output_bytes)
        return out

    @property
    def workspace_bytes(self) -> int:
        return max((plan.workspace_bytes for plan in self.plans), default=0)

    @property
    def memory_bytes(self) -> int:
        return sum(plan.memory_bytes for plan in self.plans)
