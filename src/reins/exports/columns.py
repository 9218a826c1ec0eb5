"""Results as the rows and columns of a spreadsheet."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from reins.exports import Export
from reins.ledger.lines import Exported

MAX_FIELD_COLUMNS = 1000  # past this, names are data, and the whole value goes in one cell
_ANSWER_DEPTH = 3
_FIRST = ("key", "state")
_LAST = ("tries", "root_cause", "facts", "candidate", "review", "model")
_NO_FACTS, _NULL = Raw("[]"), Raw("null")

_decode = msgspec.json.Decoder(float_hook=Raw).decode  # a fraction stays as it was written
Place = tuple[str, ...]  # the names that lead to a value


class Number(Struct, frozen=True, gc=False):
    digits: str  # as they were written


Cell = str | Number | bool | None


class Sheet:
    """Goes through an export once to learn its columns, and again for the rows."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self._item = _Fields(depth=1)
        self._answer = _Fields(depth=_ANSWER_DEPTH)
        self._reviewed = _Fields(depth=_ANSWER_DEPTH)
        self.row_count = 0
        for row in export.rows():
            self.row_count += 1
            self._item.learn(row.item)
            if row.state == "PASS":
                self._answer.learn(row.answer)
            elif row.state == "REVIEW":
                self._reviewed.learn(row.candidate)
        self._reviewed.places.pop((), None)  # that is the column `candidate` itself
        self.header = _distinct(
            [
                *_FIRST,
                *map(_item_column, self._item.places),
                *(".".join(("answer", *place)) for place in self._answer.places),
                *_LAST,
                *(".".join(("candidate", *place)) for place in self._reviewed.places),
            ]
        )

    def rows(self) -> Iterator[list[Cell]]:
        for row in self._export.rows():
            item, answer = self._item.cells(row.item), self._answer.cells(row.answer)
            reviewed = self._reviewed.cells(row.candidate if row.state == "REVIEW" else _NULL)
            yield [row.key, row.state, *item, *answer, *_outcome(row), *reviewed]


class _Fields:
    """The columns that one JSON value of each row is spread over."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self.places: dict[Place, None] = {}

    def learn(self, value: Raw) -> None:
        found = _leaves(_decode(value), (), self._depth)
        if found.keys() <= self.places.keys():
            return
        self.places |= dict.fromkeys(found)
        if len(self.places) > MAX_FIELD_COLUMNS:
            self._depth, self.places = 0, {(): None}

    def cells(self, value: Raw) -> list[Cell]:
        if value == _NULL:
            return [None] * len(self.places)
        found = map(_leaves(_decode(value), (), self._depth).get, self.places)
        return [each if type(each) is str else _cell(each) for each in found]


def _leaves(value: Any, place: Place, depth: int) -> dict[Place, Any]:
    if not (depth and type(value) is dict and value):
        return {place: value}
    found: dict[Place, Any] = {}
    for name, member in value.items():
        if type(member) is dict:
            found |= _leaves(member, (*place, name), depth - 1)
        else:
            found[*place, name] = member
    return found


def _cell(value: Any) -> Cell:
    if value is None or isinstance(value, str | bool):
        return value
    written = msgspec.json.encode(value)
    if isinstance(value, int | Raw):
        return Number(written.decode())
    return msgspec.json.format(written, indent=0).decode()


def _outcome(row: Exported) -> list[Cell]:
    return [
        Number(str(row.tries)),
        row.root_cause,
        None if row.facts == _NO_FACTS else _cell(_decode(row.facts)),
        None if row.candidate == _NULL else _cell(_decode(row.candidate)),
        None if row.review == _NULL else _decode(row.review)["decision"],
        row.model,
    ]


def _item_column(place: Place) -> str:
    """Keep a field's name, so that the file can be scanned, unless it would pass for a result."""
    if not place:
        return "item"
    name = place[0]
    taken = name in _FIRST or name in _LAST or name.partition(".")[0] in ("answer", "candidate")
    return f"item.{name}" if taken else name


def _distinct(names: list[str]) -> list[str]:
    used: dict[str, None] = {}
    for name in names:
        while name in used:
            name += "_"
        used[name] = None
    return list(used)
