"""A user's specs laid over the built-in ones: they add, shadow, or replace them all."""

import re
import shutil
import tarfile
from pathlib import Path

import pytest

from opwright import paths
from opwright.generator import generation
from opwright.generator.butterfly.devices import GpuProfile
from opwright.generator.formula.functions import Function
from opwright.generator.problems import SpecError
from opwright.generator.released import Released

OP = """
[op.{}]
family = "ane"
code = {}
summary = "A test."
kind = "elementwise"
formula = "{}"
reference = "x"
"""
ALIAS = (
    '[op.also]\nfamily = "ane"\ncode = 9001\nsummary = "A test."\nkind = "alias"\nof = "novel"\n'
)


def write(folder, name, *tables):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("\n".join(["version = 1", *tables]))
    return folder


@pytest.fixture
def next_release(tmp_path):
    """The built-in specs, with a new function, an op that calls it, and an alias of that op."""
    folder = shutil.copytree(paths.BUILT_IN_SPECS, tmp_path / "release")
    function = '[function.bend]\nformula = "x * 3"'
    return write(folder, "new.toml", function, OP.format("novel", 9000, "bend(x)"), ALIAS)


def ops_of(catalog):
    return {op.name: op for op in catalog.ops("ane")}


def test_a_users_op_keeps_a_name_that_a_release_takes(next_release, tmp_path):
    mine = write(tmp_path / "mine", "op.toml", OP.format("novel", 10000, "x * 5"))
    catalog = generation.load(next_release, mine)
    ops = ops_of(catalog)
    assert (ops["novel"].code, ops["built_in_novel"].code) == (10000, 9000)
    assert ops["also"].of == "built_in_novel"
    (note,) = catalog.notes()
    assert "op.toml:3: `novel` shadows the one in" in note and note.endswith("new.toml:5")
    assert "LIBANE_OP_NOVEL = 10000" in generation.render(catalog)["include/libane.h"]


def test_so_does_one_that_lies_among_the_built_in_specs(next_release):
    write(next_release, "a.toml", OP.format("novel", 10000, "x * 5"))
    assert ops_of(generation.load(next_release))["novel"].code == 10000


def test_a_users_function_changes_no_built_in_op(next_release, tmp_path):
    function = '[function.bend]\nformula = "x * 7"'
    mine = write(tmp_path / "mine", "op.toml", function, OP.format("mine", 10000, "bend(x)"))
    kernels = generation.render(generation.load(next_release, mine))["ane/cpu_kernels.inc"]
    for name, factor in (("novel", 3), ("mine", 7)):
        kernel = kernels[kernels.index(f"void {name}_kernel") :].partition("\n}\n")[0]
        assert [f for f in (3, 7) if f"= {f}.0;" in kernel] == [factor]


def test_every_name_that_is_not_released_is_free(tmp_path):
    """With all of them taken, the built-in ops still expand to the same code."""
    built_in = generation.load(paths.BUILT_IN_SPECS)
    released = {name for record in built_in.of(Released) for name in record.codes}
    ops = [op.name for op in built_in.ops("ane") if op.name not in released]
    functions = [function.name for function in built_in.of(Function) if function.formula]
    tables = [OP.format(name, 10000 + index, "x * 5") for index, name in enumerate(ops)]
    tables += [f'[function.{name}]\nformula = "x * 7"' for name in functions]
    shadowed = generation.load(paths.BUILT_IN_SPECS, write(tmp_path, "all.toml", *tables))
    before, after = map(generation.render, (built_in, shadowed))
    for name in ("ane/op_table.cpp", "ane/cpu_kernels.inc", "ane/mil_emitters.inc"):
        old, new = (
            set(re.sub("(?i)built_in_", "", files[name]).splitlines()) for files in (before, after)
        )
        assert [line for line in old - new if "= " in line or "return" in line] == []
    assert before["internal/libane.h"] == after["internal/libane.h"]


def test_a_users_profile_shadows_a_built_in_one(tmp_path):
    text = (paths.BUILT_IN_SPECS / "devices" / "h200.toml").read_text()
    (tmp_path / "card.toml").write_text(text.replace('description = "', 'description = "My '))
    cards = generation.load(*paths.spec_folders(tmp_path)).of(GpuProfile)
    (card,) = (card for card in cards if card.name == "h200")
    assert card.description.startswith("My ") and not card.is_built_in and card.shadows.is_built_in


def test_two_of_a_users_specs_cannot_share_a_name(tmp_path):
    for name, code in (("a.toml", 10000), ("b.toml", 10001)):
        write(tmp_path, name, OP.format("mine", code, "x"))
    with pytest.raises(SpecError, match=r"b.toml:3: op.mine: also defined in .*a.toml:3"):
        generation.load(*paths.spec_folders(tmp_path))


def test_only_a_folder_that_defines_an_abi_replaces_the_built_in_specs(next_release, tmp_path):
    record = '[released.mine]\nops = "ane"\ncodes = { mine = 10000 }'
    mine = write(tmp_path / "mine", "abi/released.toml", record, OP.format("mine", 10000, "x"))
    assert {"gelu", "mine"} <= ops_of(generation.load(*paths.spec_folders(mine))).keys()
    (next_release / "devices" / "v100.toml").unlink()
    complete = generation.load(*paths.spec_folders(next_release))
    assert "v100" not in [card.name for card in complete.of(GpuProfile)]
    assert not list(complete.notes())


def test_a_copy_of_an_earlier_releases_specs_keeps_its_changes(tmp_path):
    with tarfile.open(Path(__file__).with_name("specs-0.1.0.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian's 3.11 lacks it
        archive.extractall(tmp_path)
    specs = tmp_path / "specs"
    today = generation.render(generation.load(paths.BUILT_IN_SPECS))
    assert generation.render(generation.load(*paths.spec_folders(specs))) == today
    for path in (path for path in specs.rglob("*.toml") if path.parent.name != "abi"):
        path.write_text(path.read_text() + "\n# edited\n")
    write(specs, "mine.toml", OP.format("mine", 10000, "x"))
    files = generation.render(generation.load(*paths.spec_folders(specs)))
    old, new = (set(re.findall(r"\w+", each["include/libane.h"])) for each in (today, files))
    assert old | {"LIBANE_OP_MINE"} <= new
