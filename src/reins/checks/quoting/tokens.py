"""Cutting text into the pieces that a quote may not split.

A token is a word, a number with its sign and exponent, an address, a URL, one character of a
script without spaces, or a punctuation mark. A quote stands in a source when its tokens do, so
this one grammar settles both which edges count and which spacing does not.
"""

import re
import unicodedata
from array import array
from bisect import bisect_right
from functools import partial

import regex

from reins.checks.values import INVISIBLE, composed

BREAK = "-\n"  # the form of a hyphen at the end of a line, which may or may not belong to its word

_SAME_MARK = {
    " ": "\xa0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "'": "\u2018\u2019\u201a\u201b\u2032\u2039\u203a\u02bc\xb4",
    '"': "\u201c\u201d\u201e\u201f\u2033\xab\xbb",
    "-": "\u2010\u2011\u2012\u2013\u2212\ufe63",
    "—": "\u2015",
    "/": "\u2044\u2215",
}
_PLAIN = {variant: mark for mark, variants in _SAME_MARK.items() for variant in variants}
_PLAIN |= {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms

_LINE_END = r"[ \t]*+(?:\r\n?|[\n\u2028])[ \t\f]*+"
# A true minus is no dash or bullet: unless it subtracts, it is a sign even across a space.
_GAP = rf"[ \t{_SAME_MARK[' ']}{INVISIBLE}]"
_AFTER_A_SIGN = rf"(?<=\u2212)(?<![\d)]\u2212)(?<![\d)]\s\u2212){_GAP}++(?=[$£€¥]?\.?\d)"
_HIDDEN = re.compile(rf"(?:\xad{_LINE_END}|[{INVISIBLE}])++")
_HIDDEN_OR_AFTER_A_SIGN = re.compile(f"{_AFTER_A_SIGN}|{_HIDDEN.pattern}")

_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{lb=SA}ーｰ〆]--\d]"
_W = rf"[[\p{{L}}\p{{N}}\p{{M}}⁺⁻₊₋]--{_UNSPACED}--\p{{Hangul}}]"
_DOT = r"\.(?!\p{Lu}\p{M}*\p{Ll})"  # within a name or a number, not between two cramped sentences
_MAGNITUDES = [
    *"十百千万萬亿億兆천만억",
    *(unicodedata.normalize("NFD", each) for each in "천만억"),
]
_NUMERAL = "[\u3007零一二三四五六七八九十百千万萬亿億兆两]"

