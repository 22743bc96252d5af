"""The functions of the `cubutterfly` package, whose forms follow from each op's properties."""

import keyword
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from opwright.generator.butterfly.laws import SAMPLE_MATRIX, apply_step
from opwright.generator.butterfly.ops import DIRECTIONS, ButterflyOp, Direction
from opwright.generator.butterfly.steps import Pair, StepExpander
from opwright.generator.butterfly.storage import Storage
from opwright.generator.catalog import Catalog
from opwright.generator.part import File, Part
from opwright.generator.problems import Problem
from opwright.generator.templating import render

# What the package and the generated module define by hand.
RESERVED = {
    *("Error", "Plan", "distributed", "hadamard_transform", "plan_cache", "torch_ops"),
    *("hadamard_quantize", "load_spec", "pipelines"),
    *("istft", "mel_spectrogram", "spectrogram", "stft"),
    *("dct", "dctn", "dst", "dstn", "idct", "idctn", "idst", "idstn"),
    *("causal_convolve", "fftconvolve", "irfftn_modes", "rfftn_modes"),
    *(
        "accelerate",
        "fast_hadamard_transform",
        "is_available",
        "next_fast_len",
        "fftfreq",
        "rfftfreq",
        "fftshift",
        "ifftshift",
    ),
    *("lde", "modular_add", "modular_multiply", "modular_subtract", "from_limbs", "to_limbs"),
    *("hfft", "hfft2", "hfftn", "ihfft", "ihfft2", "ihfftn"),
    *("Any", "arguments", "bind", "convolve", "importlib", "overload", "transform"),
    *("bool", "float", "globals", "int", "type"),
}
# The fields of the package's `Request` between the direction and the scale.
_REQUEST_DEFAULTS = {
    "axes": "None",
    "sizes": "None",
    "norm": "None",
    "block": "None",
    "moduli": "None",
    "roots": "None",
    "order": '"natural"',
    "matrices": "None",
    "matrix": "None",
    "field": "None",
    "shifts": "None",
    "modulus_axis": "None",
    "added_bits": "None",
    "elementwise": "None",
    "precision": "None",
    "kept": "None",
}


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str
    default: str | None = None
    field: tuple[str, str] | None = None
    """The field of the `Request` that it fills, and with what."""
    doc: str = ""


@dataclass(frozen=True)
class Function:
    name: str
    role: Literal["forward", "inverse", "convolve"]
    summary: str
    positional: tuple[Parameter, ...]
    """Those after the arrays."""
    keywords: tuple[Parameter, ...]

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.positional + self.keywords

    @property
    def axes(self) -> Parameter:
        """The parameter for which `dim` stands."""
        return next(p for p in self.positional if p.field and p.field[0] == "axes")

    @property
    def fields(self) -> list[str]:
        """The request's arguments. They go by position, which halves the time that it takes."""
        given = dict(parameter.field for parameter in self.parameters if parameter.field)
        return list((_REQUEST_DEFAULTS | given).values())


def _integers(name: str, default: str, field: str, doc: str) -> Parameter:
    annotation = "_Integers | None" if default == "None" or name == "axes" else "_Integers"
    return Parameter(
        name, annotation, default, (field, f'arguments.integers({name}, "{name}")'), doc
    )


