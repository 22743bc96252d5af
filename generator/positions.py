"""The line of each key in a TOML or JSON text, which the parsers do not report."""

import re
from collections import Counter

Keys = tuple[str | int, ...]

_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+\'"""
_LONG = r'''"""(?:[^\\]|\\.)*?"{3,5}|\'\'\'.*?\'{3,5}'''
_WORD = re.compile(rf"[\w-]+|{_QUOTED}")
_KEY = rf"(?P<key>(?:{_WORD.pattern})(?:\s*\.\s*(?:{_WORD.pattern}))*+)"
_GAP = r"(?:\s|,|#[^\n]*)*+"
# What may follow where a key is due, and where a value is.
_NAME = re.compile(rf"{_GAP}(?P<token>\}}|(?P<header>\[*)\s*{_KEY}\s*(?:[=:]|\]+))")
_VALUE = re.compile(rf"{_GAP}(?P<token>[][{{]|{_LONG}|{_QUOTED}|[^],}}#\n]+)", re.DOTALL)


def key_lines(text: str) -> dict[Keys, int]:
    """Where each path of keys and indices first stands, up to the first syntax error."""
    lines: dict[Keys, int] = {}
    lengths: Counter[Keys] = Counter()
    # The open tables and arrays, each with whether it is an array.
    frames: list[tuple[Keys, bool]] = [((), False)]
    due: Keys | None = () if text.lstrip().startswith("{") else None
    position, counted, line = 0, 0, 1

    def next_item(array: Keys) -> Keys:
        lengths[array] += 1
        return (*array, lengths[array] - 1)

    while frames:
        parent, in_array = frames[-1]
        wants_value = in_array or due is not None
        if not (match := (_VALUE if wants_value else _NAME).match(text, position)):
            break
        line += text.count("\n", counted, match.start("token"))
        token, counted, position = match["token"], match.start("token"), match.end()
        if token in ("]", "}"):
            frames.pop()
        elif wants_value:
            path, due = next_item(parent) if due is None else due, None
            lines.setdefault(path, line)
            if token in ("[", "{"):
                frames.append((path, token == "["))
        else:
            path = () if match["header"] else parent
            for word in _WORD.findall(match["key"]):
                # A header's path goes through the latest table of each array.
                latest = (lengths[path] - 1,) if lengths[path] else ()
                path = (*path, *latest, word.strip("\"'"))
                lines.setdefault(path, line)
            if match["header"]:
                path = next_item(path) if match["header"] == "[[" else path
                lines.setdefault(path, line)
                frames = [(path, False)]
            else:
                due = path
    return lines
