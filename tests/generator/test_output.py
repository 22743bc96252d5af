"""Generation as a whole: the same bytes, inert text, and a folder that is never left half done."""

import ast
import cProfile
import json
import os
import pstats
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomli
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from opwright import paths
from opwright.cli import make_app
from opwright.generator import generation, output, templating
from opwright.generator.files import write as write_file
from opwright.generator.templating import MARK

FILES = {"a.h": f"// {MARK}\n", "sub/b.py": f"# {MARK}\n"}
BESIDE = {"__pycache__", ".opwright"}
HOSTILE = (
    '*/ evil(); /* """ \'\'\' )opwright_header" <script> [a](b) {{ 7 }} | \u202e\n# `\u00e9 ??/ \\'
)


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and not BESIDE & {*p.parts})
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


def test_only_what_differs_is_written_and_only_stale_output_is_removed(tmp_path):
    output.write(FILES, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    os.utime(tmp_path / "a.h", (0, 0))
    drift = output.write({"a.h": FILES["a.h"], "c.h": "new"}, tmp_path)
    assert drift == output.Drift(changed=["c.h"], stale=["sub/b.py"])
    assert sorted(contents(tmp_path)) == ["a.h", "c.h", "notes.txt"]
    assert not (tmp_path / "sub").exists()
    assert (tmp_path / "a.h").stat().st_mtime == 0


def test_a_second_run_leaves_the_users_files_whatever_they_say(tmp_path):
    output.write(FILES | {"edited.h": FILES["a.h"]}, tmp_path)
    output.write(FILES, tmp_path / "release-1.0")
    (tmp_path / "patched.h").write_text(FILES["a.h"] + "patch")
    (tmp_path / "note.txt").write_text(f"{MARK}, I believe")
    (tmp_path / "edited.h").write_text(FILES["a.h"] + "edit")
    before = contents(tmp_path)
    drift = output.write({"a.h": FILES["a.h"]}, tmp_path)
    assert before.pop("sub/b.py") and contents(tmp_path) == before
    removed, kept = drift.notes(tmp_path)
    assert removed == f"removed {tmp_path}/sub/b.py" and kept.startswith(
        f"kept {tmp_path}/edited.h"
    )


def test_each_edit_of_a_generated_file_is_saved_before_it_is_overwritten(tmp_path):
    output.write(FILES, tmp_path)
    backups = {}
    for edit in ("first", "second"):
        (tmp_path / "a.h").write_text(edit)
        backups[edit] = output.write(FILES, tmp_path).backups["a.h"]
    assert contents(tmp_path) == FILES
    assert [path.read_text() for path in backups.values()] == list(backups)
    assert not output.write({**FILES, "a.h": "newer"}, tmp_path).backups


def test_a_new_output_does_not_overwrite_a_users_file_of_that_name(tmp_path):
    output.write(FILES, tmp_path)
    (tmp_path / "c.h").write_text("mine")
    with pytest.raises(FileExistsError, match=r"c\.h was not generated"):
        output.write(FILES | {"c.h": "new"}, tmp_path)


@pytest.mark.parametrize("damage", ["cut short", "missing", "leads outside"])
def test_a_record_that_cannot_be_trusted_removes_nothing(tmp_path, damage):
    output.write(FILES, out := tmp_path / "out")
    (tmp_path / "a.h").write_text(FILES["a.h"])
    text = (out / output.RECORD).read_text()
    (out / output.RECORD).unlink()
    if damage != "missing":
        outside = text.replace('"a.h"', '"../a.h"').replace("sub/", "other/")
        (out / output.RECORD).write_text(text[:40] if damage == "cut short" else outside)
    before = contents(tmp_path)
    assert not output.write({}, out).stale and contents(tmp_path) == before


def test_a_full_disk_leaves_the_old_output_whole(tmp_path, monkeypatch):
    output.write(FILES, tmp_path)
    write_bytes = Path.write_bytes

    def fail_on_the_second(path, data):
        if data == b"second":
            raise OSError("No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", fail_on_the_second)
    with pytest.raises(OSError, match="No space"):
        output.write({"a.h": "first", "c.h": "second"}, tmp_path)
    assert contents(tmp_path) == FILES  # and no draft is left


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/a\.h'$"):
        write_file(tmp_path / "missing" / "a.h", "text")


def test_a_folder_that_is_no_earlier_output_loses_nothing(tmp_path):
    output.write(FILES, tmp_path / "generated")
    (tmp_path / "a.h").write_text("mine")
    with pytest.raises(FileExistsError, match=r"a\.h was not generated"):
        output.write(FILES, tmp_path)
    (tmp_path / "a.h").unlink()
    output.write(FILES, tmp_path)
    assert contents(tmp_path / "generated") == FILES


def test_the_command_gives_the_same_bytes_anywhere_and_no_traceback(tmp_path):
    """From other paths, line endings and hash seeds, and with its own output out of reach."""
    specs = shutil.copytree(paths.BUILT_IN_SPECS, tmp_path / "other specs")
    for path in specs.rglob("*.toml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    program = "import sys; sys.modules['opwright.generated'] = None; import opwright.__main__"

    def gen():
        command = [
            sys.executable,
            "-c",
            program,
            "gen",
            "--specs",
            specs,
            "--out",
            tmp_path / "out",
        ]
        environment = os.environ | {"PYTHONHASHSEED": "7", "LC_ALL": "C"}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert gen().stderr == ""
    ops = specs / "ops" / "ane" / "activations.toml"
    ops.write_bytes(ops.read_bytes().replace(b"code = 3\r", b"code = 3333\r"))
    refusal = gen()
    assert refusal.returncode == 1
    assert refusal.stderr.startswith(f"{ops}:5: op.gelu.code: changed from 3,")
    assert contents(tmp_path / "out") == contents(paths.GENERATED)


def test_a_check_names_the_drift_and_writes_nothing(tmp_path):
    out = tmp_path / "out"
    output.write(contents(paths.GENERATED) | {"old.h": "old"}, out)
    (out / "include" / "libane.h").write_text(FILES["a.h"])
    before = contents(out)
    result = CliRunner().invoke(make_app(["gen"]), ["gen", "--check", "--out", str(out)])
    assert result.exit_code == 1 and contents(out) == before
    assert result.output.splitlines()[:-1] == [
        f"{out}/include/libane.h: out of date",
        f"{out}/old.h: stale",
    ]


def test_work_grows_linearly(tmp_path):
    files = (Path(__file__).parent / "one_file").glob("*_ops.toml")
    specs = [tomli.loads(path.read_text()) for path in sorted(files)]
    ops = [op for spec in specs for op in spec["op"].values()]
    functions = {name: table for spec in specs for name, table in spec.get("function", {}).items()}

    def calls(copies):
        tables = {f"op{i}x": op | {"code": 30000 + i} for i, op in enumerate(ops * copies)}
        (tmp_path / "many.json").write_text(
            json.dumps({"version": 1, "function": functions, "op": tables})
        )
        with cProfile.Profile() as profile:
            generation.render(generation.load(paths.BUILT_IN_SPECS, tmp_path))
        return pstats.Stats(profile).total_calls

    _, base, few, many = map(calls, (1, 1, 2, 11))  # the first run fills the caches
    assert many - base < 10.5 * (few - base)


@pytest.fixture(scope="module")
def hostile_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specs")
    common = {"code": 30000, "summary": HOSTILE}
    step = {"ring": "real", "storage": ["fp32"], "forward": ["a", "b # */ `<script>"]}
    formula = {"kind": "elementwise", "formula": "x + 1 # */ evil()", "reference": "x"}
    ops = {
        "gpu": {"family": "butterfly", **common, **step, "reference": {"forward_term": "x"}},
        "npu": {"family": "ane", **common, **formula},
    }
    ops["npu"]["requires"] = [{"holds": "C > 0 # `<script> |", "way_out": HOSTILE}]
    witness = {"project": HOSTILE, "chip": HOSTILE}
    spec = {"version": 1, "op": ops, "witness": {"mine": witness}}
    (folder / "*\n-->.json").write_text(json.dumps(spec))
    return generation.render(generation.load(paths.BUILT_IN_SPECS, folder))


def test_text_stays_text_in_c(hostile_files):
    for name in ("include/libane.h", "include/cubutterfly/cubutterfly.h", "cuda/op_gpu.cuh"):
        text = hostile_files[name]
        command = ["cc", "-E", "-fpreprocessed", "-Werror=comment", "-xc", "-"]
        code = subprocess.check_output(command, input=text.encode())
        assert "evil" in text and b"evil" not in code
        assert ')opwright_header"' not in text


def test_a_c_string_holds_the_same_bytes(tmp_path):
    literal = templating.c_string(HOSTILE)
    source = f"#include <stdio.h>\nint main(void) {{ fputs({literal}, stdout); }}"
    command = ["cc", "-std=c99", "-xc", "-", "-o", tmp_path / "show"]
    subprocess.run(command, input=source, text=True, check=True)
    assert subprocess.check_output([tmp_path / "show"]) == HOSTILE.encode()


@pytest.mark.parametrize(("module", "name"), [("ane_ops", "npu"), ("cubutterfly_functions", "gpu")])
def test_text_stays_text_in_python(hostile_files, module, name):
    nodes = ast.walk(ast.parse(hostile_files[f"python/{module}.py"]))
    function = next(node for node in nodes if getattr(node, "name", "") == name)
    assert ast.get_docstring(function, clean=False).startswith(HOSTILE)


@pytest.mark.parametrize("page", ["ane-ops", "ane-constraints", "butterfly-ops"])
def test_text_stays_text_in_the_docs(hostile_files, page):
    html = MarkdownIt().enable("table").render(hostile_files[f"docs/{page}.md"])
    assert "&lt;script&gt; [a](b) {{ 7 }} | " in html
    assert "<script" not in html and "<a " not in html and html.count("<h1") == 1


@pytest.mark.parametrize("language", [("-xc", "-std=c99"), ("-xc++", "-std=c++11")])
def test_both_headers_compile_together(language):
    source = "#include <libane.h>\n#include <cubutterfly/cubutterfly.h>\n" * 2
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]
    command = ["cc", *language, *strict, f"-I{paths.GENERATED / 'include'}", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_a_new_op_leaves_alone_the_headers_that_the_runtime_includes(hostile_files):
    changed = output.compare(hostile_files, paths.GENERATED).changed
    assert [name for name in changed if name.endswith(".h")] == [
        "cubutterfly_host/steps.h",  # which only the CPU path includes
        "include/cubutterfly/cubutterfly.h",
        "include/libane.h",
    ]
