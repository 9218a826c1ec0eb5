"""Appending to an item's Log, and reading it back."""

import sqlite3
import time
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

_INSERT = f"""
    INSERT INTO attempts (
        item_id, round_id, turn, state, tries, driver, revision, at, raw, recalled, error,
        system_id, task, tail, schema_id,
        model, sampling, tokens_in, tokens_out, cost, seconds,
        verdict, root_cause, answer, facts, set_aside, spans, grounds, base, landed, landed_at
    ) VALUES ({", ".join("?" * 31)})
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
    try:
        ledger.execute(_INSERT, _row(ledger, item, log, attempt))
    except sqlite3.IntegrityError as error:
        if "amended" in str(error):
            raise Amended from None
        if "CHECK" in str(error):
            raise
        raise StaleTurn(item.key, attempt.turn) from None


def _row(ledger: Ledger, item: Item, log: Log, attempt: Attempt) -> list[Any]:
    request, call, judgement = attempt.request, attempt.call, attempt.judgement
    row = (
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
    return [_NULL if value is None else value for value in row]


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
    parts = (judgement.facts, judgement.set_aside, judgement.spans, judgement.grounds)
    return (
        judgement.verdict,
        judgement.root_cause,
        judgement.answer,
        *[_json(part).decode() if part else None for part in parts],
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
