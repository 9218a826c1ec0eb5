"""Each round as a result: a line of `results.jsonl`, or a row of an export."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct

from reins.ledger.attempts import LATEST
from reins.ledger.database import Ledger
from reins.turn.log import State


class Exported(Struct):
    """Raw fields keep every digit as it was written."""

    key: str
    round: int
    state: State
    answer: Raw
    candidate: Raw
    tries: int
    turns: int
    root_cause: str | None
    facts: Raw
    spans: Raw
    model: str | None
    item: Raw
    review: Raw


# As JSON. An error or a skip holds no answer, so the round's last one may lie further back.
_RESULT = {
    "key": "json_quote(r.key)",
    "round": "r.number",
    "state": "json_quote(coalesce(a.state, 'TODO'))",
    "answer": "iif(a.state = 'PASS', a.answer, 'null')",
    "candidate": """iif(a.state = 'PASS', 'null', coalesce((
        SELECT coalesce(answer, json_quote(raw)) FROM attempts
        WHERE round_id = r.id AND raw IS NOT NULL ORDER BY turn DESC LIMIT 1
    ), 'null'))""",
    "tries": "coalesce(a.tries, 0)",
    "turns": "coalesce(a.turn, 0)",
    "root_cause": "json_quote(a.root_cause)",
    "facts": "coalesce(a.facts, '[]')",
    "spans": "coalesce(a.spans, '[]')",
    "model": """json_quote(iif(a.recalled, (
        SELECT model FROM attempts
        WHERE round_id = r.id AND raw IS NOT NULL AND NOT recalled ORDER BY turn DESC LIMIT 1
    ), a.model))""",
    "item": "r.item",
}
_REVIEW = """coalesce((
    SELECT json_object('decision', kind, 'by', who, 'why', why) FROM decisions
    WHERE round_id = r.id AND kind IN ('accepted', 'rejected')
), 'null')"""
_decode = msgspec.json.Decoder(Exported).decode


def locked_since(ledger: Ledger, attempt_id: int) -> Iterator[tuple[int, bytes]]:
    """Yield the line of each round that locked after an attempt, behind the id of its own."""
    return ledger.execute(
        f"SELECT a.id, {_line(_RESULT)} FROM attempts a CROSS JOIN rounds r ON r.id = a.round_id"
        " WHERE a.id > ? AND a.state != 'TODO' ORDER BY a.id",
        (attempt_id,),
    )


def latest(ledger: Ledger, state: str | None) -> Iterator[bytes]:
    """Yield the line of each key's latest round, with its review, in the order of the sources."""
    rows = ledger.execute(
        f"SELECT {_line(_RESULT | {'review': _REVIEW})} FROM {LATEST}"
        f" WHERE {'s.state = ?' if state else '? IS NULL'} ORDER BY s.item_id",
        (state,),
    )
    return (line for (line,) in rows)


def snapshot(ledger: Ledger, state: str | None) -> Iterator[Exported]:
    return map(_decode, latest(ledger, state))


def _line(fields: dict[str, str]) -> str:
    """Return SQL for a line of JSON. Python would take longer to fetch the parts and join them."""
    form = ",".join(f'"{name}":%s' for name in fields)
    return f"CAST(printf('{{{form}}}\n', {', '.join(fields.values())}) AS BLOB)"
