"""A retry whose schema is held to the values that rules have said its fields must be."""

from contextlib import suppress
from typing import Any

import msgspec

from reins.errors import QuestError
from reins.gate.paths import parse_path
from reins.quest.schema_parts import held_to, is_a_tree, leads_into_a_list, schema_at
from reins.turn.log import Request


def with_known_values(request: Request, schema: Any, known: dict[str, Any]) -> Request:
    """Return the request itself if the quest's schema can hold none of them."""
    held = asked = msgspec.json.decode(request.schema or "null")  # it may be narrowed already
    for where, value in known.items() if is_a_tree(schema) else ():
        with suppress(QuestError):  # a rule may call a place what it likes
            path = parse_path(where)
            if path and not leads_into_a_list(path) and isinstance(schema_at(held, path), dict):
                held = held_to(held, path, _with_a_way_out(value, schema_at(schema, path)))
    if held is asked:
        return request
    return msgspec.structs.replace(request, schema=msgspec.json.encode(held).decode())


def _with_a_way_out(value: Any, part: dict[str, Any]) -> list[Any]:
    """A model that finds nothing there may still say so, and fail."""
    kinds = (each.get("type", ()) for each in part.get("anyOf", [part]) if isinstance(each, dict))
    may_be_null = any("null" in kind for kind in kinds)
    return [value, None] if may_be_null and value is not None else [value]
