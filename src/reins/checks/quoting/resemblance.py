"""The passage that a failed quote was most likely meant to be."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from rapidfuzz.fuzz import partial_ratio_alignment

from reins.checks.quoting.passages import Passages
from reins.checks.quoting.tokens import PlainText, is_a_break, tokens_in

_COMPARED_CHARACTERS = 240  # of the quote; feedback would clip a longer passage
_SEARCHED_WHOLE = 10_000  # characters; in a longer text only likely stretches are compared
_STRETCHES = 3
_PLACES_FOR_A_CLUE = 8
_SLACK = 4  # tokens
_GAP = "[A-Za-wyz] (?=[A-Za-wyz])"  # a space that no token spans, and none depends on looking past
_UP_TO_A_GAP = re.compile(f"(?s:.*){_GAP}").match
_NEXT_GAP = re.compile(_GAP).search


def nearest_passage(
    text: str, quote: str, cut_whole: Callable[[], Passages]
) -> tuple[int, int] | None:
    """Return a span of whole tokens in the text. The same input gives the same span."""
    wanted = " ".join(PlainText(quote).text.split())[:_COMPARED_CHARACTERS]
    if len(text) > _SEARCHED_WHOLE:
        passages = cut_whole()
        if len((plain := passages.plain).text) > _SEARCHED_WHOLE:
            found = _most_alike(plain.text, wanted, _likely(passages, wanted))
            span = found and _whole_tokens(plain.text, passages.starts, passages.ends, *found)
            return span and plain.original_span(*span)
    plain = PlainText(text)
    if not (found := _most_alike(plain.text, wanted, [(0, len(plain.text))])):
        return None
    # Cutting tokens is most of the cost of a FAIL, and only those around the passage matter.
    before, after = _UP_TO_A_GAP(plain.text, 0, found[0]), _NEXT_GAP(plain.text, found[1])
    left, right = before.end() if before else 0, after.end() if after else len(plain.text)
    around = [token.span() for token in tokens_in(plain.text, left, right)]
    span = _whole_tokens(plain.text, [a for a, _ in around], [b for _, b in around], *found)
    return span and plain.original_span(*span)


def _most_alike(text: str, wanted: str, stretches: list[tuple[int, int]]) -> tuple[int, int] | None:
    best, span = 0.0, None
    for left, right in stretches:
        found = partial_ratio_alignment(_lower(wanted), _lower(text[left:right]))
        if found and found.score > best:
            best, span = found.score, (left + found.dest_start, left + found.dest_end)
    return span


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def _likely(passages: Passages, quote: str) -> list[tuple[int, int]]:
    """Let the pieces of the quote that do occur vote on where it begins, the rare ones loudest."""
    forms = passages.forms_in(quote)
    votes: defaultdict[int, float] = defaultdict(float)
    for offset, clue in _clues(passages, forms):
        places = [*islice(passages.sequence.occurrences(clue), _PLACES_FOR_A_CLUE)]
        for place in places:
            votes[place - offset] += len(clue) / len(places) ** 2
    stretches = []
    for first in sorted(votes, key=lambda first: (-votes[first], first))[:_STRETCHES]:
        start = passages.starts[max(0, first - _SLACK)]
        stretches.append((start, start + 2 * len(quote) + 100))
    return stretches


def _clues(passages: Passages, forms: list[str]) -> Iterator[tuple[int, str]]:
    codes = [passages.vocabulary.get(form, "") for form in forms]
    for size in sorted({1, 3, len(codes) // 2} - {0}):
        for offset in range(0, len(codes) - size + 1, size):
            if all(piece := codes[offset : offset + size]):
                yield offset, "".join(piece)
    if not any(codes):
        for offset, form in enumerate(forms):
            at = bisect_left(passages.alphabetical, form)
            for neighbour in passages.alphabetical[max(0, at - 1) : at + 1]:
                yield offset, passages.vocabulary[neighbour]


def _whole_tokens(
    text: str, starts: Sequence[int], ends: Sequence[int], start: int, end: int
) -> tuple[int, int] | None:
    """Widen a span to the edges of tokens, and over a word that a line's end divides."""
    if not starts:
        return None
    first = max(0, bisect_right(starts, start) - 1)
    last = max(first, bisect_left(starts, end) - 1)
    if first < last and ends[first] <= start:
        first += 1

    def splits_a_word(number: int) -> bool:
        beside = range(max(number - 1, 0), min(number + 1, len(starts)))
        return any(is_a_break(text[starts[each] : ends[each]]) for each in beside)

    if "-" in text:  # most texts are spared the search
        while splits_a_word(first) and start - starts[first] < _COMPARED_CHARACTERS:
            first -= 1
        while splits_a_word(last + 1) and starts[last] - end < _COMPARED_CHARACTERS:
            last += 1
    return starts[first], ends[last]
