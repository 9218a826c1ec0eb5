"""One run of the loop: starting on items as there is room for them, and knowing when to end."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from reins.backends.backend import Backend, BackendError
from reins.drivers.loop.budget import Budget
from reins.drivers.loop.lane import Closed, Lane
from reins.drivers.loop.limits import Limits, Progress
from reins.drivers.loop.muster import Muster
from reins.drivers.loop.patience import Hope, Patience
from reins.drivers.loop.place import Place
from reins.drivers.loop.scribe import Scribe
from reins.drivers.loop.supply import Supply
from reins.drivers.loop.worker import Worker
from reins.drivers.plan import the_plan
from reins.drivers.session import Session
from reins.ledger import attempts, claims, reports, results
from reins.ledger.database import Ledger
from reins.text import plural
from reins.turn.compose import Rung, climb
from reins.turn.log import Attempt, Item, Log
from reins.turn.turn import Terms

GRACE_SECONDS = 5.0
PUBLISH_SECONDS = 0.2
POLL_SECONDS = 0.2  # while other loops hold all that remains
MOST_SET_ASIDE_IN_A_ROW = 100


class Run:
    def __init__(
        self,
        session: Session,
        terms: Terms,
        backends: Mapping[Rung | None, Backend],
        limits: Limits,
        place: Place,
    ) -> None:
        quest, ledger = session.quest, Ledger(session.folder)
        self.quest, self.terms, self.ledger, self.limits = quest, terms, ledger, limits
        self.workshop = session.workshop
        self.edits_trees = quest.gate.shape.edits_trees
        self.screens = bool(quest.gate.screening.rules)
        self.patience = Patience(limits.max_errors)
        self.plan = the_plan()
        self.scribe = Scribe(ledger, self._publish_now_and_then)
        self.place, self.threads = place, place.threads
        self.muster = Muster()
        self.judges = asyncio.Semaphore(place.judges)
        self.narrower = asyncio.Lock()  # a pattern's time limit counts the other threads' time too
        self.budget = Budget(limits, self.stop) if limits.max_cost or limits.max_tokens else None
        self.stopping: str | None = None
        self.notice = ""
        self._ladder = quest.ladder
        self._lanes = {
            rung: Lane(backend, limits, 2 * place.judges, self.stop)
            for rung, backend in backends.items()
        }
        self._name = ""
        self._supply = Supply(self.scribe, limits.max_items)
        self._opening: asyncio.Task[None] | None = None
        self._workers: set[asyncio.Task[None]] = set()
        self._resting: set[asyncio.Future[None]] = set()
        self._changed = asyncio.Event()
        self._failure: BaseException | None = None
        self._places = self._turns = self._locked = self._set_aside = 0
        self._first_set_aside = ""
        self._published_at = 0.0
        self._states = reports.tally(ledger)
        has_worked = limits.keep_going or self._states["PASS"] or self._states["REVIEW"]
        self._hope = Hope(is_settled=bool(has_worked))
        self._goal = min(self._states["TODO"], limits.max_items or self._states["TODO"])

    def progress(self, is_last: bool = False) -> Progress:
        notice = self.notice and attempts.shown_error(self.notice)
        return Progress(self._states, self._goal, self._locked, self._turns, notice, is_last)

    async def to_the_end(self) -> str | None:
        """Return why work is left, or None if none is."""
        if seconds := self.limits.max_time:
            reason = f"the budget of {seconds:g} s (--max-time) is spent"
            asyncio.get_running_loop().call_later(seconds, self.stop, reason, True)
        with claims.living_loop(self.ledger) as self._name:
            try:
                await self._feed()
            except Exception as error:
                self._fail(error)
            if self._workers:
                await asyncio.wait(self._workers)
            for lane in self._lanes.values():
                await lane.relay.close()
            await self.scribe.finish()
        results.publish(self.ledger)
        self._states = reports.tally(self.ledger)
        if self._failure:
            raise self._failure
        return self._why_work_is_left()

    def stop(self, reason: str, grace: bool = False) -> None:
        """Start no more calls. With `grace`, those in flight have only a moment to come back."""
        if grace:
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self.cancel)
        if self.stopping is None:
            self.stopping = reason
            for lane in self._lanes.values():
                lane.close()
            if self.budget:
                self.budget.close()
            for sleeper in self._resting:
                _wake(sleeper)
            self._changed.set()

    def interrupt(self) -> None:
        self.stop("interrupted", grace=True)
        # A program may be about to act on the world, which is what Ctrl-C is meant to prevent.
        backends = (lane.backend for lane in self._lanes.values() if lane.is_calling)
        if not all(backend.finishes_on_interrupt for backend in backends):
            self.cancel()

    def cancel(self) -> None:
        for worker in self._workers:
            worker.cancel()

    async def lane_for(self, log: Log) -> Lane:
        self._opening = self._opening or asyncio.create_task(self._open())
        if not self._opening.done():
            await asyncio.shield(self._opening)
        return self._lanes[climb(self._ladder, log) if self._ladder else None]

    def count(self, attempt: Attempt) -> None:
        self._turns += 1
        self._locked += attempt.state != "TODO"
        if not self._hope.is_settled and (reason := self._hope.lost_by(attempt)):
            self.stop(reason)

    async def rest(self, seconds: float) -> None:
        """Sleep without taking up a place that another item could use."""
        loop = asyncio.get_running_loop()
        sleeper: asyncio.Future[None] = loop.create_future()
        loop.call_later(0 if self.stopping else seconds, _wake, sleeper)
        self._resting.add(sleeper)
        self._changed.set()
        try:
            await sleeper
        finally:
            self._resting.discard(sleeper)

    async def set_aside(self, item: Item, error: str) -> None:
        self._set_aside += 1
        self._first_set_aside = self._first_set_aside or f"{item.key!r}: {error}"
        if self.patience.set_aside_in_a_row >= MOST_SET_ASIDE_IN_A_ROW:
            self.stop(f"{MOST_SET_ASIDE_IN_A_ROW} items in a row were set aside, the last: {error}")
        await self.scribe.write(claims.set_aside, item, self._name)

    async def _open(self) -> None:
        """Open the ladder's models too, so that a missing key is found now and not at night."""
        try:
            for lane in self._lanes.values():
                backend = lane.backend
                self.notice = f"starting {backend.label}"
                await backend.open()
        except BackendError as error:
            self.stop(f"{backend.label}: {error}")
        except Exception as error:
            self._fail(error)

    async def _feed(self) -> None:
        supply = self._supply
        while not self.stopping:
            self._changed.clear()
            # More than the width, so that calls go on while finished ones wait for their sync.
            width = max(lane.pace.width for lane in self._lanes.values())
            self._places = width + max(width, self.place.backlog, supply.ahead // 4)
            self._places += min(len(self._resting), 100 * width)
            while supply.ready and len(self._workers) < self._places:
                worker = asyncio.create_task(self._work(supply.ready.popleft()))
                worker.add_done_callback(self._ended)
                self._workers.add(worker)
            was_idle = not self._workers
            if await supply.top_up(self._name, self._places - len(self._workers)):
                continue
            if was_idle and not supply.others_are_working:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._changed.wait()

    async def _work(self, work: claims.Work) -> None:
        """Finish an item, and then others for as long as some are ready."""
        ready = self._supply.ready
        while True:
            try:
                await Worker(self, work).finish_item()
            except Closed:
                return
            except attempts.StaleTurn as stale:  # an operator skipped or updated it meanwhile
                self.notice = str(stale)
                await self.scribe.write(claims.release, work.item, self._name)
            if self.stopping or not ready or len(self._workers) > self._places:
                return
            work = ready.popleft()
            if len(ready) <= self._supply.ahead // 2:
                self._changed.set()

    def _ended(self, worker: asyncio.Task[None]) -> None:
        self._workers.discard(worker)
        self._changed.set()
        if not worker.cancelled() and (error := worker.exception()):
            if isinstance(error, attempts.Amended):
                self.stop(str(error), grace=True)
            else:
                self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop(str(error))
        self.cancel()

    def _publish_now_and_then(self) -> None:
        if time.monotonic() - self._published_at > PUBLISH_SECONDS:
            results.publish(self.ledger)
            self._states = reports.tally(self.ledger)
            self._published_at = time.monotonic()

    def _why_work_is_left(self) -> str | None:
        if not self._states["TODO"]:
            return None
        if self.stopping:
            return self.stopping
        if self._set_aside:
            return (
                f"{plural(self._set_aside, 'item')} set aside after errors, such as"
                f" {self._first_set_aside}. `reins list --state TODO` shows each error"
            )
        if self._supply.is_spent:
            return None
        return f"the rest is claimed by {', '.join(claims.holders(self.ledger)) or 'others'}"


def _wake(sleeper: asyncio.Future[None]) -> None:
    if not sleeper.done():
        sleeper.set_result(None)
