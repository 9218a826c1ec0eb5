"""What every reader is given, and what it yields."""

import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from reins.errors import SourceError, explain
from reins.plain import encode

MAX_ITEM_CHARACTERS = 50_000_000
MAX_DEPTH = 500


class Record(Struct, frozen=True, gc=False):
    origin: str  # where it stands, for messages: `documents.jsonl:12`
    fields: dict[str, Any]
    json: str  # on one line, with numbers as they were typed
    key: str  # used if the quest names no key and there is no `id`


class Reading(Struct, frozen=True):
    """One file to read, and what the quest says about it."""

    file: BinaryIO  # seekable
    name: str
    encoding: str | None
    wanted: tuple[str, ...]  # the key, then the other fields that the quest is known to use
    sheet: str | None = None
    within: str | None = None
    quotes: bool = True


Reader = Callable[[Reading], Iterator[Record]]


_decode = msgspec.json.Decoder().decode


def record_of(value: Any, origin: str, key: str) -> Record:
    """Make a record of a Python value. Text becomes `{"text": ...}`."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    try:
        data = encode({"text": value} if isinstance(value, str) else value)
        fields = _decode(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise SourceError(f"{origin}: {explain(error)}; give plain data") from None
    if not isinstance(fields, dict):
        raise SourceError(f"{origin}: expected an object or text, found {type(value).__name__}")
    return Record(origin, fields, data.decode(), key)


def record_of_json(line: str, origin: str, key: str) -> Record:
    """Make a record that keeps its JSON as it was typed."""
    try:
        fields = _decode(line)
    except RecursionError:
        raise too_deep(origin) from None
    except msgspec.DecodeError as error:
        raise SourceError(f"{origin}: {_pointed(str(error), line)}") from None
    if type(fields) is dict:
        return Record(origin, fields, line, key)
    return record_of(fields, origin, key)


def _pointed(problem: str, line: str) -> str:
    """Show the text where a decoder's message has only a byte offset."""
    if not (found := re.search(r"\(byte (\d+)\)$", problem)):
        return f"{problem}; expected a whole JSON object"
    there = line.encode()[int(found[1]) :][:30].decode(errors="ignore")
    hint = "write null" if there.startswith(("NaN", "Inf")) else "expected a whole JSON object"
    return f"{problem[: found.start()]}at {there!r}; {hint}"


def too_deep(origin: str) -> SourceError:
    return SourceError(f"{origin}: it is nested too deeply; an item may have {MAX_DEPTH} levels")


def too_large(origin: str) -> SourceError:
    return SourceError(f"{origin}: an item may have {MAX_ITEM_CHARACTERS:,} characters; split it")
