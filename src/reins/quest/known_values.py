"""A retry whose schema is held to the values that rules have said its fields must be."""

from typing import Any

import msgspec

from reins.errors import QuestError
from reins.gate.paths import parse_path
from reins.gate.schema import Validator
from reins.quest.schema_parts import held_to, is_a_tree, leads_into_a_list, schema_at
from reins.redact import HIDDEN
from reins.turn.log import Request


def with_known_values(request: Request, schema: Any, known: dict[str, Any]) -> Request:
    """Return the request itself if the quest's schema can hold none of them."""
    if not is_a_tree(schema):
        return request
    offers = {where: _offer(schema, where, value) for where, value in known.items()}
    if not any(offers.values()):
        return request
    held = msgspec.json.decode(request.schema or "null")  # it may be narrowed already
    for where, values in offers.items():
        # A field is gone from the schema once the object around it is held to null.
        if values and schema_at(held, path := parse_path(where)) is not None:
            held = held_to(held, path, values)
    return msgspec.structs.replace(request, schema=msgspec.json.encode(held).decode())


def _offer(schema: Any, where: str, value: Any) -> list[Any]:
    """Return the value, and null for a model that finds nothing there; or nothing at all."""
    try:
        path = parse_path(where)
    except QuestError:  # a rule may call a place what it likes
        return []
    # Services cannot be held to a list or an object, and what was hidden is no longer right.
    if isinstance(value, list | dict) or HIDDEN in str(value):
        return []
    if not path or leads_into_a_list(path):
        return []
    if not isinstance(part := schema_at(schema, path), dict):
        return []
    breaches = Validator(part | {"$defs": schema.get("$defs", {})}).breaches
    if breaches(value):
        return []
    return [value] if value is None or breaches(None) else [value, None]
