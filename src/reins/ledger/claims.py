"""Claims, which keep workers off each other's items.

A loop's claims last as long as it holds the lock on its file. Any other claim expires.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import Struct

from reins import posix
from reins.errors import ReinsError
from reins.ledger.attempts import ITEM, read_log
from reins.ledger.database import Ledger
from reins.turn.log import Attempt, Item

_OPEN = "standing INDEXED BY queue WHERE state = 'TODO'"
# Items whose last turns were errors go last, so that they never keep the others waiting.
_FIRST_HELD_BY = "AND holder IS ? ORDER BY errors, item_id LIMIT ?"
_ASIDE = " (set aside)"


class Work(Struct):
    item: Item
    log: list[Attempt]
    set_aside: bool  # by an earlier run


def _loops(ledger: Ledger) -> Path:
    return ledger.state_folder / "loops"


@contextmanager
def living_loop(ledger: Ledger) -> Iterator[str]:
    """Yield the name under which a loop holds its claims. They are free once it has ended."""
    name = f"loop-{os.getpid()}-{os.urandom(4).hex()}"
    with ExitStack() as stack:
        # Under the write lock, no other loop is between making its file and locking it.
        with ledger.writing():
            _loops(ledger).mkdir(exist_ok=True)
            for path in _loops(ledger).iterdir():
                if not posix.is_locked(path):
                    path.unlink(missing_ok=True)
            stack.enter_context(posix.locked(_loops(ledger) / name))
            stack.callback((_loops(ledger) / name).unlink, missing_ok=True)
            free_lapsed(ledger)
        yield name


def _is_live(ledger: Ledger, holder: str, expires: float | None) -> bool:
    if expires is None:
        return posix.is_locked(_loops(ledger) / holder.removesuffix(_ASIDE))
    return expires > time.time()


def _claims(ledger: Ledger) -> list[tuple[str, float | None, int]]:
    query = f"SELECT holder, expires, count(*) FROM {_OPEN} AND holder > '' GROUP BY 1, 2"
    return ledger.execute(query).fetchall()


def free_lapsed(ledger: Ledger) -> None:
    for holder, expires, _ in _claims(ledger):
        if not _is_live(ledger, holder, expires):
            ledger.execute(
                "UPDATE standing SET holder = NULL"
                " WHERE state = 'TODO' AND holder = ? AND expires IS ?",
                (holder, expires),
            )


def holders(ledger: Ledger) -> dict[str, int]:
    """Count the live claims by who holds them."""
    counts: dict[str, int] = {}
    for holder, expires, count in _claims(ledger):
        if _is_live(ledger, holder, expires):
            counts[holder] = counts.get(holder, 0) + count
    return counts


def other_loops_are_working(ledger: Ledger, name: str) -> bool:
    return any(
        holder != name and expires is None and not holder.endswith(_ASIDE)
        for holder, expires, _ in _claims(ledger)
    )


def first_open(ledger: Ledger, holder: str | None, count: int) -> list[Work]:
    """Return the items that are next in line among a holder's, or among the unclaimed."""
    rows = ledger.execute(
        f"SELECT {ITEM}, s.turns, s.set_aside FROM standing s INDEXED BY queue"
        f" CROSS JOIN rounds r ON r.id = s.round_id WHERE state = 'TODO' {_FIRST_HELD_BY}",
        (holder, count),
    ).fetchall()
    return [
        Work(Item(*row[:5]), read_log(ledger, row[1]) if row[5] else [], bool(row[6]))
        for row in rows
    ]


def take(ledger: Ledger, loop: str, count: int) -> list[Work]:
    taken = first_open(ledger, None, count)
    ledger.execute(
        "UPDATE standing SET holder = ?, expires = NULL"
        f" WHERE item_id IN (SELECT item_id FROM {_OPEN} {_FIRST_HELD_BY})",
        (loop, None, count),
    )
    return taken


def hold(ledger: Ledger, item: Item, holder: str | None, seconds: float = 0) -> None:
    """Claim an item for a time or, with no holder, free it."""
    ledger.execute(
        "UPDATE standing SET holder = ?, expires = ? WHERE item_id = ? AND state = 'TODO'",
        (holder, time.time() + seconds, item.id),
    )


def release(ledger: Ledger, item: Item, loop: str) -> None:
    ledger.execute(
        "UPDATE standing SET holder = NULL WHERE item_id = ? AND round_id = ? AND holder = ?",
        (item.id, item.round_id, loop),
    )


def set_aside(ledger: Ledger, item: Item, loop: str) -> None:
    """Keep loops off an item until this one ends, and tell later ones that it is troublesome."""
    ledger.execute(
        "UPDATE standing SET holder = ?, set_aside = 1 WHERE item_id = ? AND round_id = ?",
        (loop + _ASIDE, item.id, item.round_id),
    )


def refuse_if_held(ledger: Ledger, item: Item, claimant: str | None) -> None:
    query = "SELECT holder, expires FROM standing WHERE item_id = ?"
    holder, expires = ledger.execute(query, (item.id,)).fetchone()
    if holder is None or (holder == claimant and expires) or holder.endswith(_ASIDE):
        return
    if _is_live(ledger, holder, expires):
        until = time.strftime("until %H:%M:%S", time.localtime(expires)) if expires else "just now"
        raise ReinsError(
            f"{item.key!r} is claimed by {holder!r} {until}; nothing was recorded."
            " Run `reins next` for another item, or give --claim if that claim is yours"
        )
