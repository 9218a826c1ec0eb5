"""How fast a provider will take calls, found by trying.

Until the first rate limit only the number of calls in flight is bounded, and it doubles. From then
on calls are spaced evenly. Each refusal brackets the limit: it is no lower than the rate that was
accepted since the last refusal, and no higher than the rate at which this call was sent. The pace
restarts at the former, settles just under the latter, and probes upwards only now and then,
because every refusal may cost a pause.
"""

import math

from reins.drivers.loop.limits import Limits

FIRST_WIDTH = 4
MARGIN = 0.95  # of the rate that was refused
SETTLE_SECONDS = 1.0
PROBE_SECONDS = 80.0  # with no refusal, the rate has doubled after this long
PROBE_CALLS = 200  # and after no fewer calls, so that slow rates are seldom refused too
TELLING_CALLS = 10  # a refusal after fewer says little about the rate
TIMER_SLACK = 0.005  # a timer that fires late must not lower the rate


class Pace:
    def __init__(self, limits: Limits, most_calls: int) -> None:
        self._limits = limits
        self._ceiling = limits.jobs or most_calls
        self.width = limits.jobs or min(FIRST_WIDTH, most_calls)
        self.paused_until = 0.0
        self._next_call_at = self._next_tokens_at = 0.0
        self._first_times: list[float] = []  # of calls made before there was a queue
        self._refused_at: float | None = None  # or when the first call was sent
        self._accepted = 0  # since then
        self._refusals_in_a_row = 0
        self._longest_pause = 0.0
        self._rate = math.inf
        self._low = self._best = 0.0
        self._probed = 0  # calls accepted since they were first spaced
        self._high: float | None = None  # None while there is no upper bound

    @property
    def ready_at(self) -> float:
        return max(self.paused_until, self._next_call_at, self._next_tokens_at)

    def sent(self, now: float, tokens: float) -> None:
        if self._refused_at is None:
            self._refused_at = now
        if self._rate < math.inf or self._limits.rpm:
            rate = min(self._rate, (self._limits.rpm or math.inf) / 60)
            self._next_call_at = max(self._next_call_at, now - TIMER_SLACK) + 1 / rate
        if tokens:
            self._next_tokens_at = max(self._next_tokens_at, now - TIMER_SLACK)
            self.used(tokens)
        self._accepted += 1  # until it is refused: waiting for a slow reply would tell too late

    def used(self, tokens: float) -> None:
        """Count tokens against --tpm. A negative number corrects an estimate."""
        if self._limits.tpm:
            self._next_tokens_at += tokens * 60 / self._limits.tpm

    def succeeded(self, started: float, now: float) -> None:
        self._refusals_in_a_row = 0
        if self.width != self._limits.jobs:
            self._widen(now - started)
        if self._high is None:
            self._rate += min(0.7, self._rate / 10)
        elif now > self.paused_until:
            calm = now - self.paused_until
            settling = (self._high - self._low) * math.exp(-calm / SETTLE_SECONDS)
            probing = self._high * min(calm / PROBE_SECONDS, self._accepted / PROBE_CALLS) ** 3
            self._rate = self._high - settling + probing

    def _widen(self, seconds: float) -> None:
        # A server that queues calls refuses none; it only takes longer, until they time out.
        if len(self._first_times) < 2 * FIRST_WIDTH:
            self._first_times.append(seconds)
        queued = seconds > self._limits.timeout / 8 and seconds > 3 * max(self._first_times)
        if queued and not self._limits.jobs:
            self.width = max(self.width - 1, min(self.width, FIRST_WIDTH))
        else:
            self.width = min(self.width + 1, self._ceiling)

    def pause(self, until: float) -> None:
        self.paused_until = max(self.paused_until, until)

    def refused(self, started: float, now: float, retry_after: float | None) -> None:
        assert self._refused_at is not None
        is_news = started >= self._refused_at
        pause = min(2.0**self._refusals_in_a_row / 2, 30) if retry_after is None else retry_after
        self._longest_pause = max(self._longest_pause, pause, 0.01)
        if is_news or retry_after:
            self.pause(now + pause)
        if not is_news:
            return  # it was already on its way when we slowed down
        accepted = self._accepted - 1
        if self._rate == math.inf:
            self.width = max(self.width // 2, 1)
            self._rate = max(accepted, 1) / max(now - self._refused_at + pause, 1)
        else:
            self._slow_down(accepted, now - self._refused_at)
        self._refused_at, self._accepted = now, 0
        self._refusals_in_a_row = min(self._refusals_in_a_row + 1, 10)

    def _slow_down(self, accepted: int, seconds: float) -> None:
        known_good = accepted / max(seconds, 0.01)
        self._best = max(self._best, accepted / max(seconds, 1))
        self._probed += accepted
        # Refusals that have nothing to do with the rate must not bring it to a standstill.
        floor = max(self._best / 4, 0.5 / max(self._longest_pause, 1))
        if self._high is not None and accepted < TELLING_CALLS:
            self._high = max(0.9 * self._high, floor)
        elif self._probed >= TELLING_CALLS:
            self._high = max(MARGIN * self._rate, floor)
        self._rate = self._low = max(min(known_good, MARGIN * self._rate), self._rate / 2, floor)
