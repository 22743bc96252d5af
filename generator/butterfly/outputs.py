"""The generated files of libcubutterfly."""

from collections.abc import Iterator
from typing import Any

from opwright.generator.butterfly import codelets, matrix_tables
from opwright.generator.butterfly.devices import GpuProfile
from opwright.generator.butterfly.hadamard_matrices import HadamardMatrices
from opwright.generator.butterfly.kernels import render_kernels
from opwright.generator.butterfly.ops import DIRECTIONS, ButterflyOp
from opwright.generator.butterfly.paley import Matrix
from opwright.generator.butterfly.python_api import functions
from opwright.generator.butterfly.selection import Alias
from opwright.generator.butterfly.steps import StepExpander
from opwright.generator.butterfly.storage import Storage
from opwright.generator.butterfly.variants import Variant
from opwright.generator.catalog import Catalog
from opwright.generator.part import File
from opwright.generator.templating import render, render_json


def render_all(catalog: Catalog) -> Iterator[File]:
    ops = sorted(catalog.of(ButterflyOp), key=lambda op: op.code)
    storages, variants = catalog.of(Storage), catalog.of(Variant)
    path = "cubutterfly/catalog_tables.h"
    cited = [*(storage.file for storage in storages), "specs/variants"]
    dfts = list(map(codelets.derive, codelets.RADICES))
    yield path, render(path, cited, storages=storages, variants=variants, codelets=dfts)
    sets = catalog.of(HadamardMatrices)
    for path in ("cubutterfly/operator_table.cpp", "docs/butterfly-ops.md"):
        yield path, render(path, ["specs/ops"], ops=ops, functions=functions, sets=sets)
    yield from matrix_tables.render_tables(catalog)
    yield from render_kernels(ops, StepExpander.of(catalog))
    named = matrix_tables.named_sets(catalog)
    manifest = {
        "ops": {op.name: _op_entry(op, matrix_tables.fallbacks(op, named)) for op in ops},
        "storage": {storage.name: storage.model_dump() for storage in storages},
        "variants": {variant.name: variant.model_dump() for variant in variants},
        "aliases": [each for alias in catalog.of(Alias) for each in alias.ids],
        "devices": {
            gpu.name: gpu.model_dump(exclude={"winners"}) for gpu in catalog.of(GpuProfile)
        },
    }
    yield "manifest/cubutterfly.json", render_json(manifest)


def _op_entry(op: ButterflyOp, fallbacks: dict[int, Matrix]) -> dict[str, Any]:
    directions = DIRECTIONS if op.invertible else DIRECTIONS[:1]
    python = {direction: op.python_name(direction) for direction in directions}
    derived = {"key": op.key, "invertible": op.invertible, "python": python}
    derived |= {"wrap": op.twist.wrap, "root_multiple": op.root_multiple}
    signs = [[order, matrix_tables.sign_bits(matrix)] for order, matrix in fallbacks.items()]
    return op.model_dump() | derived | {"fallbacks": signs}
