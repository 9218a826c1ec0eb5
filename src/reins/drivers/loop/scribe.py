"""Group commit: whatever is waiting goes into one transaction, and shares its sync."""

import asyncio
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from typing import Any

from reins.ledger import attempts
from reins.ledger.database import Ledger
from reins.threads import Threads
from reins.turn.log import Attempt, Item, Log

# A commit costs as much as many turns, so however quick the disk, they are this far apart.
GATHER_SECONDS = 0.005


class _Group:
    def __init__(self) -> None:
        self.entries: list[attempts.Entry] = []
        self.writes: list[Callable[[], Any]] = []
        self.appended: list[asyncio.Future[None]] = []
        self.written: list[asyncio.Future[Any]] = []

    def settle(self, outcomes: Iterable[Any]) -> None:
        """Give each waiter its result or its error, those of the entries first."""
        for future, outcome in zip(self.appended + self.written, outcomes, strict=False):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)


class Scribe:
    """The only user of the loop's connection.

    Statements run on the event loop, since passing the GIL to a thread costs more than it frees.
    The two steps that can wait, for another writer and for the sync, run in a thread.
    """

    def __init__(self, ledger: Ledger, after_commit: Callable[[], None]) -> None:
        self._ledger = ledger
        self._after_commit = after_commit
        self._threads = Threads()
        self._next = _Group()
        self._writing: asyncio.Task[None] | None = None
        self._last_began = 0.0
        self._failure: Exception | None = None

    def append(self, item: Item, log: Log, attempt: Attempt) -> asyncio.Future[None]:
        """Return a future that is done once the attempt is safely on disk."""
        self._next.entries.append((item, log, attempt))
        self._next.appended.append(future := self._promise())
        return future

    def write[T, *Arguments](
        self, statements: Callable[[Ledger, *Arguments], T], *arguments: *Arguments
    ) -> asyncio.Future[T]:
        """Return a future that is done once what `statements` wrote is safely on disk."""
        self._next.writes.append(partial(statements, self._ledger, *arguments))
        self._next.written.append(future := self._promise())
        return future

    async def finish(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)
        if self._failure:
            raise self._failure

    def _promise(self) -> asyncio.Future[Any]:
        self._writing = self._writing or asyncio.create_task(self._write_all())
        return self._writing.get_loop().create_future()

    async def _write_all(self) -> None:
        while self._next.entries or self._next.writes:
            await asyncio.sleep(self._last_began + GATHER_SECONDS - time.monotonic())
            self._last_began = time.monotonic()
            group, self._next = self._next, _Group()
            try:
                group.settle(await self._commit(group))
            except Exception as error:  # the disk's, and so it concerns every writer
                self._ledger.roll_back()
                self._failure = error
                group.settle(repeat(error))
        self._writing = None

    async def _commit(self, group: _Group) -> list[Any]:
        ledger = self._ledger
        if self._failure:
            raise self._failure
        if not ledger.begin_if_free():
            await self._threads.wait_for(ledger.begin)
        results = [write() for write in group.writes]
        refusals: list[Any] = attempts.append_all(ledger, group.entries)
        await self._threads.wait_for(ledger.commit)
        self._after_commit()
        return refusals + results
