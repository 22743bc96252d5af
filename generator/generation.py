"""The way from a folder of specs to the text of every generated file."""

import re
from pathlib import Path

from opwright.generator import abi, ane, butterfly, constraints, released, schema
from opwright.generator.butterfly import fields, python_api, selection, weights
from opwright.generator.catalog import Catalog, load_catalog
from opwright.generator.pipelines import part as pipelines
from opwright.generator.problems import SpecError

PARTS = (
    ane.PART,
    butterfly.PART,
    fields.PART,
    python_api.PART,
    pipelines.PART,
    selection.PART,
    weights.PART,
    constraints.PART,
    released.PART,
    abi.PART,
)
MODELS = tuple(model for part in PARTS for model in part.models)

_QUOTED_NAME = re.compile(r"`(?:\[\w+\.)?([\w-]+)\]?`")


def load(folder: Path, *more_folders: Path) -> Catalog:
    """Raises one SpecError with every problem of every spec."""
    catalog, problems = load_catalog(folder, MODELS, more_folders)
    # A spec that could not be read is missed by the others, which is no fault of theirs.
    problems += [
        problem
        for part in PARTS
        for problem in part.check(catalog)
        if catalog.unreadable.isdisjoint(_QUOTED_NAME.findall(problem.reason))
    ]
    if problems:
        raise SpecError(problems)
    return catalog


def render(catalog: Catalog) -> dict[str, str]:
    files = [file for part in PARTS for file in part.render(catalog)]
    return dict(sorted([*files, *schema.render_all(MODELS)]))