_URL_PART = rf"[{_W}/=&%\#+~@$_\-]"
_URL_REST = rf"(?:[.,;:!?'*]*+(?:{_URL_PART}++|\([{_URL_PART}.,;:!?'*]*+\)))*+"
_TOKEN = regex.compile(
    rf"""
    (?=\S)                                              # or each space would try every branch
    (?:
      [A-Za-z]++(?=[\s,;]|\.\s) | [.,;](?=\s)           # most of a text, so it is tried first
    | [负負]?{_NUMERAL}++(?:[点點]{_NUMERAL}++)?+
    | [เ-ไເ-ໄ]?{_UNSPACED}(?:[\p{{M}}ﾞﾟะาำະາຳ]|(?<=\u17d2)\p{{L}})*+
    | \p{{Hangul}}++
    | [A-Za-z][A-Za-z0-9+]{{0,15}}+://{_URL_REST}
    | {_W}[{_W}._%+'\-]{{0,63}}+@{_W}++(?:(?:\.|-++){_W}++)*+
    | (?<={_W})'(?i:s|d|m|ll|re|ve)(?!{_W})
    | (?: (?:{_W}++(?:-++{_W}++){{0,8}}+{_DOT}){{1,8}}(?=\p{{L}}\p{{L}}){_W}++    # a host
          (?::\d++)?+(?:(?=[/?\#]){_URL_REST})?+
        | (?: (?:(?<![{_W})\]%°])[\-+±∓]|(?<!\S)—)(?:\p{{Sc}}[ ]?)?(?=\.?\d) )?+  # a sign
          (?:(?<![{_W}.)\]])\.(?=\d))?+
          (?:[Oo]'(?=\p{{L}}))?+
          {_W}++
      )
      (?: (?: {_DOT} | _++ | '(?=[tT](?!{_W}))
            | (?:\^[({{]?|(?<=\d)\*\*|(?<=\d[eE]))[\-+]?(?=\d)                    # an exponent
            | (?<=\d)
              (?: [,:/'·\u066b\u066c](?=\d)
                | (?<=(?<!{_W}|\d[.,:/])\d{{1,3}})[ ](?=\d{{3}}(?!\d))            # 1 500
                | [ ](?=[¼-¾⅐-⅞]|\d/\d\d?(?![\d/]))
                | [ ]?[\xd7x*·][ ]?(?=10[\^⁺⁻⁰¹²³⁴-⁹])
                | -(?=\d++-\d) | (?<=\d-\d+)-(?=\d)                               # 2024-03-05
              )
          ) {_W}++
        | (?<=\d)(?:(?:{"|".join(_MAGNITUDES)})(?![\u11a8-\u11ff]))++\d*+
      )*+
      (?:\+\+|\#(?!{_W}))?+
    | (?<=[{_W}--\p{{N}}])-{_LINE_END}(?=[{_W}&&\p{{L}}])
    | -{{2,3}}(?!\d) | —++ | \.\.\.
    | \S\p{{M}}*+
    )
    """,
    regex.VERBOSE | regex.VERSION1,
)
# For counting. Unlike a token, a word runs on through hyphens and apostrophes.
_WORD = regex.compile(
    rf"""
    (?=[\p{{L}}\p{{N}}])
    (?: {_UNSPACED}
      | [A-Za-z]{{2,16}}+://{_URL_REST}
      | (?:[^\s—…/|\p{{Terminal_Punctuation}}{_UNSPACED}]++|\.(?!\.)|(?<=\d)[,:/](?=\d))++
    )
    """,
    regex.VERBOSE | regex.VERSION1,
)
_OTHER_FORMS = {"--": "-", "---": "-", "——": "-", "…": "..."}
_TIMES = re.compile(" ?[\xd7x*·] ?(?=10[\\^⁺⁻⁰¹²³⁴-⁹])")
_MEANINGFUL = ("<super>", "<sub>", "<fraction>", "<circle>", "<square>", "<font>")

tokens_in = partial(_TOKEN.finditer, concurrent=False)  # or each token would pass the GIL round
words_in = _WORD.finditer


class PlainText:
    """Text with plain punctuation and nothing invisible, and the way back to the original."""

    def __init__(self, original: str) -> None:
        self.text = original
        self._cuts = array("q")  # where something was taken out
        self._taken = array("q", [0])  # how much, up to each of those places
        if original.isascii():
            return
        left_out = _HIDDEN_OR_AFTER_A_SIGN if "\u2212" in original else _HIDDEN
        for hidden in left_out.finditer(original):
            self._cuts.append(hidden.start() - self._taken[-1])
            self._taken.append(self._taken[-1] + len(hidden[0]))
        self.text = left_out.sub("", original)
        for variant in _PLAIN.keys() & set(self.text):
            self.text = self.text.replace(variant, _PLAIN[variant])

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        return (
            start + self._taken[bisect_right(self._cuts, start)],
            end + self._taken[bisect_right(self._cuts, end - 1)],
        )


def is_a_break(token: str) -> bool:
    return token[0] == "-" and token[1:].isspace()


def form_of(token: str, ignore_case: bool) -> str:
    """Return what all the ways of printing a token have in common."""
    if not token.isalnum():
        if is_a_break(token):
            return BREAK
        token = _OTHER_FORMS.get(token) or _TIMES.sub("x", token.replace("—", "-"))
    if not unicodedata.is_normalized("NFKC", token):
        token = composed("".join(map(_unligated, token)))
    if ignore_case:
        return composed(token.replace("İ", "i").casefold())
    return token


def _unligated(character: str) -> str:
    # NFKC alone would turn 10² into 102.
    if character.isnumeric() and not character.isalpha():
        return character
    if unicodedata.decomposition(character).startswith(_MEANINGFUL):
        return character
    return unicodedata.normalize("NFKC", character)