_LENGTH = "The signal's length, to which the input is cropped or padded with zeros."
_SIZES = "None if n is None else arguments.length(n)"  # spares the usual call a frame
_N = Parameter("n", "int | None", "None", ("sizes", _SIZES), _LENGTH)
_ONE_AXIS = '(axis if type(axis) is int else arguments.integer(axis, "axis"),)'
_AXIS = Parameter("axis", "int", "-1", ("axes", _ONE_AXIS), "The axis to transform.")
_ANY_N = _integers("n", "None", "sizes", _LENGTH)
_ANY_AXIS = _integers("axis", "-1", "axes", "The axis to transform, or a tuple of them.")
_S = _integers("s", "None", "sizes", "The signal's length on each axis; -1 keeps the input's.")
_NORM = Parameter("norm", "_Norm", "None", ("norm", "norm"), "Where 1/N goes, as in numpy.fft.")
_OUT = Parameter("out", "_Array | None", "None", doc="Takes the result; it may be the input.")
_SCALE = Parameter("scale", "SupportsFloat", "1.0", doc="Multiplies the result, at no cost.")
_DIM = Parameter("dim", "_Integers | None", "None", doc="PyTorch's name for the axis or axes.")
_RUN = 'None if block is None else arguments.integer(block, "block")'
_BLOCK = Parameter("block", "int | None", "None", ("block", _RUN), "Transforms runs this long.")
_MATRICES = Parameter(
    "matrices",
    "ArrayLike",
    field=("matrices", "arguments.matrices(matrices)"),
    doc="One forward 2x2 matrix, or one for each index bit, lowest first.",
)
_COMPLEX_MATRICES = replace(_MATRICES, field=("matrices", "arguments.matrices(matrices, True)"))
_MATRIX = Parameter(
    "matrix",
    "str | ArrayLike | None",
    "None",
    ("matrix", "None if matrix is None else arguments.hadamard_matrix(matrix)"),
    'The matrix of order m: a set\'s name, such as "quarot", or an array of 1 and -1.',
)
_MODULUS = _integers("modulus", "None", "moduli", "A prime, or one for each row.")
_ROOT = Parameter(
    "root",
    "_Integers | ArrayLike | None",
    "None",
    ("roots", 'None if root is None else arguments.elements(root, "root", field)'),
    "The forward root, or one for each modulus.",
)
_FIELD = Parameter(
    "field", "str | None", "None", ("field", "field"), "A field's name, in place of a modulus."
)
_OWN_ORDER = (
    '("natural" if field is None else arguments.field(field).order) if order is None else order'
)
_ORDER = Parameter(
    "order",
    "_Order | None",
    "None",
    ("order", _OWN_ORDER),
    "The order of the spectrum: by default natural, or the field's own.",
)
_SHIFT = Parameter(
    "shift",
    "_Integers | ArrayLike | None",
    "None",
    ("shifts", 'None if shift is None else arguments.elements(shift, "shift", field)'),
    "Moves the transform to a coset: point j of the signal takes shift^j.",
)
_MODULUS_AXIS = Parameter(
    "modulus_axis",
    "int | None",
    "None",
    (
        "modulus_axis",
        'None if modulus_axis is None else arguments.integer(modulus_axis, "modulus_axis")',
    ),
    "Along which a list of moduli runs: by default, the one before the first transformed axis.",
)
_MODULAR = (_FIELD, _MODULUS, _MODULUS_AXIS, _ROOT, _ORDER)
_SPECTRUM = Parameter("spectrum", "bool", "False", doc="Whether `b` is already transformed.")


def functions(op: ButterflyOp) -> Iterator[Function]:
    is_float, is_modular = op.ring in ("real", "complex"), op.ring == "modular"
    given = _COMPLEX_MATRICES if op.ring == "complex" else _MATRICES
    matrices = (given,) if op.coefficient == "matrix" else ()
    norm = (_NORM,) if is_float and op.normalize == "optional" else ()
    common: tuple[Parameter, ...]
    common = (_SCALE,) if is_float else _MODULAR if is_modular else ()
    common += (_MATRIX,) if op.paley_orders else ()
    extra = (_SHIFT,) if is_modular else () if op.is_fourier else (_BLOCK,)
    keywords = (*common, *extra, _DIM)

    forward = op.python_name("forward")
    summaries: dict[Direction, str] = {"forward": op.summary}
    if op.invertible:
        summaries["inverse"] = f"The inverse of `{forward}`."
    for role, summary in summaries.items():
        name = op.python_name(role)
        if not op.is_fourier:
            yield Function(
                name, role, summary, (*matrices, _ANY_N, _ANY_AXIS, *norm, _OUT), keywords
            )
            continue
        yield Function(name, role, summary, (_N, _AXIS, *norm, _OUT), keywords)
        for suffix, default, count in (("2", "(-2, -1)", "two"), ("n", "None", "any number of")):
            axes = _integers("axes", default, "axes", "The axes to transform.")
            over = f"`{name}` over {count} axes."
            yield Function(name + suffix, role, over, (_S, axes, *norm, _OUT), keywords)
    if op.invertible:
        name = (op.python and op.python.convolve) or f"{op.name}_convolve"
        summary = f"`{op.python_name('inverse')}({forward}(a) * {forward}(b))`, fused."
        yield Function(
            name,
            "convolve",
            summary,
            (*matrices, _ANY_N, _ANY_AXIS, _OUT),
            (*common, _SPECTRUM, _DIM),
        )


