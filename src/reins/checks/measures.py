"""`length`, `range` and `sums_to`: the checks that count and add."""

import decimal
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal

from reins.checks.check import Check, as_text
from reins.checks.references import Place, Ref, Unresolved, exact_at, no_number, resolve
from reins.checks.values import as_amount, as_number, composed, shown, unpadded
from reins.errors import QuestError
from reins.gate.facts import Fact
from reins.gate.paths import EACH, MISSING, parse_path, select, write_path
from reins.gate.rules import CannotJudge, Trial

Number = int | float | str | Ref  # as text, it keeps more digits than TOML's floats do
_SUM_DIGITS = 1000


def _check_number(name: str, setting: Any) -> None:
    if not isinstance(setting, Ref | None) and as_number(setting) is None:
        raise QuestError(f'`{name}` is a number, or a reference such as {{ item = "{name}" }}')


def _number(setting: Number, place: Place, trial: Trial) -> Decimal:
    value = resolve(setting, place, trial, exact=True)
    in_answer = isinstance(setting, Ref) and setting.answer is not None
    if (number := as_number(value) if in_answer else as_amount(value)) is not None:
        return number
    if in_answer:
        raise Unresolved(Fact(write_path(place), f"a number in {setting}", shown(value)))
    if isinstance(setting, Ref) and setting.item and (value is None or not as_text(value).strip()):
        raise CannotJudge(
            f"{setting} is empty; fill it in, or give the rule"
            f" unless = '`item`.`{setting.item}` is empty'"
        )
    raise no_number(setting, as_text(value))


def _vet(trial: Trial, *settings: Number | None) -> None:
    for setting in settings:
        if isinstance(setting, Ref) and setting.item:
            _number(setting, (), trial)


class _Bounded(Check, kw_only=True):
    min: Number | None = None
    max: Number | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min is None and self.max is None:
            raise QuestError("give it `min`, `max` or both")
        _check_number("min", self.min)
        _check_number("max", self.max)
        low, high = as_number(self.min), as_number(self.max)
        if low is not None and high is not None and low > high:
            raise QuestError("`max` is less than `min`, so nothing could pass")

    def vet(self, trial: Trial) -> None:
        _vet(trial, self.min, self.max)

    def bounds(self, place: Place, trial: Trial) -> tuple[Decimal | None, Decimal | None]:
        return (
            None if self.min is None else _number(self.min, place, trial),
            None if self.max is None else _number(self.max, place, trial),
        )


def _between(low: object, high: object) -> str:
    if low is None:
        return f"at most {high}"
    if high is None:
        return f"at least {low}"
    return f"exactly {low}" if low == high else f"from {low} to {high}"


class Range(_Bounded):
    coaching = "Give a plain number within the range, with no unit and no thousands separator."

    def wants(self) -> str:
        return f"a number, {_between(self.min, self.max)}"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        low, high = self.bounds(place, trial)
        value = exact_at(place, trial) if isinstance(value, float) else value
        number = as_number(value)
        if (
            number is None
            or (low is not None and number < low)
            or (high is not None and number > high)
        ):
            yield self.fact(place, shown(value), f"a number, {_between(low, high)}")


class Length(_Bounded, kw_only=True):
    unit: Literal["characters", "words", "items"] = "characters"

    coaching = "Keep to the length that is asked for. Blank padding does not count towards it."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit not in ("characters", "words", "items"):
            raise QuestError("`unit` is `characters`, `words` or `items`")
        for bound in map(as_number, (self.min, self.max)):
            if bound is not None and (bound < 0 or bound != bound.to_integral_value()):
                raise QuestError("`min` and `max` of a length are whole numbers, 0 or more")

    def wants(self) -> str:
        kind = "a list" if self.unit == "items" else "text"
        return f"{kind}, {_between(self.min, self.max)} {self.unit} long"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        if not isinstance(value, list if self.unit == "items" else str):
            yield self.fact(place, value)
            return
        low, high = self.bounds(place, trial)
        filled, whole = self._measure(value)
        expected = f"{_between(low, high)} {self.unit}"
        if high is not None and whole > high:
            yield self.fact(place, whole, expected)
        elif low is not None and filled < low:
            aside = ", not counting blanks" if filled < whole else ""
            yield self.fact(place, filled, expected + aside)

    def _measure(self, value: Any) -> tuple[int, int]:
        """Return the length without padding, and with it."""
        if self.unit == "items":
            tidied = (unpadded(each) if isinstance(each, str) else each for each in value)
            return sum(each not in (None, "", [], {}) for each in tidied), len(value)
        if self.unit == "words":
            from reins.checks.quoting.tokens import words_in

            words = sum(1 for _ in words_in(unpadded(value)))
            return words, words
        return len(unpadded(value)), len(composed(value))


class SumsTo(Check, kw_only=True):
    total: Number
    tolerance: int | float | str = 0

    coaching = (
        "The parts must add up to the total. Look for a part that is missing, repeated or"
        " miscopied; do not invent one to close the gap."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_number("total", self.total)
        tolerance = as_number(self.tolerance)
        if tolerance is None or tolerance < 0:
            raise QuestError("`tolerance` is a number, 0 or more")
        self._tolerance = tolerance
        # Each list that the total lies in too has a sum for each element; the rest are added up.
        path = parse_path(self.field)
        beside = parse_path(self.total.answer or "") if isinstance(self.total, Ref) else ()
        added = (
            n for n, step in enumerate(path) if step is EACH and path[: n + 1] != beside[: n + 1]
        )
        depth = next(added, len(path))
        self._list, self._parts = path[:depth], path[depth:] or (EACH,)

    def wants(self) -> str:
        return f"a list of numbers that add up to {self.total}"

    def vet(self, trial: Trial) -> None:
        _vet(trial, self.total)

    def places(self, trial: Trial) -> list[tuple[Place, Any]]:
        return select(trial.answer, self._list)

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        if not isinstance(value, list):
            yield self.fact(place, value)
            return
        numbers: list[Decimal] = []
        faults: list[Fact] = []
        for steps, part in select(exact_at(place, trial), self._parts):
            if (number := as_number(part)) is not None:
                numbers.append(number)
            elif part is None or part is MISSING:
                faults += self.absent((*place, *steps), part)
            else:
                faults.append(self.fact((*place, *steps), part, "a number"))
        yield from faults or self._compare(numbers, place, trial)

    def _compare(self, numbers: list[Decimal], place: Place, trial: Trial) -> Iterator[Fact]:
        total, where = _number(self.total, place, trial), (*place, *self._parts)
        try:
            with decimal.localcontext(decimal.Context(_SUM_DIGITS, traps=[decimal.Inexact])):
                reached = sum(numbers, Decimal(0))
                gap = abs(reached - total)
        except decimal.Inexact:
            yield self.fact(where, "more digits", f"a sum of at most {_SUM_DIGITS:,} digits")
            return
        if gap > self._tolerance:
            origin = f" ({self.total})" if isinstance(self.total, Ref) else ""
            leeway = f", give or take {self._tolerance}" if self._tolerance else ""
            yield self.fact(where, shown(reached), f"a sum of {total}{origin}{leeway}")
