"""What a refused quote was meant to be, where the text leaves no doubt."""

import re
from collections.abc import Callable, Sequence

from rapidfuzz.fuzz import ratio

_LONGEST_VALUE = 200  # characters
_NEAR = 60  # of 100, by spelling
_CLEARLY_NEARER = 10
_WORDS_IN = re.compile(r"[^\W_]+").findall
_BETWEEN_PUNCTUATION = re.compile(r"[^\W_](?:\S*[^\W_])?").findall


def repairs(
    value: str, candidates: Sequence[str], is_quote: Callable[[str], object]
) -> list[str] | None:
    """Return the one candidate that was meant, no candidate if the value is made up, or None.

    None means that it would be a guess. In particular no word that truly stands in the text is
    dropped, or added to: "Cher" may be right, though it misses a pattern for full names.
    """
    if len(value) > _LONGEST_VALUE:
        return None
    if is_quote(value):
        return [each for each in candidates if _WORDS_IN(each) == _WORDS_IN(value)][:1] or None
    meant = _nearest(value, candidates)
    if candidates and not meant:
        return None
    copied = " ".join(filter(is_quote, _BETWEEN_PUNCTUATION(value)))
    return meant if _words(copied) <= _words(*meant) else None


def _nearest(value: str, candidates: Sequence[str]) -> list[str]:
    scored = sorted(((ratio(value, each), each) for each in candidates), reverse=True)
    (best, nearest), (second, _), *_ = [*scored, (0, ""), (0, "")]
    return [nearest] if best >= max(_NEAR, second + _CLEARLY_NEARER) else []


def _words(*texts: str) -> set[str]:
    return {word for text in texts for word in _WORDS_IN(text.casefold())}
