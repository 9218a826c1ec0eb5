"""The items that a loop has claimed and not yet begun."""

import time
from collections import deque

from reins.drivers.loop.scribe import Scribe
from reins.ledger import claims
from reins.ledger.database import Ledger

# A claim takes a sync. Claiming further ahead would keep work from other loops for no gain.
AHEAD_SECONDS = 0.2


class Supply:
    def __init__(self, scribe: Scribe, most: int | None) -> None:
        self.ready: deque[claims.Work] = deque()
        self.taken = 0
        self.ahead = 0  # how many items the loop has lately begun in AHEAD_SECONDS
        self.others_are_working = False  # as of the last claim that found nothing
        self._scribe = scribe
        self._most = most
        self._begun, self._counted_at = 0, 0.0

    @property
    def is_spent(self) -> bool:
        return self.taken == self._most

    async def top_up(self, loop: str, places: int) -> bool:
        """Claim for so many empty places and for the moments ahead. Say whether any were found."""
        self._measure_pace()
        count = places + self.ahead - len(self.ready)
        if self._most:
            count = min(count, self._most - self.taken)
        self.others_are_working = False
        if count <= 0:
            return False
        found = await self._scribe.write(self._claim, loop, count)
        self.taken += len(found)
        self.ready += found
        return bool(found)

    def _measure_pace(self) -> None:
        now, begun = time.monotonic(), self.taken - len(self.ready)
        if (seconds := now - self._counted_at) > AHEAD_SECONDS:
            self.ahead = int((begun - self._begun) * AHEAD_SECONDS / seconds)
            self._begun, self._counted_at = begun, now

    def _claim(self, ledger: Ledger, loop: str, count: int) -> list[claims.Work]:
        if found := claims.take(ledger, loop, count):
            return found
        claims.free_lapsed(ledger)
        self.others_are_working = claims.other_loops_are_working(ledger, loop)
        return claims.take(ledger, loop, count)