def public_ops(ops: Sequence[ButterflyOp]) -> list[ButterflyOp]:
    """An op that serves another's integers is reached through that one's functions."""
    serving = {op.integers for op in ops}
    return [op for op in ops if op.python or op.name not in serving]


def adjoint(
    op: ButterflyOp, expand: StepExpander
) -> Literal["inverse", "transposed_matrices"] | None:
    """How the op itself computes its conjugate transpose, which is what a gradient needs."""
    if op.is_fourier:
        return "inverse" if op.normalize != "always" else None
    if op.ring not in ("real", "complex"):
        return None
    forward, inverse = (_step_matrix(expand(op, direction)) for direction in DIRECTIONS)
    if op.coefficient == "matrix":
        steps = [forward, inverse] if op.invertible else [forward]
        plain = all(np.array_equal(step, SAMPLE_MATRIX) for step in steps)
        return "transposed_matrices" if plain else None
    transposes = op.normalize != "always" and np.array_equal(forward.T, inverse)
    return "inverse" if transposes else None


def _step_matrix(step: Pair) -> Any:
    """The matrix of a step, or NaN if there is no step or it is not linear."""
    pairs = np.array([[1.0, 0.0, -7.0, 1e6], [0.0, 1.0, 13.0, -3e6]])
    results = apply_step(step, pairs) if step else np.nan * pairs
    with np.errstate(all="ignore"):
        linear = np.allclose(results[:, :2] @ pairs, results)
    return results[:, :2] if linear else np.full((2, 2), np.nan)


def _slow_axis(op: ButterflyOp, ops: Sequence[ButterflyOp]) -> str:
    """What the kernels do along every axis but the last, whatever the op's reference says."""
    plain = (each for each in ops if op.real_signal and each.is_fourier and not each.real_signal)
    return next(plain, op).name


def _check_names(catalog: Catalog) -> Iterator[Problem]:
    taken = dict.fromkeys(RESERVED, "the package itself")
    for op in public_ops(sorted(catalog.of(ButterflyOp), key=lambda op: op.code)):
        for name in (function.name for function in functions(op)):
            if name in taken or keyword.iskeyword(name) or name.startswith("_"):
                reason = f"the function name `{name}` belongs to {taken.get(name, 'Python')}"
                way_out = 'choose others: python = { forward = "...", inverse = "..." }'
                yield op.problem("python", reason=reason, way_out=way_out)
            taken[name] = f"op.{op.name}"


def _render(catalog: Catalog) -> Iterator[File]:
    ops = sorted(catalog.of(ButterflyOp), key=lambda op: op.code)
    derived = {
        "adjoint": partial(adjoint, expand=StepExpander.of(catalog)),
        "slow_axis": partial(_slow_axis, ops=ops),
    }
    dtypes = {storage.name: storage.dtype for storage in catalog.of(Storage)}
    public = public_ops(ops)
    names = sorted(function.name for op in public for function in functions(op))
    for path in ("python/cubutterfly_functions.py", "python/cubutterfly_functions.pyi"):
        yield path, render(path, ["specs/ops"], ops=public, names=names, functions=functions)
    path = "python/cubutterfly_operators.py"
    yield path, render(path, ["specs/ops"], ops=ops, dtypes=dtypes, **derived)
    path = "cubutterfly_host/steps.h"
    yield path, render(path, ["specs/ops"], ops=[op for op in ops if op.coefficient != "root"])


PART = Part((), _render, _check_names)
