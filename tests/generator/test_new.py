"""`opwright new`, and the schema that its files point to."""

import json
from urllib.parse import unquote

import jsonschema
import pytest
import tomli
from typer.testing import CliRunner

from opwright import paths
from opwright.cli import make_app
from opwright.generator import generation, schema, sources, starters
from opwright.harness.suites import SelectionError

SCHEMA = json.loads((paths.GENERATED / schema.SCHEMA).read_bytes())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def new(folder, *words):
    command = ["new", *words, "--specs", str(folder)]
    return CliRunner().invoke(make_app(["new"]), command, catch_exceptions=False).output.strip()


def test_each_kind_loads_as_written_and_points_to_the_schema(tmp_path):
    folder = tmp_path / "my specs"
    written = [folder / new(folder, kind, f"my{kind}") for kind in starters.KINDS]
    names = {spec.name for spec in generation.load(*paths.spec_folders(folder)).specs}
    for path in written:
        text = path.read_text(encoding="utf-8")
        assert path.stem in names
        VALIDATOR.validate(tomli.loads(text))
        target = unquote(text.splitlines()[0].removeprefix("#:schema "))
        assert (path.parent / target).resolve() == paths.GENERATED / schema.SCHEMA


def test_a_copy_of_any_spec_means_the_same():
    catalog = generation.load(paths.BUILT_IN_SPECS)
    for kind, traits in starters.KINDS.items():
        for original in starters.originals(catalog, kind).values():
            text = starters.starter(catalog, kind, "copy", original, "")
            table = tomli.loads(text)[original.section]["copy"]
            assert table.pop("family", None) == original.family
            copy = traits.model.model_validate_json(json.dumps(table))
            own = {"code", *traits.left_out}
            assert copy.model_dump(exclude=own) == original.model_dump(exclude=own)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["buterfly", "a"], "did you mean `butterfly`"),
        (["elementwise", "My Op"], "write `my_op`"),
        (["elementwise", "../a"], "not a usable name"),
        (["elementwise", "gelu"], "already defined in .*activations.toml"),
        (["elementwise", "a", "--like", "gleu"], "did you mean `gelu`"),
        (["elementwise", "draft"], "draft.toml exists"),
    ],
)
def test_a_refusal_loses_nothing(tmp_path, words, message):
    draft = tmp_path / "ops" / "ane" / "draft.toml"
    draft.parent.mkdir(parents=True)
    draft.write_text("half done")
    with pytest.raises((SelectionError, OSError), match=message):
        new(tmp_path, *words)
    assert sources.find_spec_files(tmp_path) == [draft] and draft.read_text() == "half done"


def test_the_schema_takes_every_built_in_spec():
    VALIDATOR.check_schema(SCHEMA)
    for path in sources.find_spec_files(paths.BUILT_IN_SPECS):
        VALIDATOR.validate(sources.parse(sources.read(path, paths.BUILT_IN_SPECS)))


@pytest.mark.parametrize(
    ("old", "new"),
    [("summary", "sumary"), ('"wrapping"', '"wraping"'), ('"butterfly"', '"ane"'), ("= 1", "= 2")],
)
def test_the_schema_refuses_what_the_loader_does(old, new):
    text = (paths.BUILT_IN_SPECS / "ops" / "butterfly" / "zeta.toml").read_text(encoding="utf-8")
    assert not VALIDATOR.is_valid(tomli.loads(text.replace(old, new, 1)))


def test_every_key_that_a_user_writes_is_described():
    tables = schema.tables([kind.model for kind in starters.KINDS.values()]).values()
    bare = {key.name for table in tables for key in table.keys if not key.description}
    assert bare <= {"kind"}  # a rule's tag, which its table's description explains
