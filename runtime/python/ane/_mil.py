"""Programs written in MIL, which need an ANE."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ane._library import Half, Handle, buffer_list, check, ffi, fields, halves, lib, own


class CompiledMil(Handle):
    """Inputs and outputs bind in the alphabetical order of their MIL names."""

    def run(self, inputs: Sequence[ArrayLike], output_sizes: Sequence[int]) -> list[Half]:
        """Sizes count elements. Gives flat arrays."""
        return self._run(inputs, output_sizes, ffi.NULL)

    def run_stats(
        self, inputs: Sequence[ArrayLike], output_sizes: Sequence[int]
    ) -> tuple[list[Half], dict[str, Any]]:
        """The outputs, and the fields of `libane_perf_stats_t`."""
        stats = ffi.new("libane_perf_stats_t*")
        outputs = self._run(inputs, output_sizes, stats)
        return outputs, fields(stats)

    @property
    def sram_spill(self) -> bool:
        return lib.libane_mil_sram_spill(self._handle) == 1

    def _run(self, inputs: Sequence[ArrayLike], sizes: Sequence[int], stats: Any) -> list[Half]:
        outputs = [np.empty(size, np.float16) for size in sizes]
        buffers = (*buffer_list([halves(x) for x in inputs]), *buffer_list(outputs))
        check(lib.libane_mil_execute_stats(self._handle, *buffers, stats), "mil execute")
        return outputs


def compile_mil(mil_text: str) -> CompiledMil:
    return compile_mil_with_weights(mil_text, {})


def compile_mil_with_weights(mil_text: str, weights: Mapping[str, ArrayLike]) -> CompiledMil:
    """`weights` maps the name of each file under @model_path/weights/ to its elements."""
    names = [ffi.new("char[]", name.encode()) for name in weights]
    buffers = buffer_list([halves(array) for array in weights.values()])
    handle = lib.libane_mil_compile(mil_text.encode(), names, *buffers)
    return CompiledMil._wrap(own(handle, lib.libane_mil_release, "mil compile"))
