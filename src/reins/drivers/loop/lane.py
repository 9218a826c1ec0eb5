"""One backend as the loop sees it: who may call it now, and when to give up on it."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reins.backends.backend import Backend, BackendError, TimedOut, Trouble
from reins.drivers.loop.breaker import Breaker
from reins.drivers.loop.deadlines import Deadlines
from reins.drivers.loop.limits import Limits
from reins.drivers.loop.pace import Pace
from reins.drivers.loop.relay import Relay
from reins.text import plural
from reins.turn.log import Reply, Request

RATE_LIMIT_PATIENCE_SECONDS = 600.0
CHARACTERS_PER_TOKEN = 3  # a cautious guess, until the server has counted


class Closed(Exception):
    """The loop is stopping, so this turn is dropped before it has cost anything."""


class Lane:
    def __init__(
        self, backend: Backend, limits: Limits, most_unjudged: int, stop: Callable[[str], None]
    ) -> None:
        self.backend = backend
        backend.timeout = limits.timeout
        self.relay = Relay(backend)
        self.breaker = Breaker(limits)
        self.pace = Pace(limits, backend.most_calls)
        self._most_unjudged = most_unjudged
        self._limits = limits
        self._deadlines = Deadlines(limits.timeout)
        self._stop = stop
        self._waiting: deque[tuple[asyncio.Future[None], Request]] = deque()
        self._last_answer_tokens = 0
        self._calling = 0
        self._undecided = 0  # turns that have been let in and may yet succeed
        self._unjudged = 0
        self._limited_since: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._closed = False

    @property
    def is_calling(self) -> bool:
        return self._calling > 0

    async def enter(self, request: Request) -> int:
        """Wait to call, and return the breaker's round. `hang_up` and `leave` must follow."""
        if not (self._waiting or self._closed) and self._has_room():
            self._let_in(request)
        else:
            admitted: asyncio.Future[None] = asyncio.Future()
            self._waiting.append((admitted, request))
            self._admit()
            await admitted
        return self.breaker.round

    async def call(self, request: Request, is_singled_out: bool) -> Reply:
        """An item that `is_singled_out` for rate limits does not slow the others down."""
        started, guessed = time.monotonic(), self._tokens_of(request)
        task = self._deadlines.watch(started)
        try:
            reply = await self.relay.generate(request)
        except asyncio.CancelledError:
            if not self._deadlines.is_to_blame(task):
                raise
            raise TimedOut(self._limits.timeout) from None
        except BackendError as error:
            if is_singled_out:
                raise
            if error.trouble is Trouble.RATE_LIMIT:
                self._limited(started, error)
            elif error.retry_after:
                wait = min(error.retry_after, RATE_LIMIT_PATIENCE_SECONDS)
                self.pace.pause(time.monotonic() + wait)
            raise
        finally:
            self._deadlines.release(task)
        self._limited_since = None
        self.pace.succeeded(started, time.monotonic())
        if self._limits.tpm and reply.usage.tokens_in is not None:
            self._last_answer_tokens = reply.usage.tokens_out or 0
            self.pace.used(reply.usage.tokens_in + self._last_answer_tokens - guessed)
        return reply

    def hang_up(self, answered: bool) -> None:
        self._calling -= 1
        if answered:  # after an error, no call may start until the breaker has heard of it
            self._admit()

    @contextmanager
    def awaiting_a_judge(self) -> Iterator[None]:
        """Count an answer among those for which the gate needs time. `leave` must follow."""
        self._unjudged += 1
        try:
            yield
        finally:
            self._unjudged -= 1

    def leave(self) -> None:
        """End a turn, once the breaker knows how it went."""
        self._undecided -= 1
        self._admit()

    def give_up(self, error: str) -> None:
        """Trip the breaker, unless one of the turns still under way succeeds."""
        self.breaker.open(error)
        self._admit()

    def close(self) -> None:
        self._closed = True
        self._admit()

    def _tokens_of(self, request: Request) -> float:
        if not self._limits.tpm:
            return 0
        return request.characters / CHARACTERS_PER_TOKEN + self._last_answer_tokens

    def _limited(self, started: float, error: BackendError) -> None:
        now = time.monotonic()
        self._limited_since = self._limited_since or now
        self.pace.refused(started, now, error.retry_after)
        if self.pace.paused_until - self._limited_since > RATE_LIMIT_PATIENCE_SECONDS:
            self._stop(f"{self.backend.label} allows no call within ten minutes: {error}")

    def _admit(self) -> None:
        if not self._undecided and self.breaker.is_open and not self._closed:
            self._stop(
                f"the circuit breaker tripped after {plural(self._limits.max_errors, 'round')} of"
                f" errors, the last: {self.breaker.last_error}"
            )
        while self._waiting and (self._closed or self._has_room()):
            admitted, request = self._waiting.popleft()
            if admitted.cancelled():
                continue
            if self._closed:
                admitted.set_exception(Closed())
            else:
                self._let_in(request)
                admitted.set_result(None)

    def _let_in(self, request: Request) -> None:
        self._calling += 1
        self._undecided += 1
        self.pace.sent(time.monotonic(), self._tokens_of(request))

    def _has_room(self) -> bool:
        if self._calling >= self.pace.width or self.breaker.is_open:
            return False
        if self._unjudged >= self._most_unjudged:
            return False  # answers are being bought faster than the gate can judge them
        wait = max(self.pace.ready_at, self.breaker.resume_at) - time.monotonic()
        if wait > 0:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(wait + 0.001, self._admit)
        return wait <= 0
