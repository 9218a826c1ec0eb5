"""Checking a table of settings against the Struct that describes it."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from reins.errors import QuestError, nearest


def read_table[Table: Struct](
    given: Any, kind: type[Table], place: str, also: Collection[str] = ()
) -> Table:
    """Build `kind` from a table that may also hold the keys in `also`, and no others."""
    if not isinstance(given, Mapping):
        raise QuestError(f"{place}: expected a table, found {type(given).__name__}")
    known = [*kind.__struct_encode_fields__, *also]
    for key in given:
        if key not in known:
            raise QuestError(f"{place}: unknown key `{key}`{nearest(str(key), known)}")
    try:
        return msgspec.convert(given, kind, strict=not issubclass(kind, FromText))
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        problem = re.sub("^Object missing required field (.*)", r"\1 is missing; add it", problem)
        raise QuestError(f"{place}: {f'`{key}: ' if key else ''}{problem}") from None
    except QuestError as error:
        raise QuestError(f"{place}: {error}") from None


class FromText(Struct, frozen=True):
    """A table whose values all arrive as text, to be read as their fields' types."""
