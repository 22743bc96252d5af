"""Checks one table against its model, and puts pydantic's errors in a spec's own terms."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import ValidationError

from opwright.generator.model import Spec
from opwright.generator.positions import Keys
from opwright.generator.problems import nearest, suggest

_MAX_ROUNDS = 3
_WANTED = {
    "string_type": "write text in quotes",
    "int_type": "write a whole number, with no quotes",
    "float_type": "write a number, with no quotes",
    "bool_type": "write true or false, with no quotes",
    "int_parsing_size": "write a smaller number",
    "tuple_type": "write a list, in square brackets",
    "model_type": "write a table of keys and values",
    "dict_type": "write a table of keys and values",
}


@dataclass(frozen=True)
class Mistake:
    """What is wrong at one key. If it was `mended`, the table now has what was meant."""

    keys: Keys
    reason: str
    way_out: str
    mended: bool = False


def validate(model: type[Spec], table: dict[str, Any]) -> tuple[Spec | None, list[Mistake]]:
    """Mends misspellings in `table` as it goes, so that they hide no further problem."""
    mistakes: dict[Keys, Mistake] = {}
    for _ in range(_MAX_ROUNDS):
        try:
            # Strict JSON mode takes lists as tuples, and coerces nothing else.
            return model.model_validate_json(json.dumps(table, default=str)), [*mistakes.values()]
        except ValidationError as error:
            found = [_explain(model, table, detail) for detail in _own_faults(error)]
        # Mending a misspelt key may supply one that is missing, so the others wait a round.
        mended = [mistake for mistake in found if mistake.mended]
        for mistake in mended or found:
            mistakes.setdefault(mistake.keys, _with_alternatives(mistake, found))
        if not mended:
            break
    return None, [*mistakes.values()]


def _own_faults(error: ValidationError) -> list[Mapping[str, Any]]:
    """Pydantic counts a list without its wrong items, and may then find it too short as well."""
    return [
        detail
        for detail in error.errors()
        if detail["type"] != "too_short" or len(detail["input"]) < detail["ctx"]["min_length"]
    ]


def _with_alternatives(mistake: Mistake, found: list[Mistake]) -> Mistake:
    """A key that takes several types has a mistake for each of them."""
    ways = dict.fromkeys(other.way_out for other in found if other.keys == mistake.keys)
    if len(ways) == 1 or not ways.keys() <= set(_WANTED.values()):
        return mistake
    *others, last = (way.removeprefix("write ").partition(",")[0] for way in ways)
    return replace(mistake, way_out=f"write {', '.join(others)}, or {last}")


def _explain(model: type[Spec], table: dict[str, Any], detail: Mapping[str, Any]) -> Mistake:
    keys, holder = _locate(table, detail["loc"])
    given, context, last = detail["input"], detail.get("ctx", {}), detail["loc"][-1]
    match detail["type"]:
        case "extra_forbidden":
            known = _keys_beside(model, detail["loc"])
            del holder[last]
            if meant := nearest(last, known):
                holder.setdefault(meant, given)
            return Mistake(keys, "unknown key", suggest(last, known), mended=True)
        case "missing" if isinstance(last, int):
            return Mistake(keys, "the list is too short", f"give it at least {last + 1} items")
        case "missing":
            return Mistake((*keys, last), "a required key is missing", f"add `{last} = ...`")
        case "literal_error" if isinstance(given, str) and "'" in context["expected"]:
            choices = re.findall(r"'([^']*)'", context["expected"])
            if meant := nearest(given, choices):
                holder[keys[-1]] = meant
            reason = f"{given!r:.80} is not allowed"
            return Mistake(keys, reason, suggest(given, choices), mended=bool(meant))
        case "union_tag_invalid":
            key, tag = context["discriminator"].strip("'"), context["tag"]
            tags = re.findall(r"'([^']*)'", context["expected_tags"])
            return Mistake((*keys, key), f"{tag!r:.80} is not a known {key}", suggest(tag, tags))
        case "union_tag_not_found":
            key = context["discriminator"].strip("'")
            return Mistake((*keys, key), "a required key is missing", f"add `{key} = ...`")
    message = detail["msg"].replace("Tuple", "The list").replace(" after validation", "")
    message = message.replace("Input", "It").replace("String", "It")
    way_out = _WANTED.get(detail["type"], message[0].lower() + message[1:])
    if detail["type"] == "int_type" and isinstance(given, float):
        way_out = "write a whole number, with no point"
    return Mistake(keys, f"{json.dumps(given, ensure_ascii=False):.80} is not allowed", way_out)


def _locate(table: dict[str, Any], location: Keys) -> tuple[Keys, Any]:
    """The part of `location` that the table has, without union tags, and what holds its end."""
    keys: Keys = ()
    holder: Any = table
    value: Any = table
    for key in location:
        present = range(len(value)) if isinstance(value, list) else value
        if isinstance(value, dict | list) and key in present:
            keys, holder, value = (*keys, key), value, value[key]  # type: ignore[index]
    return keys, holder


@cache
def _schema(model: type[Spec]) -> dict[str, Any]:
    return model.model_json_schema()


def _keys_beside(model: type[Spec], location: Keys) -> set[str]:
    """The keys of the table that holds `location`."""
    schema = _schema(model)

    def alternatives(node: Any) -> Iterator[dict[str, Any]]:
        if isinstance(node, dict):
            node = schema["$defs"][node["$ref"].rsplit("/")[-1]] if "$ref" in node else node
            yield node
            for option in node.get("anyOf", []) + node.get("oneOf", []):
                yield from alternatives(option)

    def child(node: dict[str, Any], key: str | int) -> Any:
        if tagged := node.get("discriminator", {}).get("mapping", {}).get(key):
            return {"$ref": tagged}
        return node.get("properties", {}).get(key) or node.get("items")

    nodes = list(alternatives(schema))
    for key in location[:-1]:
        nodes = [option for node in nodes for option in alternatives(child(node, key))] or nodes
    return {key for node in nodes for key in node.get("properties", {})}
