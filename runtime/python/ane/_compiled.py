"""Running, saving and loading compiled graphs."""

import os
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ane._library import (
    DTYPES,
    Handle,
    ShapeLike,
    buffer_list,
    c_path,
    check,
    converted,
    ffi,
    lib,
    own,
    text,
)
from ane._shapes import ShapeError, check_shape
from opwright.generated.python.ane_abi import Status


class Port(NamedTuple):
    """An input or an output of a graph."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def port_of(info: Any) -> Port:
    return Port(text(info.name), tuple(info.dims)[: info.ndim], DTYPES[info.dtype])


class CompiledGraph(Handle):
    """Any thread may run it."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    _output_shapes: list[tuple[int, ...]]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Compiles a saved graph for the present back end. A damaged file raises RuntimeError."""
        return cls._of(lib.libane_compiled_graph_load(c_path(path)), "load")

    def save(self, path: str | os.PathLike[str]) -> None:
        check(lib.libane_compiled_graph_save(self._handle, c_path(path)), "save")

    @property
    def backend(self) -> str:
        """Where it runs: "ane", "cpu", or "mixed" if the CPU does some of the ANE's work."""
        return text(lib.libane_compiled_graph_backend(self._handle))

    def delta_reload(self) -> None:
        """Loads its programs into the ANE again, without compiling."""
        check(lib.libane_compiled_graph_delta_reload(self._handle), "delta_reload")

    def set_output_shapes(self, shapes: Sequence[ShapeLike]) -> None:
        """One shape for each output, which may split its axes.

        Until then, a graph whose inputs all came from `add_input` gives flat arrays.
        """
        if len(shapes) != len(self.outputs):
            wanted = [port.shape for port in self.outputs]
            raise ShapeError(f"got {len(shapes)} shapes, but the outputs are {wanted}")
        for index, (shape, port) in enumerate(zip(shapes, self.outputs, strict=True)):
            check_shape(f"output {index}", shape, port.shape)
        self._output_shapes = [tuple(shape) for shape in shapes]

    def __call__(self, inputs: ArrayLike | Sequence[ArrayLike]) -> Any:
        """Takes an array, or a list in input order. Gives an array, or a list for several."""
        listed: Sequence[Any] = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(listed) != len(self.inputs):
            raise ShapeError(f"got {len(listed)} inputs, but the graph has {len(self.inputs)}")
        arrays = []
        for index, (values, port) in enumerate(zip(listed, self.inputs, strict=True)):
            name = f'input "{port.name}"' if port.name else f"input {index}"
            arrays.append(converted(values, port.dtype, name))
            if arrays[-1].shape != port.shape:
                check_shape(name, arrays[-1].shape, port.shape)
        shapes = zip(self._output_shapes, self.outputs, strict=True)
        outputs = [np.empty(shape, port.dtype) for shape, port in shapes]
        status = lib.libane_graph_execute(self._handle, *buffer_list(arrays), *buffer_list(outputs))
        # The buffers have been checked, so an invalid argument is an index, a length or a mask.
        check(
            status,
            "graph execute",
            ValueError if status == Status.ERR_INVALID_ARG else RuntimeError,
        )
        return outputs[0] if len(outputs) == 1 else outputs

    @classmethod
    def _of(cls, made: Any, step: str) -> Self:
        handle = own(made, lib.libane_compiled_graph_release, step)

        def infos(count: Any, describe: Any) -> list[Any]:
            described = [ffi.new("libane_tensor_info_t*") for _ in range(count(handle))]
            for index, info in enumerate(described):
                check(describe(handle, index, info), step)
            return described

        inputs = infos(lib.libane_compiled_graph_input_count, lib.libane_compiled_graph_input)
        outputs = infos(lib.libane_compiled_graph_output_count, lib.libane_compiled_graph_output)
        shapes = [port_of(info).shape for info in outputs]
        return cls._wrap(
            handle,
            inputs=tuple(map(port_of, inputs)),
            outputs=tuple(map(port_of, outputs)),
            _output_shapes=[(prod(s),) for s in shapes]
            if all(i.declared for i in inputs)
            else shapes,
        )
