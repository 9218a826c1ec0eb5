"""A JSON Schema of `quest.toml` for editors, made from the Structs that validate the file.

It is of draft 7, and tells kinds of rule apart with `anyOf`, because Taplo completes keys by those.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from reins.checks import CHECKS, check_named
from reins.checks.grounds import KINDS
from reins.quest.answer import AnswerSettings
from reins.quest.cluster import ClusterSettings
from reins.quest.definition import ExampleSettings, QuestSettings, RungSettings
from reins.quest.grounds import FunctionGroundSettings, GroundSettings
from reins.quest.rules import FunctionRuleSettings, RuleSettings
from reins.sources.items import READERS, ItemSettings
from reins.workspace.workspace import WorkspaceSettings

Schema = dict[str, Any]

_TEXT = {"type": "string"}
_TEXTS: Schema = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}
_OF_ITEM = {
    "type": "object",
    "properties": {"item": _TEXT},
    "required": ["item"],
    "additionalProperties": False,
}
_FUNCTION = {"type": "string", "pattern": r"\.py:", "description": "FILE.py:NAME"}


def schema_text() -> str:
    return json.dumps(_quest(), indent=1) + "\n"


def _quest() -> Schema:
    """The keys given here are declared as `Any`, since Python may give what TOML cannot."""
    quest = _table(
        QuestSettings,
        task=_TEXT,
        model=_TEXT,
        items=_table(ItemSettings, **{"from": _TEXTS, "format": {"enum": [*READERS]}}),
        answer=_table(AnswerSettings, schema={"type": ["object", "string", "boolean"]}),
        examples={"type": "array", "items": _table(ExampleSettings)},
        rules={"type": "array", "items": {"anyOf": _rules()}},
        escalate={"type": "array", "items": _table(RungSettings, model=_TEXT)},
        workspace=_table(WorkspaceSettings, repo=_TEXT),
        grounds={"type": "object", "additionalProperties": {"anyOf": _grounds()}},
        cluster=_table(ClusterSettings),
    )
    del quest["required"]  # a `quest.py` beside the file may give the task
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "quest.toml", **quest}


def _rules() -> list[Schema]:
    common = _table(RuleSettings, unless=_TEXTS)
    condition = _without(common, "check") | {"required": [*common["required"], "when"]}
    checks = {name: check_named(name) for name in CHECKS}
    kinds = _kinds(_without(common, "when"), "check", checks, FunctionRuleSettings)
    for kind in kinds:
        if field := kind["properties"].get("field"):
            kind["properties"]["field"] = {"anyOf": [field, _OF_ITEM]}
    return [*kinds, condition]


def _grounds() -> list[Schema]:
    return _kinds(_table(GroundSettings), "kind", KINDS, FunctionGroundSettings)


def _kinds(
    common: Schema, key: str, named: Mapping[str, type[Struct]], function: type[Struct]
) -> list[Schema]:
    """Describe a table whose `key` names a kind or a function, which brings keys of its own."""
    choices = [({"const": name}, _table(kind)) for name, kind in named.items()]
    return [
        common
        | {
            "properties": common["properties"] | own["properties"] | {key: choice},
            "required": sorted({*common["required"], *own["required"], key}),
        }
        for choice, own in [*choices, (_FUNCTION, _table(function))]
    ]


def _without(table: Schema, key: str) -> Schema:
    return table | {"properties": {k: v for k, v in table["properties"].items() if k != key}}


def _table(kind: type[Struct], **given: Schema) -> Schema:
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")
    table = _for_toml(root, parts)
    return table | {"properties": table["properties"] | given, "additionalProperties": False}


def _for_toml(schema: Schema, parts: Mapping[str, Schema]) -> Schema:
    """Put what is referred to in its place, and leave out null and words meant for maintainers."""
    if "$ref" in schema:
        return _for_toml(parts[schema["$ref"]], parts)
    kept = {key: value for key, value in schema.items() if key not in ("title", "description")}
    if not isinstance(kept.get("default"), str | int | float):
        kept.pop("default", None)
    if "properties" in kept:
        kept["properties"] = {k: _for_toml(each, parts) for k, each in kept["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(kept.get(key), dict):
            kept[key] = _for_toml(kept[key], parts)
    choices = [_for_toml(each, parts) for each in kept.pop("anyOf", ()) if each != {"type": "null"}]
    return kept | ({"anyOf": choices} if choices[1:] else next(iter(choices), {}))
