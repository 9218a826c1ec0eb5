"""Real turns on a ledger that is then thrown away."""

import heapq
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from itertools import islice
from pathlib import Path

from reins.drivers import manual
from reins.drivers.outcomes import Outcome
from reins.drivers.revising import current_revision
from reins.drivers.scanning import note_start
from reins.drivers.session import Session, opened
from reins.errors import ReinsError
from reins.ledger import attempts, landings, lines, rounds
from reins.ledger.rounds import Row


def _rows(session: Session) -> Iterator[Row]:
    """Yield the items that were scanned or, before any were, those of the source."""
    if not session.has_items:
        return session.quest.rows()
    return (
        (row.key, "ledger", bytes(row.item).decode())
        for row in lines.snapshot(session.ledger, None)
    )


@contextmanager
def scratch(session: Session, rows: Iterable[Row]) -> Iterator[Session]:
    with (
        tempfile.TemporaryDirectory() as folder,
        opened(Path(folder), lambda: session.quest) as copy,
    ):
        copy.is_rehearsal = True
        current_revision(copy)
        with copy.any_ledger.writing():
            if session.has_items and (tip := landings.tip(session.ledger)):
                copy.any_ledger.set_note(landings.START, tip)
            note_start(copy)
            if not rounds.add_items(copy.any_ledger, rows, update=False).added:
                raise ReinsError("the source holds no items to try")
        yield copy


def chosen(session: Session, key: str | None, count: int) -> list[Row]:
    if key is None:
        return list(islice(_rows(session), _positive(count)))
    if session.has_items:
        return [(key, "ledger", attempts.find(session.ledger, key).json)]
    if rows := list(islice((row for row in _rows(session) if row[0] == key), 1)):
        return rows
    raise ReinsError(f"no item has the key {key!r}; leave --key out to try the first")


def drawn(session: Session, count: int) -> tuple[list[Row], int]:
    """Return a sample that ignores the items' order and is the same each time, and their number."""
    total = 0

    def lot(row: Row) -> bytes:
        nonlocal total
        total += 1
        return blake2b(row[0].encode(errors="surrogatepass"), digest_size=8).digest()

    return heapq.nsmallest(_positive(count), _rows(session), key=lot), total


def _positive(count: int) -> int:
    if not isinstance(count, int) or count < 1:
        raise ReinsError(f"the number of items to try is a whole number from 1 up, not {count!r}")
    return min(count, sys.maxsize)


def try_answer(session: Session, key: str | None, answer: str | None) -> Outcome:
    """Judge an answer for an item, the first unless one is named, under the quest as it is now.

    In a code quest, no answer means the edits in the item's lent tree.
    """
    if answer is None:
        item = attempts.find(session.ledger, key or "")
        assert session.workshop
        answer = session.workshop.lender.collect_by_hand(item, None)[0].text
    rows = chosen(session, key, 1)
    with scratch(session, rows) as copy:
        return manual.submit(copy, rows[0][0], answer)
