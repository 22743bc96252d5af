"""The pipelines' checks against other specs, and their generated files."""

import keyword
from collections.abc import Iterable, Iterator

from opwright.generator.butterfly import python_api
from opwright.generator.butterfly.ops import ButterflyOp
from opwright.generator.catalog import Catalog
from opwright.generator.formula.functions import Function
from opwright.generator.formula.primitives import GPU_PRIMITIVES
from opwright.generator.part import File, Part
from opwright.generator.pipelines import cases, program
from opwright.generator.pipelines.lowering import lower
from opwright.generator.pipelines.model import FIELD_OPTIONS, Pipeline
from opwright.generator.pipelines.program import Program
from opwright.generator.problems import Problem, SpecError
from opwright.generator.templating import render


def program_of(spec: Pipeline, catalog: Catalog) -> Program:
    functions = {function.name: function for function in catalog.of(Function)}
    return lower(spec, catalog.of(ButterflyOp), functions)


def problems_of(specs: Iterable[Pipeline], catalog: Catalog) -> Iterator[Problem]:
    for spec in (spec for spec in specs if not any(spec.check())):
        try:
            yield from cases.problems(spec, program_of(spec, catalog))
        except SpecError as error:
            yield from error.problems


def _check(catalog: Catalog) -> Iterator[Problem]:
    yield from problems_of(catalog.of(Pipeline), catalog)
    ops = python_api.public_ops(catalog.of(ButterflyOp))
    taken = {*python_api.RESERVED, *(f.name for op in ops for f in python_api.functions(op))}
    for spec in catalog.of(Pipeline):
        if keyword.iskeyword(spec.name) or (spec.name in taken and not spec.internal):
            reason = f"the function name `{spec.name}` is taken"
            yield spec.problem(reason=reason, way_out="rename the op")


def _render(catalog: Catalog) -> Iterator[File]:
    pipelines = [(spec, program_of(spec, catalog)) for spec in catalog.of(Pipeline)]
    for path in ("python/cubutterfly_pipelines.py", "docs/pipelines.md"):
        yield path, render(path, ["specs/ops"], pipelines=pipelines, field_options=FIELD_OPTIONS)
    path = "cubutterfly/pipeline_tables.h"
    tables = {"primitives": GPU_PRIMITIVES, "program": program}
    yield path, render(path, ["specs/ops"], pipelines=pipelines, **tables)


PART = Part((Pipeline,), _render, _check)
