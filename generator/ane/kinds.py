"""What each kind of op fixes, and what it leaves to the spec."""

import keyword
import math
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from opwright.generator.ane.model import AneOp, Kind, Requirement, Weight
from opwright.generator.formula.primitives import CONSTANTS
from opwright.generator.problems import Problem, suggest

Layout = tuple[tuple[str, str], ...]

_ALWAYS = frozenset({"code", "summary", "kind"})
_COMPUTED = frozenset({"inputs", "weights", "requires", "single", "reference", "cases", "torch"})
_FORMULA_WEIGHTS = frozenset(
    {("scalar", "fp16"), ("scalar", "fp32"), ("scalar", "int32")}
    | {("[C]", "fp16"), ("[C]", "fp32"), ("[C,S]", "fp16")}
)
# An op becomes a method of `ane.Graph` and, in capitals, a constant of `ane`.
_TAKEN_OP_NAMES = frozenset(
    {"add_input", "add_op", "add_pwl_activation", "compile", "mark_output", "plan", "set_fusion"}
    | {"input", "constant", "dtype", "set_name", "add_conv2d", "add_dynamic_matmul", "add_sdpa"}
    | {"add_sdpa_gqa", "add_matmul_w8a16", "add_matmul_w8a8"}
    | {"shape", "int", "float", "log_silent", "log_error", "log_warn", "log_info", "log_debug"}
)


@dataclass(frozen=True)
class Traits:
    needs: frozenset[str]
    """The keys that a spec must give."""
    allows: frozenset[str] = _COMPUTED
    output: tuple[str, str] = ("C", "S")
    inputs: int | None = None
    weights: frozenset[tuple[str, str]] = frozenset()
    """The shapes and types that weights may have, where the kind fixes no layout."""
    layouts: tuple[Layout, ...] = ()
    requires: tuple[tuple[str, str], ...] = ()
    """Tests and ways out that the kind's kernels rely on. {0} is the first weight's name."""
    graph: Callable[[AneOp, str], str] | None = None
    """The op's graph, given the name of the op that has the fused attention kernel."""

    @property
    def keys(self) -> frozenset[str]:
        return _ALWAYS | self.needs | self.allows


def _with_formula(output: tuple[str, str]) -> Traits:
    allows = _COMPUTED | {"lowering", "weight_as_input"}
    return Traits(frozenset({"formula", "reference"}), allows, output, weights=_FORMULA_WEIGHTS)


def _contraction(op: AneOp, _: str) -> str:
    matrix, *bias = (weight.name for weight in op.weights)
    addend = f"reshaped({bias[0]}, [N, 1])" if bias else "None"
    columns = f"reshaped({op.inputs[0]}, [C, S])"
    return f"reshaped(product({matrix}, {columns}, True, False, {addend}), [1, N, 1, S])"


def _attention(op: AneOp, core: str) -> str:
    heads, causal = (weight.name for weight in op.weights)
    q, k, v = (
        f"permuted(reshaped({name}, [1, {heads}, C // {heads}, -1]), [0, 1, 3, 2])"
        for name in op.inputs
    )
    mixed = f"{core}({q}, {k}, {v}, 1 / root(C // {heads}), None, {causal})"
    return f"reshaped(permuted({mixed}, [0, 1, 3, 2]), [1, C, 1, S])"


def _piecewise(op: AneOp, _: str) -> str:
    return f"interpolated({op.inputs[0]}, {', '.join(weight.name for weight in op.weights)})"


def _layout(op: AneOp, _: str) -> str:
    view, keep = (", ".join(" ".join(e.split()) for e in x) for x in (op.view, op.keep or op.view))
    rank = len(op.view)
    kept = f"cut(reshaped({op.inputs[0]}, [{view}]), {[0] * rank}, [{keep}], {[1] * rank})"
    return f"reshaped(permuted({kept}, {list(op.order or range(rank))}), [1, N, 1, T])"


def _concatenation(op: AneOp, _: str) -> str:
    return f"reshaped(joined([{', '.join(op.inputs)}], 1), [1, N, 1, S])"


