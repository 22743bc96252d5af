"""The generated files of libane's ops."""

from collections.abc import Iterator
from typing import Any

from opwright.generator.ane import definitions, graphs
from opwright.generator.ane.built_ins import BUILT_INS
from opwright.generator.ane.definitions import Entry
from opwright.generator.catalog import Catalog
from opwright.generator.formula import steps
from opwright.generator.formula.expression import OPERATORS
from opwright.generator.formula.functions import Function
from opwright.generator.formula.primitives import PRIMITIVES
from opwright.generator.part import File
from opwright.generator.templating import render, render_json

# Each is a file under runtime/ane/cpu/isa/ that compiles the generated kernels.
INSTRUCTION_SETS = ("avx512", "avx2", "neon", "portable")

_FILES = (
    "ane/cpu_kernels.inc",
    "ane/mil_emitters.inc",
    "ane/op_table.cpp",
    "docs/ane-ops.md",
    "python/ane_ops.py",
    "python/ane_ops.pyi",
    "python/ane_torch_rules.py",
)


def render_all(catalog: Catalog) -> Iterator[File]:
    entries = definitions.entries(catalog)
    defined = [entry.definition for entry in entries if not entry.op.of]
    computed = [each for each in defined if each.kernel and each.kernel.skeleton != "table"]
    context = {
        "entries": entries,
        "definitions": defined,
        "computed": computed,
        "kernel_index": {each.spec.name: index for index, each in enumerate(computed)},
        "operators": {
            each: graphs.op_of(each, [d.spec for d in defined])
            for each in graphs.OPERATORS.values()
        },
        "graph_built_ins": BUILT_INS,
        "functions": [function for function in catalog.of(Function) if function.formula],
        "built_ins": [
            name
            for name in sorted(steps.arities({}).keys() - {*OPERATORS.values(), "number"})
            if name not in PRIMITIVES or PRIMITIVES[name].vector
        ],
    }
    for path in _FILES:
        yield path, render(path, ["specs/ops"], **context)
    ops = {entry.op.name: _manifest_entry(entry) for entry in entries}
    yield "manifest/ane.json", render_json({"instruction_sets": INSTRUCTION_SETS, "ops": ops})


def _manifest_entry(entry: Entry) -> dict[str, Any]:
    definition = entry.definition
    meaning = {"kind", "inputs", "weights", "weight_as_input", "reference", "cases"}
    meaning |= {"optional", "types", "variadic", "constants", "roundings", "samples"}
    return {
        "code": entry.op.code,
        **definition.spec.model_dump(include=meaning),
        "output": definition.output,
        "has_axis": definition.spec.has_axis,
        "names_sizes": definition.spec.names_sizes,
        "single": definition.single,
        "cpu_only": definition.cpu_only,
        "lowered": _spelt(definition.lowered),
    }


def _spelt(lowered: steps.Steps) -> list[str]:
    """Each step is an operand's name, a number, or a primitive and the places of its arguments."""
    return [
        " ".join([step.function, *map(str, step.arguments)])
        if step.arguments
        else step.operand or repr(float(step.constant))
        for step in lowered
    ]
