import json

import pytest
import tomli

from opwright import paths
from opwright.generator.positions import key_lines
from opwright.generator.sources import find_spec_files

TOML = '''\
# code = 0
a = """
code = 1 \\""" [x]
"""
[ op . "my op" ]  # ] }
code = 2
list = [
  "]", # code = 3
  { name = 'x', inner.deep = [1.5, 2] },
]
[[op.rows]]
[[op.rows]]
code = 4
[op.rows.detail]
when = 1979-05-27 07:32:00
last = true
'''


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        (("op", "my op"), 5),
        (("op", "my op", "code"), 6),
        (("op", "my op", "list", 0), 8),
        (("op", "my op", "list", 1, "inner", "deep", 1), 9),
        (("op", "rows", 0), 11),
        (("op", "rows", 1, "code"), 13),
        (("op", "rows", 1, "detail", "last"), 16),
        (("code",), None),
    ],
)
def test_a_key_is_found_and_its_lookalikes_are_not(keys, line):
    assert key_lines(TOML).get(keys) == line


def every_path(value, keys=()):
    children = {dict: dict.items, list: enumerate}.get(type(value), lambda _: ())(value)
    return {path for k, item in children for path in ((*keys, k), *every_path(item, (*keys, k)))}


def test_it_agrees_with_the_parsers_on_every_built_in_spec():
    for path in find_spec_files(paths.BUILT_IN_SPECS):
        text = path.read_text(encoding="utf-8")
        data = (json if path.suffix == ".json" else tomli).loads(text)
        for spelling in (text, json.dumps(data, indent=1)):
            assert key_lines(spelling).keys() - {()} == every_path(data), path
