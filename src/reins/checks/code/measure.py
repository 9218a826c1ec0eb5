"""`measure`: a number from a program's output that may only improve."""

from decimal import Decimal, InvalidOperation
from typing import Literal

from reins.checks.code.comparison import Comparison, NoReading
from reins.checks.command.output import Fault, last_words
from reins.checks.command.runner import Ran
from reins.checks.patterns import PATIENT_SECONDS, compiled
from reins.errors import QuestError
from reins.processes import readable

_TRACEBACK = b"Traceback (most recent call last):"


class Measure(Comparison, kw_only=True):
    """Give either `number`, a pattern with one group, or `count`, a pattern of lines to count."""

    number: str | None = None
    count: str | None = None
    better: Literal["lower", "higher"] = "lower"
    must_improve: bool = False
    statuses: list[int] | None = None  # the exit statuses of a run that did its work

    coaching = "Do not let the measure get worse. Mend the code, and leave the tool alone."

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.number is None) == (self.count is None):
            raise QuestError("give it either `number` or `count`")
        self._pattern = compiled(self.number or self.count or "")
        if self.number is not None and self._pattern.groups != 1:
            raise QuestError(r"`number` needs one group around the number, as in 'TOTAL (\d+)'")

    def wants(self) -> str:
        way = self.better if self.must_improve else "no worse"
        return f"the measure from {self.shown} to be {way} than before"

    def read(self, ran: Ran) -> str:
        ending = ran.ending
        # Not `ran.output`, which leaves out the middle of a long list.
        lines = readable(b"\n".join([ending.stdout, ending.stderr])).splitlines()
        matches = (self._pattern.search(line, timeout=PATIENT_SECONDS) for line in lines)
        found = [match for match in matches if match]
        # Linters exit with 1 when they have found something, and so does much that crashes.
        statuses = self.statuses or ([0, 1] if found else [0])
        said = ran.obstacle or f"{ending}{last_words(ran.output)}"
        if (
            ending.code not in statuses
            or ending.flooded
            or (ending.code and _TRACEBACK in ending.stderr)
        ):
            raise NoReading([Fault("", "a complete run", said)])
        if self.count is not None:
            return str(len(found))
        numbers = [_number(match[1] or "") for match in found]
        if not numbers or not all(number.is_finite() for number in numbers):
            raise NoReading([Fault("", f"a number that matches {self.number}", said)])
        # The worst, so that code that prints a flattering line of its own gains nothing.
        return str(max(numbers) if self.better == "lower" else min(numbers))

    def compare(self, before: str, after: str, is_recheck: bool) -> list[Fault]:
        old, new = Decimal(before), Decimal(after)
        is_lower = self.better == "lower"
        is_better = new < old if is_lower else new > old
        if self.must_improve and not is_recheck and not (is_lower and old == 0):
            holds, bound = is_better, "less than" if is_lower else "more than"
        else:
            holds, bound = is_better or new == old, "at most" if is_lower else "at least"
        return [] if holds else [Fault("", f"{bound} {before} from {self.shown}", after)]


def _number(text: str) -> Decimal:
    """A comma that sets off three digits groups thousands; any other is a decimal point."""
    try:
        return Decimal(compiled(r",(?=\d{3}(?!\d))").sub("", text).replace(",", "."))
    except InvalidOperation:
        return Decimal("NaN")
