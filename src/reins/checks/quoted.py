"""`quoted`: the value really stands in its source."""

import re
from collections.abc import Iterator
from typing import Any

from reins.checks.check import Check, need_time_for
from reins.checks.quoting.quotable import Quotable, at_a_glance
from reins.checks.references import Place, Ref, exact_at, resolve
from reins.checks.values import unpadded
from reins.errors import QuestError
from reins.gate.facts import Fact, Span
from reins.gate.paths import parse_path, write_path
from reins.gate.rules import Trial
from reins.text import plural

_SHORT = 20_000  # characters
_HAS_SUBSTANCE = re.compile(r"[^\W_]").search


class Quoted(Check, kw_only=True):
    source: str | Ref = "text"  # as text, a path in the item
    inside: str | Ref | None = None  # as text, a path in the answer
    min_length: int = 1
    max_length: int | None = None
    ignore_case: bool = False

    coaching = (
        "Copy one unbroken passage from the source, word for word. Do not reword, shorten or"
        " correct it, and do not cut a word or a number in two."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_length < 1:
            raise QuestError("`min_length` is at least 1; for a value left out, use `optional`")
        if self.max_length is not None and self.max_length < self.min_length:
            raise QuestError("`max_length` is less than `min_length`, so nothing could pass")
        if self.source == "":
            raise QuestError("`source` is empty; name the field of the item that holds the text")
        if isinstance(self.source, str):
            self.source = Ref(item=self.source)
        if isinstance(self.inside, str):
            self.inside = Ref(answer=self.inside)
        if Ref(answer=self.field) in (self.source, self.inside):
            raise QuestError("a value always stands in itself; name another field")
        self._source: Ref = self.source
        self._minds_length = self.min_length > 1 or self.max_length is not None
        path = self.source.item
        self._top_field = path if path and parse_path(path) == (path,) else None

    def wants(self) -> str:
        source = f"`{self._source.item}`" if self._source.item else self._source
        return f"words that stand in {source}" + (f", inside {self.inside}" if self.inside else "")

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        quote = str(exact_at(place, trial)) if type(value) in (int, float) else value
        if not isinstance(quote, str) or not _HAS_SUBSTANCE(quote):
            yield self.fact(place, value)
            return
        if self._minds_length and (misfit := self._misfit(quote)):
            yield self.fact(place, value, misfit)
        elif span := self._plainly_there(quote, place, trial):
            trial.spans.append(span)
        elif expected := self._look_closely(quote, place, trial):
            yield Fact(write_path(place), expected, value)

    def _misfit(self, quote: str) -> str | None:
        length = len(unpadded(quote))
        if length < self.min_length:
            return f"a quote of at least {plural(self.min_length, 'character')}, not {length:,}"
        if self.max_length is not None and length > self.max_length:
            return f"a quote of at most {plural(self.max_length, 'character')}, not {length:,}"
        return None

    def _plainly_there(self, quote: str, place: Place, trial: Trial) -> Span | None:
        """Settle the common case, an exact copy from a short field, with nothing set up."""
        if self._top_field and not self.inside:
            text = trial.item.get(self._top_field)
            if type(text) is str and len(text) <= _SHORT and (found := at_a_glance(text, quote)):
                return Span(write_path(place), self._top_field, *found)
        return None

    def _look_closely(self, quote: str, place: Place, trial: Trial) -> str | None:
        """Record the quote's span, or say what was expected."""
        need_time_for(len(quote), _SHORT, trial.hurried)
        searched = source = Quotable.of(self._source, self.ignore_case, place, trial)
        offset = 0
        if self.inside:
            outer = resolve(self.inside, place, trial)
            if not isinstance(outer, str) or not (around := source.find(outer)):
                return f"{self.expected or self.wants()}, which must itself be a true quote"
            searched, offset = source.within(*around), around[0]
        # The source is asked too: cut from 5-10, the outer quote would show a negative number.
        if not (found := searched.find(quote)) or not source.find(quote):
            nearest = searched.nearest(quote)
            hint = f"; the nearest passage is: {nearest}" if nearest else ""
            return f"{self.expected or self.wants()}{hint}"
        start, end = found
        # Spaces between tokens are free, so they could have made a short passage look long.
        if (
            end - start < self.min_length
            and len(unpadded(quote).replace(" ", "")) < self.min_length
        ):
            return self.expected or self._misfit(searched.text[start:end])
        trial.spans.append(source.span(place, offset + start, offset + end))
        return None