# What the fused attention kernel takes: its optional inputs, and its weights.
_FUSED_SIGNATURE = ([False, False, False, True], [("scalar", "fp32"), ("scalar", "int32")])
_FOR_HARNESS = frozenset({"constants", "roundings", "samples"})
_SAMPLED = frozenset({"reference", "cases"})
_MATRIX = ("[C,N]", "fp16")
KINDS: Mapping[Kind, Traits] = {
    "elementwise": _with_formula(("C", "S")),
    "normalisation": _with_formula(("C", "S")),
    "reduction": _with_formula(("1", "S")),
    "composite": Traits(
        _SAMPLED | {"graph"},
        _COMPUTED - {"single"} | {"optional", "types", "variadic", "fused"} | _FOR_HARNESS,
        graph=lambda op, _: op.graph or "",
    ),
    "contraction": Traits(
        _SAMPLED,
        output=("N", "S"),
        inputs=1,
        layouts=((_MATRIX,), (_MATRIX, ("[N]", "fp16"))),
        graph=_contraction,
    ),
    "attention": Traits(
        _SAMPLED,
        inputs=3,
        layouts=((("scalar", "int32"),) * 2,),
        requires=(
            ("{0} > 0 and C % {0} == 0", "choose a number of heads that divides the channels"),
            ("{1} == 0 or {1} == 1", "pass 0 or 1"),
            ("C1 == C and C2 == C", "give queries, keys and values the same channels"),
            ("S1 == S2", "give one value for each key"),
            ("{1} == 0 or S1 >= S", "give each query a key of its own, or drop the mask"),
        ),
        graph=_attention,
    ),
    "piecewise": Traits(
        _SAMPLED,
        inputs=1,
        layouts=((("scalar", "fp32"), ("scalar", "fp32"), ("[n]", "fp32")),),
        requires=(
            ("n >= 2 and n <= 1048576", "pass a number of samples in that range"),
            ("{1} > {0} and {1} - {0} < 1e39", "pass a finite range, with its lower end first"),
        ),
        graph=_piecewise,
    ),
    "layout": Traits(
        _SAMPLED | {"view", "output"},
        _COMPUTED | {"keep", "order"},
        inputs=1,
        weights=frozenset({("scalar", "int32")}),
        graph=_layout,
    ),
    "concatenation": Traits(
        _SAMPLED,
        output=("C + C1", "S"),
        inputs=2,
        requires=(("S1 == S", "give both inputs the same number of columns"),),
        graph=_concatenation,
    ),
    "alias": Traits(frozenset({"of"}), frozenset()),
    "reserved": Traits(frozenset(), frozenset()),
}


def output_of(op: AneOp) -> tuple[str, str]:
    return op.output or KINDS[op.kind].output


def size_names(op: AneOp) -> list[str]:
    """The numbers that shape rules, references and cases may name."""
    if op.kind == "composite":
        return [*scalar_names(op), *["output_shape"] * op.needs_shape]
    inputs = [f"{axis}{index or ''}" for index in range(len(op.inputs)) for axis in "CS"]
    count = ["n"] if any(weight.shape == "[n]" for weight in op.weights) else []
    return [*inputs, "N", "T", *count, *scalar_names(op)]


def scalar_names(op: AneOp) -> list[str]:
    return [weight.name for weight in op.weights if weight.shape == "scalar"]


def requirements(op: AneOp) -> list[Requirement]:
    names = [weight.name for weight in op.weights]
    fixed = KINDS[op.kind].requires
    return [*(Requirement(holds=t.format(*names), way_out=way) for t, way in fixed), *op.requires]


def misfits(op: AneOp) -> Iterator[Problem]:
    """Where a spec does not fit its kind."""
    traits, given = KINDS[op.kind], op.model_fields_set
    for key in traits.needs - {key for key in given if getattr(op, key)}:
        yield op.problem(key, reason=f"{op.kind} ops need this key", way_out=f"add `{key} = ...`")
    for key in given - traits.keys:
        yield op.problem(key, reason=f"{op.kind} ops have no such key", way_out="remove it")
    if traits.inputs not in (None, len(op.inputs)):
        way_out = f"{op.kind} ops take {traits.inputs}"
        yield op.problem("inputs", reason=f"there are {len(op.inputs)} inputs", way_out=way_out)
    if op.single and (reason := _why_not_single(op)):
        yield op.problem("single", reason=reason, way_out="remove it, and run the op in a graph")
    yield from _composite_misfits(op) if op.kind == "composite" else _weight_misfits(op, traits)
    yield from _name_clashes(op)
    for weight in (each for each in op.weights if each.default is not None):
        if not all(map(str.isdecimal, weight.extents)) or not _holds(weight):
            way_out = "give a default only to a weight of a fixed size, and one that its type holds"
            yield op.problem("weights", reason=f"`{weight.name}` has a default", way_out=way_out)
    axes = list(range(len(op.view)))
    if op.order and sorted(op.order) != axes:
        yield op.problem("order", reason="not an order of the view", way_out=f"permute {axes}")
    if op.keep and len(op.keep) != len(axes):
        yield op.problem("keep", reason="does not match the view", way_out="give each axis one")


