"""From the bytes of a spec file to its model, or to a place, a reason and a way out."""

import json
import os
import re

import pytest
import tomli
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opwright import paths
from opwright.generator import generation, sources
from opwright.generator.model import Op
from opwright.generator.problems import SpecError

SPEC = '''\
version = 1

[op.mine]
family = "ane"
code = 30000
summary = "Twice x, in \u00b5."
kind = "elementwise"
formula = """
y = x + x
y
"""
reference = "2 * x"
'''
AS_JSON = json.dumps({"$schema": "spec.schema.json"} | tomli.loads(SPEC), indent=1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mine.toml", SPEC.replace("\n", "\r\n")),
        ("mine.toml", SPEC.replace("\n", "\r")),
        ("mine.toml", "\ufeff" + SPEC),
        ("My Op.TOML", SPEC.rstrip()),
        ("mine.toml", SPEC.replace("\nc", " \t\n\tc")),
        ("mine.Json", "\ufeff" + AS_JSON.replace("\n", "\r\n")),
    ],
)
def test_a_spec_as_people_save_it_loads_like_a_clean_one(load_text, name, text):
    op = next(op for op in load_text(text, name).ops("ane") if op.name == "mine")
    assert (op.code, op.summary, op.formula) == (30000, "Twice x, in \u00b5.", "y = x + x\ny\n")


