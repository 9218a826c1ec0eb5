"""The text that quotes are taken from: one field, or all the texts in a list or an object."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from reins.checks.check import as_text, need_time_for
from reins.checks.references import Place, Ref, derived
from reins.gate.facts import Span
from reins.gate.paths import EACH, parse_path, write_path
from reins.gate.rules import Trial
from reins.text import clip

if TYPE_CHECKING:
    from reins.checks.quoting.passages import Passages

_BETWEEN_TEXTS = "\n\0\n"
_GLANCED_IN_A_HURRY = 1_000_000  # characters
_CUT_IN_A_HURRY = 10_000
_GLANCES = 64  # after so many scans, cutting the text into tokens is the cheaper way
_LONGEST_PASSAGE_SHOWN = 400

# Edges so plain that they are edges of tokens whatever lies beyond them. An x may be the "times"
# of 2 x 10^3.
_PLAIN_START = re.compile(r"(?:\A|(?<=[A-Za-wyz.,:;!?][ \n])|(?<=\n\n))[A-Za-z0-9]").match
_PLAIN_END = re.compile(
    r"(?<=[A-Za-z0-9])(?:[.,:;!?]?\Z|[.,:;!?][ \n]|[ \n][A-Za-wyz])|(?<=[A-Za-z0-9][.!?])(?!\S)"
).match
_HAS_DIVIDED_WORD = re.compile(r"-[ \t]*[\r\n]").search
_WORDS_IN = re.compile(r"[a-wyz]+").findall


def at_a_glance(text: str, quote: str) -> tuple[int, int] | None:
    """Find an exact copy between plain edges. None means only that a closer look is needed."""
    start = text.find(quote)
    end = start + len(quote)
    if start >= 0 and quote and _PLAIN_START(text, start) and _PLAIN_END(text, end):
        return start, end
    return None


def _plainly_absent(text: str, quote: str) -> bool:
    """Say that the text lacks some word of the quote. False means only that a closer look is due.

    In ASCII, only case and a hyphen at the end of a line can make a word look different.
    """
    if not (text.isascii() and quote.isascii()) or _HAS_DIVIDED_WORD(text):
        return False
    lowered = text.lower()
    return any(word not in lowered for word in _WORDS_IN(quote.lower()))


class Quotable:
    """One source, for the length of one trial."""

    def __init__(self, value: Any, name: Ref, ignore_case: bool, hurried: bool) -> None:
        path = parse_path(name.item or name.answer or "")
        self._owner = "answer:" if name.answer is not None else ""
        if name.ground:
            self._owner, path = "ground:", (name.ground,)
        self._parts = [*_texts(value, path)]
        self._starts = [0, *accumulate(len(text) + len(_BETWEEN_TEXTS) for _, text in self._parts)]
        self.text = _BETWEEN_TEXTS.join(text for _, text in self._parts)
        self._ignore_case = ignore_case
        self._hurried = hurried
        self._found: dict[str, tuple[int, int] | None] = {}
        self._nearest: dict[str, str | None] = {}

    @classmethod
    def of(cls, source: Ref, ignore_case: bool, place: Place, trial: Trial) -> Quotable:
        return derived(source, place, trial, cls, source, ignore_case, trial.hurried)

    def find(self, quote: str) -> tuple[int, int] | None:
        """Return where a quote stands in `text`."""
        if quote not in self._found:
            need_time_for(len(self.text), _GLANCED_IN_A_HURRY, self._hurried)
            glancing = len(self._found) < _GLANCES
            found = at_a_glance(self.text, quote) if glancing else None
            if not (found or (glancing and _plainly_absent(self.text, quote))):
                found = self._passages.find(quote)
            self._found[quote] = found if found and found[1] <= self._end_of(found[0]) else None
        return self._found[quote]

    def nearest(self, quote: str) -> str | None:
        from reins.checks.quoting.resemblance import nearest_passage

        if quote not in self._nearest:
            need_time_for(len(self.text), _CUT_IN_A_HURRY, self._hurried)
            span = nearest_passage(self.text, quote, lambda: self._passages)
            passage = max(self.text[slice(*span)].split("\0"), key=len).strip() if span else ""
            self._nearest[quote] = clip(passage, _LONGEST_PASSAGE_SHOWN) or None
        return self._nearest[quote]

    def within(self, start: int, end: int) -> Quotable:
        return Quotable(self.text[start:end], Ref(answer=""), self._ignore_case, self._hurried)

    def span(self, place: Place, start: int, end: int) -> Span:
        """Turn a stretch of `text` into a span in the one text that holds it."""
        part = bisect_right(self._starts, start) - 1
        name, offset = self._owner + write_path(self._parts[part][0]), self._starts[part]
        return Span(write_path(place), name, start - offset, end - offset)

    def _end_of(self, start: int) -> int:
        return self._starts[bisect_right(self._starts, start)] - len(_BETWEEN_TEXTS)

    @cached_property
    def _passages(self) -> Passages:
        from reins.checks.quoting.passages import passages_of

        need_time_for(len(self.text), _CUT_IN_A_HURRY, self._hurried)
        return passages_of(self.text, self._ignore_case)


def _texts(value: Any, path: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, list) and path.count(EACH) == 1:
        at = path.index(EACH)
        for index, member in enumerate(value):
            yield from _texts(member, (*path[:at], index, *path[at + 1 :]))
    elif isinstance(value, list | dict):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(member, (*path, step))
    elif value is not None:
        yield path, as_text(value)
