"""A code quest's commits, as the ledger knows them. The branch is only a copy of this."""

from collections.abc import Iterator
from typing import NamedTuple

from reins.ledger.attempts import ITEM, STANDING
from reins.ledger.database import Ledger
from reins.turn.log import Item

START = "start"  # the note of the commit that the work began from
SOUND = "shared rules held"  # the note of the revision under which they last did


class Landing(NamedTuple):
    key: str
    base: str
    commit: str
    at: int
    answer: str  # the patch, as JSON


def tip(ledger: Ledger) -> str | None:
    query = "SELECT landed FROM attempts WHERE landed IS NOT NULL ORDER BY id DESC LIMIT 1"
    return ledger.value(query) or ledger.note(START)


def all_landings(ledger: Ledger) -> Iterator[Landing]:
    rows = ledger.execute(
        "SELECT key, base, landed, landed_at, answer FROM attempts a"
        " JOIN rounds r ON r.id = round_id WHERE landed IS NOT NULL ORDER BY a.id"
    )
    return (Landing(*row) for row in rows)


def count(ledger: Ledger) -> int:
    commits: int = ledger.value("SELECT count(*) FROM attempts WHERE landed IS NOT NULL")
    return commits


def accepted(ledger: Ledger) -> list[Item]:
    """Return the REVIEW items that a person accepted, whose patches never land."""
    rows = ledger.execute(
        f"SELECT {ITEM} FROM {STANDING} WHERE s.state = 'REVIEW' AND s.review = 'accepted'"
        " ORDER BY s.item_id"
    )
    return [Item(*row) for row in rows]


def is_ours(ledger: Ledger, commit: str) -> bool:
    landed = ledger.value("SELECT 1 FROM attempts WHERE landed = ?", commit)
    return bool(landed) or commit == ledger.note(START)


def passed_with(ledger: Ledger, commit: str, as_of: str) -> Item | None:
    """Return the item that landed a commit, unless it had landed another by the commit `as_of`."""
    row = ledger.execute(
        "SELECT a.item_id, r.id, r.key, r.number, r.item FROM attempts a"
        " JOIN rounds r ON r.id = a.round_id WHERE a.landed = ? AND NOT EXISTS ("
        "  SELECT 1 FROM rounds later JOIN attempts b ON b.round_id = later.id"
        "  WHERE later.key = r.key AND later.number > r.number AND b.landed IS NOT NULL"
        "  AND b.id <= (SELECT id FROM attempts WHERE landed = ?))",
        (commit, as_of),
    ).fetchone()
    return Item(*row) if row else None


def earlier_landing(ledger: Ledger, item: Item) -> str | None:
    """Return the commit of the item's last round that passed before this one."""
    query = (
        "SELECT landed FROM rounds r JOIN attempts a ON a.round_id = r.id"
        " WHERE key = ? AND number < ? AND landed IS NOT NULL ORDER BY number DESC LIMIT 1"
    )
    commit: str | None = ledger.value(query, item.key, item.round)
    return commit


def is_open(ledger: Ledger, round_id: int) -> bool:
    """Say whether someone may still be at work on a round, since no turn has ended it.

    They are not told when an operator skips the item, or `scan --update` opens its next round.
    """
    query = "SELECT 1 FROM attempts WHERE round_id = ? AND state != 'TODO' AND driver != 'operator'"
    return not ledger.value(query, round_id)