def packed_default(weight: Weight) -> bytes:
    code = {"fp16": "e", "fp32": "f", "int32": "i", "int8": "b"}[weight.type]
    return struct.pack(f"<{code}", weight.default) * math.prod(map(int, weight.extents))


def _holds(weight: Weight) -> bool:
    try:
        return (
            weight.type != "int8"
            and math.prod(map(int, weight.extents)) <= 64
            and bool(packed_default(weight))
        )
    except (struct.error, OverflowError):
        return False


def _why_not_single(op: AneOp) -> str | None:
    """libane_compile takes one shape, from which its callers size every buffer."""
    if len(op.inputs) > 2:
        return "libane_execute2 passes two inputs at most"
    if op.kind == "contraction" and len(op.weights) > 1:
        return "libane_compile takes a contraction's matrix alone, with no bias"
    if op.kind in ("reduction", "concatenation") or op.keep:
        return "libane_compile needs an output with as many elements as an input"
    if {"N", "T"} & set(op.output or ()):
        return "libane_compile has no argument for an output shape that the caller chooses"
    return None


def _weight_misfits(op: AneOp, traits: Traits) -> Iterator[Problem]:
    layout = tuple((weight.shape, weight.type) for weight in op.weights)
    if layout not in traits.layouts and (traits.layouts or not traits.weights >= set(layout)):
        choices = traits.layouts or [(field,) for field in sorted(traits.weights)]
        listed = "; ".join(", then ".join(map(" ".join, choice)) for choice in choices)
        way_out = f"use one of: {listed}" if choices else "remove them"
        yield op.problem("weights", reason=f"do not fit {op.kind} ops", way_out=way_out)
    if op.weight_as_input and layout != (("[C,S]", "fp16"),):
        reason = "the op must have just one weight, of shape [C,S]"
        yield op.problem("weight_as_input", reason=reason, way_out="remove it")


def _composite_misfits(op: AneOp) -> Iterator[Problem]:
    for key in ("optional", "types", "constants"):
        names = op.inputs[1:] if key == "optional" else op.inputs
        for name in {*getattr(op, key)} - {*names}:
            yield op.problem(key, reason=f"`{name}` cannot be here", way_out=suggest(name, names))
    optional = [name in op.optional for name in op.inputs]
    if optional != sorted(optional):
        yield op.problem("optional", reason="a required input follows", way_out="put these last")
    if op.variadic and len(op.inputs) > 1:
        yield op.problem("variadic", reason="there are several inputs", way_out="name just one")
    if op.fused and (optional, [(w.shape, w.type) for w in op.weights]) != _FUSED_SIGNATURE:
        way_out = "give the op q, k, v, an optional mask, an fp32 scale and an int32 causal flag"
        yield op.problem("fused", reason="the kernel takes other operands", way_out=way_out)
    known = ["n"]
    for weight in op.weights:
        for extent in (each for each in weight.extents if not each.isdecimal()):
            if extent not in known:
                way_out = "use a number, an earlier scalar of int32, or n once, in the last weight"
                yield op.problem("weights", reason=f"`{extent}` is no extent", way_out=way_out)
            elif extent == "n":
                known = []
        if known and (weight.shape, weight.type) == ("scalar", "int32"):
            known.append(weight.name)


def _name_clashes(op: AneOp) -> Iterator[Problem]:
    if keyword.iskeyword(op.name) or op.name in _TAKEN_OP_NAMES:
        yield op.problem(reason="the Python module needs this name", way_out="rename the op")
    taken = {*size_names(op)} - {*scalar_names(op)} | {*CONSTANTS, "np", "self", "output_shape"}
    for key, names in (("inputs", op.inputs), ("weights", [w.name for w in op.weights])):
        for name in names:
            if name in taken or keyword.iskeyword(name):
                yield op.problem(key, reason=f"the name `{name}` is taken", way_out="rename it")
            taken.add(name)
