"""Taking one item from turn to turn, until it locks or has to be put down."""

import asyncio
import time
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.backends.backend import BackendError, Trouble
from reins.drivers.hearing import WrongGate, in_time, question
from reins.drivers.loop.breaker import backoff
from reins.drivers.loop.lane import Lane
from reins.drivers.loop.patience import Streak, Then
from reins.errors import ReinsError
from reins.gate.rules import CannotJudge, NeedsTime
from reins.ledger.claims import Work
from reins.turn.log import Call, Request
from reins.turn.turn import Effect, Turn

if TYPE_CHECKING:
    from reins.drivers.code.workshop import Workshop
    from reins.drivers.loop.run import Run


class Worker:
    """What it remembers concerns when to call. Prompts and verdicts come from the Log alone."""

    def __init__(self, run: Run, work: Work) -> None:
        self.run = run
        self.work = work
        self.streak = Streak(work.set_aside)
        self.trouble: Trouble | None = None
        self.lane: Lane | None = None  # the one that this turn has entered and not yet left
        self.round = 0
        self.held = ExitStack()  # until the turn is recorded

    async def finish_item(self) -> None:
        run, item, log = self.run, self.work.item, self.work.log
        while not run.stopping:
            turn = Turn(run.terms, item, log, "loop")
            self.trouble = None
            await self._take(turn)
            assert turn.attempt
            log.append(turn.attempt)
            run.count(turn.attempt)
            if turn.attempt.state != "TODO" or (turn.error and not await self._bear(turn)):
                return

    async def _take(self, turn: Turn) -> None:
        run = self.run
        try:
            for effect in run.plan.walk(turn):
                if effect is Effect.GENERATE:
                    await self._generate(turn)
                elif effect is Effect.RECORD:
                    assert turn.attempt
                    self._report(turn)
                    await run.scribe.append(turn.item, turn.log, turn.attempt)
                    if run.workshop and turn.attempt.state == "PASS":
                        await self._publish(run.workshop)
                elif effect is Effect.JUDGE or run.screens:
                    await self._hear(effect, turn)
        finally:
            self._leave()
            if run.workshop:
                self.held.close()

    async def _generate(self, turn: Turn) -> None:
        assert turn.request
        lane, budget = await self.run.lane_for(turn.log), self.run.budget
        backend = lane.backend
        if backend.narrows and turn.log:
            narrow = partial(self.run.quest.narrowed, turn.request, turn)
            async with self.run.narrower:
                narrowed: Request = await self.run.threads.wait_for(narrow)
            if backend.can_follow(narrowed):
                turn.request = narrowed
        if turn.item.round > 1:
            turn.request = replace(turn.request, round=turn.item.round)
        reservation = await budget.reserve(backend, turn.request) if budget else None
        self.round, self.lane = await lane.enter(turn.request), lane
        started = time.monotonic()
        try:
            if self.run.edits_trees:
                call = partial(lane.call, is_singled_out=self.streak.is_singled_out)
                turn.reply = await self.run.place.edit(turn.request, turn.log, call)
            else:
                turn.reply = await lane.call(turn.request, self.streak.is_singled_out)
            usage = turn.reply.usage
        except BackendError as error:
            turn.error, self.trouble = f"{backend.label}: {error}", error.trouble
            usage = error.usage
        finally:
            lane.hang_up(answered=turn.reply is not None)
        if budget and reservation:
            budget.settle(reservation, usage, turn.reply)
        turn.call = Call(
            backend.label, backend.sampling(turn.request), usage, time.monotonic() - started
        )

    async def _hear(self, effect: Effect, turn: Turn) -> None:
        run = self.run
        ask, waits = question(run.quest, run.workshop, effect, turn, self.held, run.place.away)
        try:
            try:
                if waits:
                    raise NeedsTime
                await run.muster.join()
                turn.judgement = ask(True)
            except NeedsTime:
                with self.lane.awaiting_a_judge() if self.lane else nullcontext(), in_time():
                    async with run.judges:
                        turn.judgement = await run.threads.wait_for(lambda: ask(False))
        except CannotJudge as error:
            turn.error = str(error)
            if isinstance(error, WrongGate):
                run.stop(f"{error}; {error.way_out}", grace=True)
        except asyncio.CancelledError:
            if not turn.call:
                raise
            # The answer is paid for. Recorded as an error, it is judged by the next run.
            turn.error = "the loop stopped before this answer was judged"

    async def _publish(self, workshop: Workshop) -> None:
        try:
            await self.run.threads.wait_for(workshop.publish)
        except ReinsError as error:
            self.run.stop(str(error))  # the work under way can still be recorded

    def _report(self, turn: Turn) -> None:
        """Tell the breaker how the turn went, before another call can take its place."""
        run, lane = self.run, self.lane
        if turn.error is None:
            if turn.reply:
                run.patience.succeeded(self.streak)
            if lane:
                lane.breaker.succeeded()
        elif not run.stopping:
            run.notice = f"{turn.item.key}: {turn.error}"
            if self.trouble is Trouble.FATAL:
                run.stop(turn.error, grace=True)
            if lane and run.patience.blames_the_backend(self.streak, self.trouble):
                lane.breaker.failed(self.round, time.monotonic(), turn.error)
        self._leave()

    def _leave(self) -> None:
        lane, self.lane = self.lane, None
        if lane:
            lane.leave()

    def _is_unfit(self, turn: Turn) -> bool:
        """Say whether the item cannot be screened, composed or judged, whatever a model says."""
        from reins.drivers.vetting import defeats_the_gate

        if not turn.request:
            return True
        return turn.reply is not None and defeats_the_gate(self.run.quest.gate, turn.item.json)

    async def _bear(self, turn: Turn) -> bool:
        """Wait out an error and return True, or set the item aside and return False."""
        run, limits, error = self.run, self.run.limits, turn.error or ""
        then = run.patience.after(
            self.streak, Trouble.ITEM if self._is_unfit(turn) else self.trouble
        )
        if then is Then.SET_ASIDE:
            await run.set_aside(self.work.item, error)
            return False
        if then is Then.TRIP:
            (await run.lane_for(turn.log)).give_up(error)
        if then is not Then.GO_ON:
            await run.rest(backoff(limits, min(self.streak.errors, limits.max_errors - 1)))
        return True
