"""What operators decided, by whom and why."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from reins.ledger.attempts import ITEM, STANDING
from reins.ledger.database import Ledger
from reins.ledger.rounds import open_round
from reins.redact import redact
from reins.text import encodable
from reins.turn.log import Item

Kind = Literal["amend", "skip", "retry", "accepted", "rejected"]
_MAY_RETRY = "(s.state = 'DONE' OR (s.state = 'REVIEW' AND s.review = 'rejected'))"

# How the decision on round `r`, whose last attempt is `a`, is copied to `standing`. A spot check of
# a PASS has names of its own there, so that the tally keeps it apart from the REVIEW queue.
STANDING_REVIEW = """(
    SELECT iif(a.state = 'PASS', iif(kind = 'accepted', 'confirmed', 'refuted'), kind)
    FROM decisions WHERE round_id = r.id AND kind IN ('accepted', 'rejected')
)"""


class Signature(NamedTuple):
    """Who decides and why, fit to be stored."""

    who: str
    why: str


def signed(who: str, why: str) -> Signature:
    """Sign once for many items: looking for keys in the reason costs more than a decision."""
    return Signature(encodable(who), redact(encodable(why)))


def record(ledger: Ledger, kind: Kind, round_id: int | None, signature: Signature) -> None:
    ledger.execute(
        "INSERT INTO decisions (kind, round_id, revision, who, why, at)"
        " VALUES (?, ?, (SELECT max(id) FROM revisions), ?, ?, ?)",
        (kind, round_id, *signature, time.time()),
    )
    if kind in ("accepted", "rejected"):
        item_id, review = ledger.execute(
            f"SELECT a.item_id, {STANDING_REVIEW} FROM rounds r"
            " JOIN attempts a ON a.round_id = r.id AND a.state != 'TODO' WHERE r.id = ?",
            (round_id,),
        ).fetchone()
        ledger.execute("INSERT OR IGNORE INTO tally (name) VALUES (?)", (review,))
        ledger.execute("UPDATE standing SET review = ? WHERE item_id = ?", (review, item_id))


def awaiting_review(ledger: Ledger, last: int = 0, backwards: bool = False) -> Iterator[Item]:
    """Yield the queue beyond an item's id. No read stays open, so it may be decided meanwhile."""
    beyond, order = ("<", "DESC") if backwards else (">", "ASC")
    query = (
        f"SELECT {ITEM} FROM {STANDING} WHERE s.state = 'REVIEW' AND s.review IS NULL"
        f" AND s.item_id {beyond} ? ORDER BY s.item_id {order} LIMIT 1"
    )
    while rows := ledger.execute(query, (last,)).fetchall():
        item = Item(*rows[0])
        last = item.id
        yield item


def spot_checks(ledger: Ledger) -> tuple[int, int]:
    """Count the PASSes that were checked, in any round, and those of them found wrong."""
    checked, wrong = ledger.execute(
        "SELECT count(*), total(kind = 'rejected') FROM decisions d INDEXED BY one_review"
        " CROSS JOIN attempts a ON a.round_id = d.round_id"
        " WHERE kind IN ('accepted', 'rejected') AND a.state = 'PASS'"
    ).fetchone()
    return checked, int(wrong)


def review_of(ledger: Ledger, item: Item) -> str | None:
    review: str | None = ledger.value("SELECT review FROM standing WHERE item_id = ?", item.id)
    return review


def retryable(ledger: Ledger, root_cause: str | None) -> list[int]:
    query = f"SELECT item_id FROM standing s WHERE {_MAY_RETRY} AND (?1 IS NULL OR root_cause = ?1)"
    return [item_id for (item_id,) in ledger.execute(query, (root_cause,))]


def retry(ledger: Ledger, item_id: int, signature: Signature) -> bool:
    """Open a new round for an item that is out of tries or was rejected, and for no other."""
    return _open_if(ledger, f"s.item_id = ? AND {_MAY_RETRY}", (item_id,), signature)


def retry_stale(ledger: Ledger, item_id: int, round_id: int, signature: Signature) -> bool:
    """Open a new round after one whose result no longer holds, unless it has one already."""
    return _open_if(ledger, "s.item_id = ? AND s.round_id = ?", (item_id, round_id), signature)


def _open_if(ledger: Ledger, condition: str, ids: tuple[int, ...], signature: Signature) -> bool:
    query = f"SELECT {ITEM}, r.origin FROM {STANDING} WHERE {condition}"
    if row := ledger.execute(query, ids).fetchone():
        item = Item(*row[:-1])
        record(ledger, "retry", open_round(ledger, item, row[-1], item.json), signature)
    return row is not None
