"""Group commit: whatever is waiting goes into one transaction, and shares its sync."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from reins.errors import ReinsError
from reins.ledger.database import Ledger
from reins.threads import Threads

# A commit costs as much as many turns, so however quick the disk, they are this far apart.
GATHER_SECONDS = 0.01
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Write = tuple[Callable[..., Any], tuple[Any, ...], asyncio.Future[Any]]


class Scribe:
    """The only user of the loop's connection.

    Statements run on the event loop, where they do not fight it for the GIL. The two steps that
    can wait, for another writer and for the sync, run in a thread.
    """

    def __init__(self, ledger: Ledger, after_commit: Callable[[], None]) -> None:
        self._ledger = ledger
        self._after_commit = after_commit
        self._threads = Threads()
        self._waiting: list[Write] = []
        self._writing: asyncio.Task[None] | None = None
        self._last_began = 0.0
        self._failure: Exception | None = None

    def write(
        self, statements: Callable[[Ledger, *Arguments], T], *arguments: *Arguments
    ) -> asyncio.Future[T]:
        """Return a future that is done once what `statements` wrote is safely on disk."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((statements, arguments, future))
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_all())
        return future

    async def finish(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)
        if self._failure:
            raise self._failure

    async def _write_all(self) -> None:
        while self._waiting:
            group: list[Write] = []
            try:
                if self._failure:
                    raise self._failure
                await asyncio.sleep(self._last_began + GATHER_SECONDS - time.monotonic())
                self._last_began = time.monotonic()
                if not self._ledger.begin_if_free():
                    await self._threads.wait_for(self._ledger.begin)
                group, self._waiting = self._waiting, []
                outcomes = self._outcomes(group)
                await self._threads.wait_for(self._ledger.commit)
                self._after_commit()
            except Exception as error:
                self._ledger.roll_back()
                self._failure = error
                group, self._waiting = group + self._waiting, []
                outcomes = [(None, error)] * len(group)
            for (_, _, future), (result, refusal) in zip(group, outcomes, strict=True):
                if future.cancelled():
                    continue
                if refusal:
                    future.set_exception(refusal)
                else:
                    future.set_result(result)
        self._writing = None

    def _outcomes(self, group: list[Write]) -> list[tuple[Any, Exception | None]]:
        """A refusal concerns one writer; any other failure is the disk's, and concerns them all."""
        outcomes: list[tuple[Any, Exception | None]] = []
        for statements, arguments, _ in group:
            try:
                outcomes.append((statements(self._ledger, *arguments), None))
            except ReinsError as refusal:
                outcomes.append((None, refusal))
        return outcomes
