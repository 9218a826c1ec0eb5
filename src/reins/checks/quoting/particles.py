"""Particles that Korean writes onto the end of a word, and Hebrew and Arabic onto its start."""

import re
from collections.abc import Iterator

_LONGEST = 8
_KOREAN_PARTICLE = """
    이|가|은|는|을|를|의|에|에서|에게|에게서|께|께서|한테|한테서|와|과|도|만|들|씨|님|측|으?로|으?로서
    |으?로써|부터|까지|보다|처럼|만큼|마다|조차|마저|밖에|뿐|대로|같이|하고|이?랑|이?나|이?든지?|이?라도
    |쯤|께|경|씩|째|간
"""
# The copula, and the verbs "do" and "become", which turn a noun into a predicate.
_KOREAN_PREDICATE = """
    이?(?:다|며|고|자|지만|라고|라는|라며|란|라서|에요)|인|인데|임|입니다|예요
    |(?:이었|였|했|하였|됐|되었)(?:다|다고|다는|다며|고|으며|으나|지만|던|는데|습니다|어요)
    |(?:하|되)(?:는|고|며|여|어|기|지|면|면서|도록)|(?:한|된)다(?:고|는)?|합니다|됩니다
"""
_ENDING = re.compile(f"(?:{_KOREAN_PARTICLE}){{0,3}}(?:{_KOREAN_PREDICATE})?", re.VERBOSE)
_HEBREW_PREFIX = "\u05d5?(?:כ?ש)?[בכלמ]?ה?"
_ARABIC_PREFIX = "[وف]?(?:[بك]?ال|لل|[بكل])?"
_PREFIX = re.compile(f"{_HEBREW_PREFIX}|{_ARABIC_PREFIX}")


def without_endings(word: str) -> Iterator[str]:
    if "가" <= word[-1] <= "힣":
        cuts = range(max(1, len(word) - _LONGEST), len(word))
        yield from (word[:cut] for cut in cuts if _ENDING.fullmatch(word, cut))


def without_prefixes(word: str) -> Iterator[str]:
    # Roots have three letters, so less than that is a piece of a word.
    if "\u05d0" <= word[0] <= "\u064a":
        cuts = range(1, min(_LONGEST, len(word) - 2))
        yield from (word[cut:] for cut in cuts if _PREFIX.fullmatch(word, 0, cut))
