"""Every passage of a text that could be quoted so as to match a pattern."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import regex

from reins.checks.quoting.particles import without_endings, without_prefixes
from reins.checks.quoting.tokens import BREAK, PlainText, form_of, tokens_in

_MOST_STEPS = 50_000


class CannotList(Exception):
    """A list would be too long, or might lack a value that passes."""


class _Token(NamedTuple):
    forms: tuple[str, ...]  # as it is printed, then as it may be typed
    gaps: tuple[str, ...]  # likewise, for what comes before it


def matching_passages(
    text: str, pattern: regex.Pattern[str], deadline: float
) -> Iterator[list[str]]:
    """Yield each passage as its spellings that match, of which the printed one comes first.

    Raise TimeoutError once `time.thread_time` reaches the deadline.
    """
    if "(?!" in pattern.pattern:
        raise CannotList  # `(?!Mr$)` refuses the start of "Mr Sato", though the whole would match
    tokens = [*_tokens(text)]
    steps = 0

    def fits(spelling: str, partial: bool) -> bool:
        nonlocal steps
        steps += 1
        if steps > _MOST_STEPS:
            raise CannotList
        if (left := deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return bool(pattern.fullmatch(spelling, partial=partial, timeout=left))

    for first in range(len(tokens)):
        begun = [""]
        for last in range(first, len(tokens)):
            forms, gaps = tokens[last]
            endings = [gap + form for gap in (gaps if last > first else [""]) for form in forms]
            longer = (start + ending for start in begun for ending in endings)
            if not (begun := [each for each in longer if fits(each, partial=True)]):
                break
            if whole := [each for each in begun if fits(each, partial=False)]:
                yield whole


def _tokens(text: str) -> Iterator[_Token]:
    plain, end, after_a_word = PlainText(text), 0, False
    for token in tokens_in(plain.text):
        form = form_of(token[0], ignore_case=False)
        if form == BREAK or any(without_endings(form)) or any(without_prefixes(form)):
            raise CannotList  # a quote may then differ from the text in its letters too
        start, stop = plain.original_span(*token.span())
        gaps = [text[end:start], " "] + ([] if after_a_word and form[0].isalnum() else [""])
        yield _Token(tuple(dict.fromkeys([text[start:stop], form])), tuple(dict.fromkeys(gaps)))
        end, after_a_word = stop, form[-1].isalnum()