def test_hidden_files_and_backups_are_left_out(tmp_path):
    for name in (
        "._a.toml",
        ".vscode/settings.json",
        "a.toml~",
        "a.toml.bak",
        "notes.txt",
        "a.toml",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert sources.find_spec_files(tmp_path) == [tmp_path / "a.toml"]


def test_links_are_followed_and_each_file_is_read_once(tmp_path):
    (specs := tmp_path / "specs").mkdir()
    (shared := tmp_path / "shared").mkdir()
    (shared / "mine.toml").write_text(SPEC, encoding="utf-8")
    for link, target in (("a", shared), ("b", shared), ("a/back", specs), ("loop", "loop")):
        (specs / link).symlink_to(target)
    assert sources.find_spec_files(specs) == [specs / "a" / "mine.toml"]
    assert generation.load(*paths.spec_folders(specs)).ops("ane")[-1].name == "mine"


@pytest.mark.parametrize(
    ("make", "cause"),
    [(os.mkfifo, "no regular file"), (lambda path: path.symlink_to("gone"), "No such file")],
)
def test_what_only_looks_like_a_spec_file_is_named(tmp_path, make, cause):
    make(tmp_path / "mine.toml")
    with pytest.raises(SpecError, match=f"mine.toml:1: .*{cause}"):
        generation.load(*paths.spec_folders(tmp_path))


def test_a_folder_inside_another_is_read_once():
    twice = generation.load(paths.BUILT_IN_SPECS, paths.BUILT_IN_SPECS / "ops")
    assert [op.name for op in twice.ops("ane")].count("gelu") == 1


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("summary", "sumary", r"6 op.mine.sumary: unknown key; did you mean `summary`\?"),
        ("summary", "Summary", r"6 op.mine.Summary: unknown key; letter case matters: .*`summary`"),
        ("family", "Family", "4 op.mine.Family: unknown key; letter case matters"),
        ('"ane"', '"ANE"', "4 op.mine.family: unknown family `ANE`; letter case .*`ane`"),
        ('family = "ane"', "", '3 op.mine: the family is missing; add `family = "ane"` or'),
        ("elementwise", "elementwize", "7 op.mine.kind: .*did you mean `elementwise`"),
        ("[op.", "[ops.", "3 ops: unknown section; did you mean `op`"),
        ("[op.mine]", "[op]", r"3 op: expected named tables; .*`\[op.NAME\]`"),
        ("op.mine", "op.My-Op", "3 op.My-Op: not a usable name; write `my_op`"),
        ("op.mine", "op." + "m" * 65, "3 .*at most 64 characters"),
        ("op.mine", "op.gelu", "3 op.gelu: also defined in .*activations.toml:3; rename"),
        ("30000", "3", "5 op.mine.code: 3 is also the code of `gelu` .*such as 1000"),
        ("30000", '"30000"', '5 op.mine.code: "30000" is not allowed; write a whole number'),
        ("30000", "30000.0", "5 op.mine.code: 30000.0 is not allowed; .*with no point"),
        ('"ane"', '"\uff41\uff4e\uff45"', "4 op.mine.family: unknown .*did you mean `ane`"),
        ("version", "```toml\nversion", "1 : .*remove the Markdown fence"),
        ("30000", "-1", "5 op.mine.code: -1 is not allowed; it should be greater than or equal"),
        ("code = 30000", "", "3 op.mine.code: a required key is missing; add `code = ...`"),
        ("30000", "0x" + "f" * 9000, "5 op.mine.code: the number is past 64 bits"),
        ("30000", "9" * 9000, "1 : a number has too many digits"),
        ("30000", "nan", "5 op.mine.code: nan is not a finite number"),
        ("30000", "[" * 20 + "]" * 20, "5 .*nested more than 16 deep"),
        ("30000", "[" * 5000 + "]" * 5000, "1 : values are nested too deeply"),
        ("Twice x, in \u00b5.", "", '6 op.mine.summary: "" is not allowed; .*at least 1 character'),
        ("Twice", "x" * 16000, "6 op.mine.summary: .* is past the limit of 16000"),
        ("Twice", "\\u0000", "6 op.mine.summary: the text has a NUL"),
        ('"ane"', "\u201cane\u201d", r"4 : Invalid value, at '\\u201cane"),
        ("code =", "code\u00a0=", r"5 : .*at '\\xa0= 30000'; replace the no-break space"),
        ("version = 1", "", "1 version: the format version is missing"),
        ("version = 1", "Version = 1", "1 version: .* is missing; .*in lower case"),
        ("version = 1", 'version = "1"', "1 version: the format version cannot be '1'"),
        ("version = 1", "version = 2\n[novel.x]", "1 version: format 2 is newer .*upgrade"),
        ("kind", 'weights = [\n{ name = "w", shap = "[C]" }]\nkind', "8 .*0.shap: .*`shape`"),
        ("kind", 'cases = [{ C = "many" }]\nkind', "7 op.mine.cases.0.C: .*number, or a list$"),
    ],
    ids=lambda text: text[:20],
)
def test_one_mistake_gives_one_problem(problems_of, old, new, problem):
    (found,) = problems_of(SPEC.replace(old, new, 1))
    assert re.match(problem, found), found


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("mine.toml", SPEC.encode("cp1252"), "6 : the file is not UTF-8 text"),
        ("mine.toml", SPEC.encode("utf-16"), "1 : the file is not UTF-8 text"),
        ("mine.toml.txt", SPEC, "1 : it was saved as plain text; rename it to mine.toml"),
        ("mine.toml", "#" * (sources.MAX_SPEC_BYTES + 1), "1 : 4194305 bytes is past the limit"),
        ("mine.json", "", "1 : .*the file is empty"),
        ("mine.json", '// mine\n{"version": 1}', "1 : .*JSON has no comments"),
        ("mine.json", '{"version": 1,\n}', "[12] : .*comma"),
        ("mine.json", "[]", "1 : a JSON spec is one object"),
        ("mine.json", '{"version": 1\n"op": {}}', "2 : Expecting ',' delimiter"),
        ("mine.json", AS_JSON.replace('"kind"', '"code"'), "7 op.mine.code: the key stands twice"),
        ("mine.json", AS_JSON.replace("Twice", "\\ud800"), "8 op.mine.summary: .*surrogate"),
        ("card.json", '{"version": 2, "device": {}}', "1 version: format 2 is newer"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_file_that_cannot_be_read_names_the_cause(problems_of, name, data, problem):
    (found,) = problems_of(data, name)
    assert re.match(problem, found), found


def test_one_run_reports_every_problem(problems_of):
    first = SPEC.replace("summary", "sumary").replace("30000", "3").replace("x + x", "sqr(x) + z")
    second = SPEC.replace("version = 1", "").replace("mine", "other").replace("2 * x", "np.tanj(x)")
    assert [problem.split(";")[0].split(" in ")[0] for problem in problems_of(first + second)] == [
        "5 op.mine.code: 3 is also the code of `gelu`",
        "6 op.mine.sumary: unknown key",
        "8 op.mine.formula: unknown function `sqr`",
        "8 op.mine.formula: unknown name `z`",
        "24 op.other.reference: `np.tanj` is not allowed",
    ]


@pytest.mark.parametrize("formula", ["formula = 2", "formula = x"])
def test_the_users_of_a_broken_spec_are_not_blamed(tmp_path, problems_of, formula):
    (tmp_path / "user.toml").write_text(SPEC.replace("x + x", "twice(x)"), encoding="utf-8")
    assert len(problems_of(f"version = 1\n[function.twice]\n{formula}")) == 1


def test_a_released_code_cannot_change(problems_of):
    record = '[released.mine]\nops = "ane"\ncodes = { mine = 30001 }'
    (found,) = problems_of(SPEC + record)
    assert re.match(r"5 op.mine.code: changed from 30001, .*mine.toml:13; keep 30001", found)


def test_a_message_cannot_steer_the_terminal(load_text):
    with pytest.raises(SpecError, match=r"op.mine.\\x1b\[2J\\n: unknown key"):
        load_text(SPEC + '"\\u001b[2J\\n" = 1')


SAMPLES = [
    tomli.loads((paths.BUILT_IN_SPECS / name).read_text(encoding="utf-8"))
    for name in (
        "ops/ane/normalisations.toml",
        "ops/ane/layout.toml",
        "ops/butterfly/hadamard.toml",
        "constraints/r16_rejected_ops.toml",
    )
]
JUNK = st.sampled_from(["", "x", "a", "real", "root", "(", 0, -1, 2**63, 1.5, True, [], [""], {}])


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_damaged_spec_never_gives_a_traceback(load_text, data):
    spec = holder = json.loads(json.dumps(data.draw(st.sampled_from(SAMPLES))))
    for depth in range(6):
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        key = data.draw(st.sampled_from([k for k in keys if k != "version"]))
        inner = holder[key]
        if not (isinstance(inner, dict | list) and (depth < 2 or data.draw(st.booleans()))):
            break
        holder = inner
    holder[key] = data.draw(JUNK)
    with pytest.raises(SpecError):  # the section is unknown, if nothing else is wrong
        load_text(json.dumps(spec | {"unknown": {}}), "mine.json")


def test_the_examples_of_the_manual_load(load_text):
    page = (paths.SOURCE / "docs" / "specs.md").read_text("utf-8")
    examples = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    added = [op.name for text in examples for op in load_text(text).of(Op) if op.code >= 10000]
    assert added == ["max_norm", "gated_unit", "max_zeta"]
