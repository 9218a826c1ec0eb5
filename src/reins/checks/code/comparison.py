"""Setting a run with the patch against one without it."""

from functools import partial
from typing import Any

from reins.checks.check import change_of
from reins.checks.command.output import Fault
from reins.checks.command.runner import Ran, Runner
from reins.checks.references import Place
from reins.gate.change import Checkout
from reins.gate.facts import Fact
from reins.gate.rules import CannotJudge, Trial


class NoReading(Exception):
    """A run gave nothing to compare. Being raised, this is never remembered of a tip."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = faults


class Comparison(Runner, kw_only=True):
    """Runs a program with the patch and without it, and compares what is read from the two runs."""

    needs_change = True

    def read(self, ran: Ran) -> Any:
        """Return plain JSON data, or raise NoReading."""
        raise NotImplementedError

    def compare(self, before: Any, after: Any, is_recheck: bool) -> list[Fault]:
        raise NotImplementedError

    def inspect(self, place: Place, value: Any, trial: Trial) -> list[Fact]:
        change = change_of(trial)
        name, take = self.identity(trial), partial(self._take_reading, trial)
        after, faults = None, []
        try:
            after = change.measured(name, partial(take, True))
        except NoReading as failed:
            faults = failed.faults
        try:
            before = change.measured(name, partial(take, False), before=True)
        except NoReading as failed:
            where, expected, actual = failed.faults[0]
            raise CannotJudge(
                f"even without the patch, {self.shown} does not give {expected or 'a result'}:"
                f" {f'{where}: ' if where else ''}{actual}; mend the command or the repository"
            ) from None
        return self.facts(faults or self.compare(before, after, change.is_recheck))

    def _take_reading(self, trial: Trial, is_patched: bool, checkout: Checkout) -> Any:
        ran = self.execute(trial, checkout)
        if ran.ending.code is None:
            raise NoReading([self.late(trial)])
        if is_patched:
            self.refuse_if_hindered(ran, trial)
        return self.read(ran)
