"""Programs written in MIL, which need an ANE."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ane._library import (
    Half,
    Handle,
    buffer_list,
    c_path,
    check,
    converted,
    ffi,
    fields,
    halves,
    lib,
    own,
    text,
)
from ane._shapes import is_flat, mismatch, splits

_PARAMETERS = re.compile(r"func\s+main\s*<\w+>\s*\(([^)]*)\)")
_TENSOR = r"tensor\s*<\s*(?P<type>\w+)\s*,\s*\[(?P<dims>[\d,\s]*)\]\s*>\s*"
_PARAMETER = re.compile(_TENSOR + r"(?P<name>\w+)")
_WEIGHT = re.compile(_TENSOR + r'\(\s*BLOBFILE[^"]*"@model_path/weights/(?P<name>[^"]*)"')


class CompiledMil(Handle):
    """Inputs and outputs bind in the alphabetical order of their MIL names."""

    _parameters: list[re.Match[str]]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Compiles a saved program. A damaged file raises RuntimeError."""
        return cls._of(lib.libane_mil_load(c_path(path)), "mil load")

    def save(self, path: str | os.PathLike[str]) -> None:
        check(lib.libane_mil_save(self._handle, c_path(path)), "mil save")

    def run(self, inputs: Sequence[ArrayLike], output_sizes: Sequence[int]) -> list[Half]:
        """Gives flat float16 arrays of these sizes. For an output of another type, `view` one."""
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
        # The device refuses a wrong number of inputs.
        parameters = chain(self._parameters, repeat(None))
        arrays = [_input(x, next(parameters), f"input {index}") for index, x in enumerate(inputs)]
        buffers = (*buffer_list(arrays), *buffer_list(outputs))
        check(lib.libane_mil_execute_stats(self._handle, *buffers, stats), "mil execute")
        return outputs

    @classmethod
    def _of(cls, made: Any, step: str) -> Self:
        handle = own(made, lib.libane_mil_release, step)
        found = _PARAMETER.finditer("".join(_PARAMETERS.findall(text(lib.libane_mil_text(handle)))))
        return cls._wrap(handle, _parameters=sorted(found, key=lambda each: each["name"]))


def weight_dtypes(mil_text: str) -> dict[str, str]:
    """Of each file that the program reads."""
    found = _WEIGHT.finditer(mil_text)
    return {each["name"]: "int8" if each["type"] == "int8" else "float16" for each in found}


def compile_mil(mil_text: str) -> CompiledMil:
    return compile_mil_with_weights(mil_text, {})


def compile_mil_with_weights(mil_text: str, weights: Mapping[str, ArrayLike]) -> CompiledMil:
    """`weights` maps the name of each file under @model_path/weights/ to its elements."""
    names = [ffi.new("char[]", name.encode()) for name in weights]
    dtypes = weight_dtypes(mil_text)
    arrays = {
        name: converted(values, dtypes.get(name, "float16"), f'weight "{name}"')
        for name, values in weights.items()
    }
    for declared in _WEIGHT.finditer(mil_text):
        if declared["name"] in arrays and declared["type"] in ("fp16", "int8"):
            _check_declared(declared, arrays[declared["name"]])
    handle = lib.libane_mil_compile(mil_text.encode(), names, *buffer_list(list(arrays.values())))
    return CompiledMil._of(handle, "mil compile")


def _input(values: ArrayLike, parameter: re.Match[str] | None, name: str) -> NDArray[Any]:
    if parameter is None:
        return halves(values, name)
    given, dtype = np.asarray(values), np.dtype(parameter["type"].replace("fp", "float"))
    # Upstream takes only float16, so its callers pass the bytes of other types as that.
    is_bytes = given.dtype == np.float16 != dtype
    if is_bytes and given.nbytes == prod(_dims(parameter)) * dtype.itemsize:
        return halves(given, name)
    array = converted(given, dtype, name)
    _check_declared(parameter, array)
    return array


def _dims(tensor: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", tensor["dims"])))


def _check_declared(tensor: re.Match[str], array: NDArray[Any]) -> None:
    """Raw MIL is for probing the device, so a flat buffer may be longer than its tensor, and an
    array may merge the tensor's axes as well as split them."""
    dims = _dims(tensor)
    is_long_enough = is_flat(array.shape) and array.size >= prod(dims)
    if not (is_long_enough or splits(array.shape, dims) or splits(dims, array.shape)):
        raise mismatch(tensor["name"], array.shape, dims)
