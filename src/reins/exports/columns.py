"""Results as the rows and columns of a spreadsheet."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw

from reins.exports import Export
from reins.ledger.reports import Exported

MAX_FIELD_COLUMNS = 1000  # past this, names are data, and the whole value goes in one cell
_ANSWER_DEPTH = 3
_FIRST = ("key", "state")
_LAST = ("tries", "root_cause", "facts", "candidate", "review", "model")
_BRACE, _NO_FACTS, _NULL = ord("{"), Raw("[]"), Raw("null")

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_plain: Callable[[Raw], str | bool | None] = msgspec.json.Decoder().decode
_unescaped = msgspec.json.Decoder(float_hook=Raw).decode
Place = tuple[str, ...]  # the names that lead to a value


class Number(NamedTuple):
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
        found = _leaves(value, (), self._depth, {})
        if found.keys() <= self.places.keys():
            return
        self.places |= dict.fromkeys(found)
        if len(self.places) > MAX_FIELD_COLUMNS:
            self._depth, self.places = 0, {(): None}

    def cells(self, value: Raw) -> list[Cell]:
        found = _leaves(value, (), self._depth, {})
        return [_cell(found[place]) if place in found else None for place in self.places]


def _leaves(value: Raw, place: Place, depth: int, found: dict[Place, Raw]) -> dict[Place, Raw]:
    if depth and memoryview(value)[0] == _BRACE and (members := _members(value)):
        for name, member in members.items():
            _leaves(member, (*place, name), depth - 1, found)
    else:
        found[place] = value
    return found


def _cell(value: Raw) -> Cell:
    first = memoryview(value)[0]
    if first in b'"tfn':
        return _plain(value)
    if first in b"[{":
        return msgspec.json.format(msgspec.json.encode(_unescaped(value)), indent=0).decode()
    return Number(bytes(value).decode())


def _outcome(row: Exported) -> list[Cell]:
    review = msgspec.json.decode(row.review)
    return [
        Number(str(row.tries)),
        row.root_cause,
        None if row.facts == _NO_FACTS else _cell(row.facts),
        _cell(row.candidate),
        review and review["decision"],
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
