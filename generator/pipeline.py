"""The way from a folder of specs to the text of every generated file."""

from pathlib import Path

from opwright.generator import abi, ane, butterfly, constraints
from opwright.generator.butterfly import python_api, selection
from opwright.generator.catalog import Catalog, load_catalog
from opwright.generator.problems import SpecError

PARTS = (
    abi.PART,
    ane.PART,
    butterfly.PART,
    python_api.PART,
    selection.PART,
    constraints.PART,
)


def load(folder: Path, *more_folders: Path) -> Catalog:
    """Raises one SpecError with every problem of every spec."""
    models = [model for part in PARTS for model in part.models]
    catalog, problems = load_catalog(folder, models, more_folders)
    problems += [problem for part in PARTS for problem in part.check(catalog)]
    if problems:
        raise SpecError(problems)
    return catalog


def render(catalog: Catalog) -> dict[str, str]:
    return dict(sorted(file for part in PARTS for file in part.render(catalog)))
