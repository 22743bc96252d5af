from contextlib import contextmanager

import numpy as np
import pytest

from opwright.harness.mil.syntax import DTYPES

HEADER = 'program(1.3)\n[buildInfo = dict<string, string>({{"coremlc-version", "3505.4.1"}})]\n{\n'


class Mil:
    """Writes small programs. Statement i stands on line FIRST_LINE + i."""

    FIRST_LINE = 5
    T = "tensor<fp16, [1, 4, 1, 32]>"

    def program(self, *statements, inputs="T x", outputs="y"):
        """`T` abbreviates a tensor type, and each statement is given its name."""
        body = "".join(f'{statement}[name = string("s")];\n' for statement in statements)
        text = f"func main<ios18>({inputs}) {{\n{body}}} -> ({outputs});\n}}\n"
        for before in ("\n", "(", ", "):
            text = text.replace(f"{before}T ", f"{before}{self.T} ")
        return HEADER + text

    def type_of(self, array):
        [dtype] = [name for name, dtype in DTYPES.items() if dtype.type == array.dtype.type]
        return f"tensor<{dtype}, {list(array.shape)}>"

    def literal(self, value):
        if isinstance(value, tuple):
            return f"({', '.join(map(self.literal, value))})"
        if isinstance(value, str):
            return f'string("{value}")'
        array = np.asarray(value)
        words = [
            v.hex() if isinstance(v, float) else str(v).lower() for v in array.ravel().tolist()
        ]
        return f"{self.type_of(array)}([{', '.join(words)}])"


@pytest.fixture(scope="session")
def write():
    return Mil()


@pytest.fixture(scope="session")
def mil_builder():
    """Opens a function of coremltools' MIL Builder, with fp16 inputs of the given shapes."""
    coremltools = pytest.importorskip("coremltools")
    from coremltools.converters.mil import mil

    @contextmanager
    def function(shapes):
        inputs = {name: mil.Builder.placeholder(s, mil.types.fp16) for name, s in shapes.items()}
        with mil.Function(inputs, opset_version=coremltools.target.iOS18) as opened:
            yield mil.Builder, opened.inputs

    return function
