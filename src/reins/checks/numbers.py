"""`number`: a number that the source states, however it is written there."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from reins.checks.check import Check, need_time_for
from reins.checks.quoting.quotable import Quotable
from reins.checks.quoting.tokens import PlainText, tokens_in
from reins.checks.references import Place, Ref, derived, exact_at
from reins.checks.values import as_number, readings, shown
from reins.errors import QuestError
from reins.gate.facts import Fact
from reins.gate.rules import Trial
from reins.text import clip

_READ_IN_A_HURRY = 5_000  # characters
_LISTED = 8
_WITHOUT_CURRENCY_CODE = re.compile(r"(?:[A-Z]{3})?(.*?[0-9])(?:[A-Z]{3})?").fullmatch
_MINUS_AND_CODE = re.compile(r"(?<![^\s(\[:=])-(?:[A-Z]{3}|[A-Z]{1,3}\$) ?\Z").search
# Listed, since the hyphen of `INV-5` is no sign. Nor is that of `5 EUR-7 EUR`.
_CURRENCIES = (
    "AED|ARS|AUD|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES"
    "|KRW|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_AFTER_CODE_AND_MINUS = re.compile(
    rf"(?<=\b({_CURRENCIES})-)[0-9][0-9.,']*+(?! ?\1(?! ?-?[0-9]))"
).match
_SCALE = r"""(?: \s?(?:k|m|(?-i:B|MM))\b | (?:-|\s{0,8})(?:
      (?:[mb]|tr)ill?[ijhy]?(?:[oó]e?n|ão|ões|[aá]rd)           # million, miljard, bilhões
    | (?:mn|mln|mio|bn|bln|mrd|mld|(?-i:Mds?)|tn|trn|tsd)\b | (?:mill|bio)\.
    | hundred | thousand | dozen | lakh | crore
    | hundert | tausend | duizend | (?:mil|mila|mille|milliers?)\b
    | тыс | млн | млрд | трлн | (?:м|тр)илли | [百千万萬亿億兆]
))"""
_SCALED = re.compile(_SCALE, re.I | re.VERBOSE).match
_TO_A_SCALED = re.compile(
    rf"\s?(?:-|to|and|or|bis|tot|до|[aà])\s?[$£€¥]?([0-9][0-9.,]{{0,20}}){_SCALE}",
    re.I | re.VERBOSE,
).match
_HAS_DIGIT = re.compile("[0-9]").search


class _Stated(NamedTuple):
    written: str
    values: list[Decimal]  # two if it is unclear
    span: tuple[int, int]


class _Numbers:
    """The numbers in one source, for the length of one trial."""

    def __init__(self, value: Any, name: Ref, decimal: str | None, hurried: bool) -> None:
        self.source = Quotable(value, name, False, hurried)
        need_time_for(len(self.source.text), _READ_IN_A_HURRY, hurried)
        self.stated = [*_stated_in(PlainText(self.source.text), decimal)]
        self.by_value: dict[Decimal, _Stated] = {}
        for each in sorted(self.stated, key=lambda each: len(each.values)):  # clear ones first
            for number in each.values:
                self.by_value.setdefault(number, each)


def _stated_in(plain: PlainText, decimal: str | None) -> Iterator[_Stated]:
    for token in tokens_in(plain.text):
        bare = _HAS_DIGIT(token[0]) and _WITHOUT_CURRENCY_CODE(token[0])
        if not bare:
            continue
        sign = _sign_apart(plain.text, token.start() + bare.start(1))
        values = readings(sign + bare[1], decimal)
        if values and not _is_scaled(min(values), plain.text, token.end()):
            yield _Stated(sign + token[0], values, plain.original_span(*token.span()))


def _sign_apart(text: str, digits: int) -> str:
    """Return the minus that a currency code keeps out of a number's token: `-EUR 5`, `EUR-5`."""
    before = _MINUS_AND_CODE(text, max(0, digits - len("-CAD$ ")), digits)
    return "-" if before or _AFTER_CODE_AND_MINUS(text, digits) else ""


def _is_scaled(number: Decimal, text: str, end: int) -> bool:
    """In `3 to 5 million` the 3 is, and in `£500 to £1 million` the 500 is not."""
    if upper := _TO_A_SCALED(text, end):
        return any(number < bound for bound in readings(upper[1]))
    return bool(_SCALED(text, end))


class Number(Check, kw_only=True):
    source: str | Ref = "text"  # as text, a path in the item
    decimal: Literal[".", ","] | None = None  # the mark, where a number leaves it unclear

    coaching = (
        "Give a number that the text states, with no unit and no thousands separator. Do not round"
        " it or work it out."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.source, str):
            self.source = Ref(item=self.source)
        if self.source == Ref(answer=self.field):
            raise QuestError("a number always states itself; name another field as `source`")
        if self.decimal not in (None, ".", ","):
            raise QuestError('`decimal` is "." or ","')
        self._source: Ref = self.source

    def wants(self) -> str:
        return f"a number that {self._source} states"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        value = exact_at(place, trial) if isinstance(value, float) else value
        if (number := as_number(value)) is None:
            yield self.fact(place, shown(value), "a plain number, such as 1234.5")
            return
        source = self._source
        numbers = derived(source, place, trial, _Numbers, source, self.decimal, trial.hurried)
        if (found := numbers.by_value.get(number)) is None:
            yield self.fact(place, shown(value), f"{self.wants()}; {_listed(numbers.stated)}")
        elif found.values[1:]:
            one, other = found.values
            doubt = f"`{found.written}` is {one} or {other}, and the rule sets no `decimal`"
            yield self.fact(place, shown(value), f"{self.wants()}; {doubt}")
        else:
            trial.spans.append(numbers.source.span(place, *found.span))


def _listed(stated: list[_Stated]) -> str:
    if len(stated) > _LISTED:
        return f"it is none of the {len(stated):,} there"
    return f"it has {'; '.join(clip(each.written, 40) for each in stated) or 'none'}"
