"""Whose fault an error is taken to be, what follows, and when a quest looks broken."""

from enum import Enum, auto

from msgspec import Struct

from reins.backends.backend import Trouble
from reins.turn.log import Attempt

# When other items have come through after errors, the service is flaky rather than this item bad.
FLAKY_FACTOR = 3
CHANCES_AFTER_SETTING_ASIDE = 2
REFUSALS_THAT_SINGLE_OUT = 2
HOPELESS_ITEMS = 20


class Then(Enum):
    GO_ON = auto()  # the lane does any waiting, for all items alike
    REST = auto()  # this item waits, while the others go on
    SET_ASIDE = auto()
    TRIP = auto()  # nothing has gone through, so there is no reason to blame this item


class Streak(Struct):
    """One item's errors in a row, in this run."""

    was_set_aside: bool  # by an earlier run
    errors: int = 0
    refusals: int = 0  # rate limits, each after another item's success
    successes_seen: int = -1

    @property
    def is_singled_out(self) -> bool:
        return self.refusals >= REFUSALS_THAT_SINGLE_OUT


class Patience:
    def __init__(self, max_errors: int) -> None:
        self._max_errors = max_errors
        self._successes = 0
        self._is_flaky = False
        self.set_aside_in_a_row = 0

    def succeeded(self, streak: Streak) -> None:
        self._successes += 1
        self._is_flaky |= streak.errors > 0
        self.set_aside_in_a_row = streak.errors = streak.refusals = 0

    def blames_the_backend(self, streak: Streak, trouble: Trouble | None) -> bool:
        """An item's first error may be anyone's fault. Its later ones are taken to be its own."""
        if trouble in (Trouble.PASSING, None):
            return not streak.errors and not streak.was_set_aside
        return trouble is Trouble.UNREACHABLE

    def after(self, streak: Streak, trouble: Trouble | None) -> Then:
        """Count an error; `trouble` is None if it was the gate's."""
        if trouble is Trouble.RATE_LIMIT:
            others_went_through = 0 <= streak.successes_seen < self._successes
            streak.successes_seen = self._successes
            if not streak.is_singled_out:
                streak.refusals += others_went_through
                return Then.GO_ON
        elif trouble in (Trouble.UNREACHABLE, Trouble.FATAL):
            return Then.GO_ON
        streak.errors += 1
        if trouble is not Trouble.ITEM:
            if streak.errors < self._chances(streak, trouble):
                return Then.REST
            if not (self._successes or streak.was_set_aside):
                return Then.TRIP
        self.set_aside_in_a_row += 1
        return Then.SET_ASIDE

    def _chances(self, streak: Streak, trouble: Trouble | None) -> int:
        if self._is_flaky and trouble:
            return self._max_errors * FLAKY_FACTOR
        return CHANCES_AFTER_SETTING_ASIDE if streak.was_set_aside else self._max_errors


class Hope:
    """Watches the first items to end, in case they all run out of tries on the same rule."""

    def __init__(self, is_settled: bool) -> None:
        self.is_settled = is_settled  # something has shown that the quest can work
        self._causes: list[str | None] = []

    def lost_by(self, attempt: Attempt) -> str | None:
        """Count an attempt, and say why to stop if it is the last straw."""
        if attempt.state not in ("PASS", "REVIEW", "DONE"):
            return None
        assert attempt.judgement
        self._causes.append(cause := attempt.judgement.root_cause)
        self.is_settled = cause is None or cause != self._causes[0]
        if self.is_settled or len(self._causes) != HOPELESS_ITEMS:
            return None
        return (
            f"the first {HOPELESS_ITEMS} items all ran out of tries on `{cause}`, so the"
            " quest may be broken; look at one with `reins log`, or give --keep-going"
        )
