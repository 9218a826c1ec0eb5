"""Appending to an item's Log, and reading it back."""

import sqlite3
import time
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from reins.errors import ReinsError
from reins.gate.facts import Fact, Findings, Judgement, SetAside, Span
from reins.ledger.database import Ledger
from reins.redact import redact
from reins.text import clip, encodable
from reins.turn.log import Attempt, Call, Item, Log, Request, Usage

MAX_ERROR_CHARACTERS = 2000
ITEM = "s.item_id, s.round_id, r.key, r.number, r.item"  # the columns of an Item
STANDING = "standing s JOIN rounds r ON r.id = s.round_id"
LATEST = f"{STANDING} LEFT JOIN attempts a ON a.round_id = s.round_id AND a.turn = s.turns"
BY_KEY = "s.item_id = (SELECT id FROM rounds WHERE key = ? AND number = 1)"

Entry = tuple[Item, Log, Attempt]

_COLUMNS = 31
_MOST_ROWS = 256
_MOST_CHARACTERS = 500_000  # in one statement, which copies all its rows twice
_INSERT = """
    INSERT INTO attempts (
        item_id, round_id, turn, state, tries, driver, revision, at, raw, recalled, error,
        system_id, task, tail, schema_id,
        model, sampling, tokens_in, tokens_out, cost, seconds,
        verdict, root_cause, answer, facts, set_aside, spans, grounds, base, landed, landed_at
    ) SELECT * FROM (VALUES {}) LIMIT +?  -- with a bare ?, SQLite compiles it anew each time
"""
_NULL = float("nan")  # SQLite stores it as NULL, and Python binds it far quicker than None
_SELECT = """
    SELECT a.*, system.text AS system, schema.text AS schema FROM attempts a
    LEFT JOIN texts system ON system.id = a.system_id
    LEFT JOIN texts schema ON schema.id = a.schema_id
    WHERE a.round_id = ? ORDER BY a.turn
"""
_json = msgspec.json.Encoder().encode
_facts = msgspec.json.Decoder(tuple[Fact, ...]).decode
_set_aside = msgspec.json.Decoder(tuple[SetAside, ...]).decode
_spans = msgspec.json.Decoder(tuple[Span, ...]).decode
_findings = msgspec.json.Decoder(Findings).decode


class _Row(msgspec.Struct):
    key: str
    turn: int
    size: int  # roughly, in characters
    values: list[Any]


class StaleTurn(ReinsError):
    """Someone else moved the item first; nothing was written."""

    def __init__(self, key: str, turn: int) -> None:
        super().__init__(
            f"turn {turn} of {key!r} is no longer open, so this answer was not recorded;"
            " run `reins next` to continue"
        )


class Amended(ReinsError):
    def __init__(self) -> None:
        super().__init__("the quest was amended while this command ran; run it again")


def find(ledger: Ledger, key: str) -> Item:
    """Return a key's latest round."""
    row = ledger.execute(
        f"SELECT {ITEM} FROM {STANDING} WHERE {BY_KEY}", (encodable(key),)
    ).fetchone()
    if not row:
        raise ReinsError(f"no item has the key {key!r}; `reins list` shows the keys")
    return Item(*row)


def shown_error(error: str) -> str:
    """Make an error's text fit to be stored or shown."""
    return clip(redact(encodable(error)), MAX_ERROR_CHARACTERS)


def append(ledger: Ledger, item: Item, log: Log, attempt: Attempt) -> None:
    """Record the attempt that follows `log`. The database refuses it if the item has moved on."""
    (refusal,) = append_all(ledger, [(item, log, attempt)])
    if refusal:
        raise refusal


def append_all(ledger: Ledger, entries: Sequence[Entry]) -> list[ReinsError | None]:
    """Record attempts at different items, and return for each its refusal or None."""
    return _insert(ledger, [_row(ledger, *entry) for entry in entries]) if entries else []


def _row(ledger: Ledger, item: Item, log: Log, attempt: Attempt) -> _Row:
    request, call, judgement = attempt.request, attempt.call, attempt.judgement
    values = (
        item.id,
        item.round_id,
        attempt.turn,
        attempt.state,
        attempt.tries,
        attempt.driver,
        attempt.revision,
        time.time(),
        attempt.raw and encodable(attempt.raw),
        int(attempt.recalled),
        attempt.error and shown_error(attempt.error),
        *(_request_columns(ledger, request, log) if request else (None,) * 4),
        *(_call_columns(call) if call else (None,) * 6),
        *(_judgement_columns(judgement) if judgement else (None,) * 10),
    )
    size = len(attempt.raw or "") + (len(request.task) if request else 0)
    return _Row(item.key, attempt.turn, size, [_NULL if each is None else each for each in values])


