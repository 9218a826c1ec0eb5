"""Finding and replacing the part of an answer's schema that a path leads to."""

from typing import Any

import msgspec

from reins import lazy
from reins.gate.paths import EACH, Step

Path = tuple[Step, ...]
_REFERS_TO_A_FIELD = lazy.pattern(r'"\$(?:ref|dynamicRef)":"(?!#/\$defs/)')


def is_a_tree(schema: Any) -> bool:
    """A part that is reached from elsewhere too cannot be replaced: its rules do not hold there."""
    return not _REFERS_TO_A_FIELD.search(msgspec.json.encode(schema).decode())


def leads_into_a_list(path: Path) -> bool:
    """A list has one schema for all its elements."""
    return not all(isinstance(step, str) for step in path)


def schema_at(schema: Any, path: Path) -> Any:
    for step in path:
        if not isinstance(schema, dict):
            return None
        schema = schema.get("items") if step is EACH else schema.get("properties", {}).get(step)
    return schema


def held_to(schema: Any, path: Path, values: list[Any]) -> Any:
    """Return a copy of a schema that allows only these values at a path."""
    if not path:
        return {key: schema[key] for key in schema.keys() & {"description"}} | {"enum": values}
    step, rest = path[0], path[1:]
    properties = schema["properties"]
    return schema | {"properties": properties | {step: held_to(properties[step], rest, values)}}
