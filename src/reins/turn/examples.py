"""Whether worked examples make the schema's text needless. Small models do better without it."""

import re
from collections.abc import Sequence
from typing import Any

from reins.gate.reading import Unreadable
from reins.gate.shape import Shape

_OF_THE_OBJECT = {"$schema", "title", "type", "required", "properties", "additionalProperties"}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def shown_already(shape: Shape, manual: str, replies: Sequence[str]) -> bool:
    """Say whether the schema only names required fields, each with types that the examples show.

    That a field may be null can also be said in the manual.
    """
    schema = shape.schema
    if not (replies and isinstance(schema, dict) and schema.keys() <= _OF_THE_OBJECT):
        return False
    fields = schema.get("properties")
    if not fields or fields.keys() != {*schema.get("required", ())}:
        return False
    try:
        answers = [shape.read(reply).value for reply in replies]
    except Unreadable:
        return False
    told = {"null"} if re.search(r"\bnull\b", manual) else set()
    return not schema.get("additionalProperties") and all(
        _types(field)
        <= told | {_TYPES.get(type(each[name])) for each in answers if _has(each, name)}
        for name, field in fields.items()
    )


def _has(answer: Any, name: str) -> bool:
    return isinstance(answer, dict) and name in answer


def _types(schema: Any) -> set[str]:
    """Return the types that a schema allows, or "more" if it says more than that."""
    keywords = schema.keys() - {"title"} if isinstance(schema, dict) else None
    if keywords == {"anyOf"}:
        return {name for form in schema["anyOf"] for name in _types(form)}
    if keywords == {"type"}:
        return {schema["type"]} if isinstance(schema["type"], str) else {*schema["type"]}
    return {"more"}