def _insert(ledger: Ledger, rows: Sequence[_Row]) -> list[ReinsError | None]:
    """Use one statement if it is small and no row is refused, and otherwise take each half."""
    is_small = len(rows) <= _MOST_ROWS and sum([row.size for row in rows]) <= _MOST_CHARACTERS
    if is_small or len(rows) == 1:
        try:
            _insert_together(ledger, rows)
            return [None] * len(rows)
        except sqlite3.IntegrityError as error:
            if "CHECK" in str(error):
                raise
            if len(rows) == 1:
                is_amended = "amended" in str(error)
                return [Amended() if is_amended else StaleTurn(rows[0].key, rows[0].turn)]
    half = len(rows) // 2
    return _insert(ledger, rows[:half]) + _insert(ledger, rows[half:])


def _insert_together(ledger: Ledger, rows: Sequence[_Row]) -> None:
    """The statement has room for a power of two, so that only a few are ever compiled."""
    room = 1 << (len(rows) - 1).bit_length()
    values: list[Any] = []
    for row in rows:
        values += row.values
    values += [_NULL] * (_COLUMNS * room - len(values))
    ledger.execute(_statement_for(room), [*values, len(rows)])


@cache
def _statement_for(rows: int) -> str:
    return _INSERT.format(", ".join([f"({', '.join('?' * _COLUMNS)})"] * rows))


def _request_columns(ledger: Ledger, request: Request, log: Log) -> tuple[Any, ...]:
    earlier = next((p.request.task for p in reversed(log) if p.request), None) if log else None
    return (
        ledger.text_id(request.system),
        None if request.task == earlier else request.task,
        request.tail,
        request.schema and ledger.text_id(request.schema),
    )


def _call_columns(call: Call) -> tuple[Any, ...]:
    usage, sampling = call.usage, _json(call.sampling).decode() if call.sampling else None
    return (call.model, sampling, usage.tokens_in, usage.tokens_out, usage.cost, call.seconds)


def _judgement_columns(judgement: Judgement) -> tuple[Any, ...]:
    facts, set_aside, spans = judgement.facts, judgement.set_aside, judgement.spans
    return (
        judgement.verdict,
        judgement.root_cause,
        judgement.answer,
        _json(facts).decode() if facts else None,
        _json(set_aside).decode() if set_aside else None,
        _json(spans).decode() if spans else None,
        _json(judgement.grounds).decode() if judgement.grounds else None,
        judgement.base,
        judgement.landed,
        judgement.landed_at,
    )


def read_log(ledger: Ledger, round_id: int) -> list[Attempt]:
    cursor = ledger.execute(_SELECT, (round_id,))
    cursor.row_factory = sqlite3.Row
    log: list[Attempt] = []
    task = ""
    for row in cursor:
        task = task if row["task"] is None else row["task"]
        spent = log[-1].tries if log else 0
        composed = row["system"] is not None
        attempt = Attempt(
            row["turn"],
            row["state"],
            row["tries"],
            row["driver"],
            row["revision"],
            Request(row["system"], task, row["tail"], row["schema"], spent) if composed else None,
            _call(row) if row["model"] else None,
            row["raw"],
            bool(row["recalled"]),
            _judgement(row) if row["verdict"] else None,
            row["error"],
            row["at"],
        )
        log.append(attempt)
    return log


def _call(row: sqlite3.Row) -> Call:
    usage = Usage(row["tokens_in"], row["tokens_out"], row["cost"])
    return Call(row["model"], msgspec.json.decode(row["sampling"] or "{}"), usage, row["seconds"])


def _judgement(row: sqlite3.Row) -> Judgement:
    return Judgement(
        row["verdict"],
        row["root_cause"],
        _facts(row["facts"] or "[]"),
        _set_aside(row["set_aside"] or "[]"),
        row["answer"],
        _spans(row["spans"] or "[]"),
        _findings(row["grounds"] or "{}"),
        row["base"],
        row["landed"],
        row["landed_at"],
    )
