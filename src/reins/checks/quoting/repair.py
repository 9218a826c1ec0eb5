"""What a refused quote was meant to be, where the text leaves no doubt."""

import re
from collections.abc import Callable, Sequence

from rapidfuzz.fuzz import ratio

_LONGEST_VALUE = 200  # characters
_NEAR = 60  # of 100, by spelling
_CLEARLY_NEARER = 10
_WORDS_IN = re.compile(r"[^\W_]+").findall
_BETWEEN_PUNCTUATION = re.compile(r"[^\W_](?:\S*[^\W_])?").findall


def repair(value: str, candidates: Sequence[str], is_quote: Callable[[str], object]) -> str | None:
    """Return the one candidate that was meant, or None where that would be a guess.

    A refused value may be right all the same. "Cher" misses a pattern for full names, and
    2024-03-31 is no quote of "31 March 2024". So no word that truly stands in the text is dropped
    or added to, and no figure is changed.
    """
    if len(value) > _LONGEST_VALUE:
        return None
    if is_quote(value) or _is_a_figure(value):
        same = [each for each in candidates if _words(each) == _words(value)]
        return same[0] if len(same) == 1 else None
    meant = _nearest(value, candidates)
    copied = " ".join(filter(is_quote, _BETWEEN_PUNCTUATION(value)))
    return meant if meant and {*_words(copied)} <= {*_words(meant)} else None


def _is_a_figure(value: str) -> bool:
    """Dates, amounts and codes that differ by a digit are different things, not misspellings."""
    return 3 * sum(map(str.isnumeric, value)) >= sum(map(str.isalnum, value))


def _nearest(value: str, candidates: Sequence[str]) -> str | None:
    scored = sorted(((ratio(value, each), each) for each in candidates), reverse=True)
    (best, nearest), (second, _), *_ = [*scored, (0, ""), (0, "")]
    return nearest if best >= max(_NEAR, second + _CLEARLY_NEARER) else None


def _words(text: str) -> list[str]:
    return _WORDS_IN(text.casefold())
