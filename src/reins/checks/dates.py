"""`date`: a real ISO date that the quoted passage supports."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from reins.checks.check import Check, as_text, need_time_for
from reins.checks.date_phrases import DateReader, Mention, Order
from reins.checks.quoting.quotable import Quotable
from reins.checks.references import Place, Ref, resolve
from reins.errors import QuestError
from reins.gate.facts import Fact
from reins.gate.rules import CannotJudge, Trial

_ISO = re.compile(r"[0-9]{4}(?:-[0-9]{2}){0,2}")
_FULL = len("2024-03-05")
_CONTEXT = 60  # characters either side of a quote; no date phrase is longer
_READ_IN_A_HURRY = 2_000
_MENTIONS_SHOWN = 4


class Date(Check, kw_only=True):
    quote: str | Ref | None = None  # as text, a path in the answer
    source: str | Ref | None = None  # as text, a path in the item
    today: str | Ref | None = None  # as text, a path in the item
    order: Order | None = None
    partial: bool = False
    months: list[list[str] | str] = []  # noqa: RUF012 - msgspec copies it

    coaching = (
        "Write the date as YYYY-MM-DD, and quote the words that name it. Count a relative date"
        " from the date of the text. Do not supply a day, month or year that the text lacks."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.quote, str):
            self.quote = Ref(answer=self.quote)
        if isinstance(self.source, str):
            self.source = Ref(item=self.source)
        if isinstance(self.today, str):
            self.today = Ref(item=self.today)
        if self.quote is None and (self.source or self.today or self.order or self.months):
            raise QuestError("add `quote`, the field with the passage that names the date")
        if self.quote == Ref(answer=self.field):
            raise QuestError("a date always supports itself; name another field as `quote`")
        if self.months and (len(self.months) != 12 or not all(map(all, self._month_names()))):
            raise QuestError("`months` lists twelve names, or twelve lists of names")

    def _month_names(self) -> list[list[str]]:
        return [[names] if isinstance(names, str) else names for names in self.months]

    @cached_property
    def _mentions(self) -> Callable[[str, date | None], list[Mention]]:
        # Many dates in one answer may rest on the same long passage.
        return lru_cache(maxsize=4)(DateReader(self.order, self._month_names()).mentions)

    def _form(self) -> str:
        return "a real date as YYYY-MM-DD" + (", YYYY-MM or YYYY" if self.partial else "")

    def wants(self) -> str:
        return self._form() + (f" that {self.quote} supports" if self.quote else "")

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        if not self._is_real(value):
            yield self.fact(place, value, self._form())
        elif self.quote and (lack := self._lack_of_support(value, place, trial)):
            yield self.fact(place, value, f"a date that {self.quote} supports; {lack}")

    def vet(self, trial: Trial) -> None:
        if isinstance(self.today, Ref) and self.today.item:
            self._today((), trial)

    def _is_real(self, value: Any) -> bool:
        if not isinstance(value, str) or not _ISO.fullmatch(value):
            return False
        try:
            date.fromisoformat(f"{value}-01-01"[:_FULL])
        except ValueError:
            return False
        return self.partial or len(value) == _FULL

    def _lack_of_support(self, value: str, place: Place, trial: Trial) -> str | None:
        text = as_text(resolve(self.quote, place, trial))
        need_time_for(len(text), _READ_IN_A_HURRY, trial.hurried)
        start, end = 0, len(text)
        if isinstance(self.source, Ref):
            # Read in its setting, "5 March" cut from "5 March 1998" cannot pass for this year.
            source = Quotable.of(self.source, False, place, trial)
            if not (found := source.find(text)):
                return f"it does not stand in {self.source}"
            left = max(0, found[0] - _CONTEXT)
            text = source.text[left : found[1] + _CONTEXT]
            start, end = found[0] - left, found[1] - left
        everywhere = self._mentions(text, self._today(place, trial))
        mentions = [each for each in everywhere if each.start < end and each.end > start]
        # A vaguer date is not enough: 2024 would be a lazy reading of 5 March 2024.
        if any(value in mention.dates for mention in mentions):
            return None
        readings = [_reading(each, text) for each in mentions[:_MENTIONS_SHOWN]]
        return "; ".join(readings) or "it names no date"

    def _today(self, place: Place, trial: Trial) -> date | None:
        given = resolve(self.today, place, trial)
        if given is None or given == "":
            return None
        text = as_text(given)[:100]
        if len(text) == _FULL and self._is_real(text):
            return date.fromisoformat(text)
        mentions = self._mentions(text, None)
        days = {day for each in mentions for day in each.dates if len(day) == _FULL}
        if len(days) == 1:
            return date.fromisoformat(days.pop())
        if isinstance(self.today, Ref) and self.today.answer is not None:
            return None
        raise CannotJudge(
            f"{self.today} is {text!r}, which is not one clear date; write it as YYYY-MM-DD, or"
            " set `order`"
        )


def _reading(mention: Mention, text: str) -> str:
    phrase = " ".join(text[mention.start : mention.end].split())
    return f"`{phrase}` {mention.problem or 'is ' + ' or '.join(mention.dates)}"
