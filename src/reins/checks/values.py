"""Reading values as a person would: text by what is visible, numbers by their exact digits."""

import unicodedata
from decimal import Decimal
from typing import Any

from reins import lazy

# Unicode's Default_Ignorable_Code_Point and the Braille blank, spelled out since `regex` is slow to
# import. Direction overrides are not among them: those change what a reader sees.
INVISIBLE = (
    r"\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202c\u2060-\u206f"
    r"\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    r"\U000e0000-\U000e0fff"
)
_INVISIBLE = lazy.pattern(f"[{INVISIBLE}]")
_HEAP_OF_MARKS = lazy.pattern(r"([^\w\s\x00-\x7f]{32})")
_NUMBER = lazy.pattern(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,4})?")
_GROUPED = lazy.pattern(
    r"(?P<whole>[-+]?[1-9][0-9]{0,2}(?P<by>[,.'\u2019 \xa0\u202f])"
    r"(?:(?<=,)[0-9]{2},)*(?:[0-9]{3}(?P=by))*[0-9]{3})"
    r"(?:(?!(?P=by))[.,](?P<fraction>[0-9]+))?"
)
_ONE_MARK = lazy.pattern(r"([-+]?[0-9]+)([.,])([0-9]+)")
_PRICED = lazy.pattern(r"([-+]?)[$£¥\u20a0-\u20c0]\s?([-+]?[0-9].*)|(.*[0-9])\s?[$£¥\u20a0-\u20c0]")


def composed(text: str) -> str:
    """Return NFC. Python sorts marks in quadratic time, so a heap of them goes in parts."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize("NFC", part) for part in _HEAP_OF_MARKS.split(text))


def visible(text: str) -> str:
    """Return text composed, and without the characters that leave no mark."""
    return text if text.isascii() else composed(_INVISIBLE.sub("", text))


def unpadded(text: str) -> str:
    """Return visible text with single spaces, so that padding makes it neither longer nor new."""
    return " ".join(visible(text).split())


def as_number(value: Any) -> Decimal | None:
    """Read a number, or text that is plainly one. `1,500` is not: its comma has two meanings."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value.strip()) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(repr(value) if isinstance(value, float) else value)
    return number if number.is_finite() else None


def as_saved_number(value: Any) -> Decimal | None:
    """Read also a number in groups, as a spreadsheet saves it, where that has one meaning."""
    found = _GROUPED.fullmatch(value.strip()) if isinstance(value, str) else None
    if found and (found["fraction"] or found["whole"].count(found["by"]) > 1):
        return Decimal(f"{found['whole'].replace(found['by'], '')}.{found['fraction'] or ''}")
    return as_number(value)


def readings(text: str, decimal: str | None = None) -> list[Decimal]:
    """List what a number as people write it can mean: `£1,250.50` one thing, `1,250` two.

    `decimal` is the mark that settles the second kind.
    """
    text = text.strip()
    if priced := _PRICED.fullmatch(text):
        text = "".join(priced.groups(""))
    grouped = _GROUPED.fullmatch(text)
    if marked := _ONE_MARK.fullmatch(text):
        whole, mark, rest = marked.groups()
        thousands = [Decimal(whole + rest)] if grouped and decimal != mark else []
        return thousands if thousands and decimal else [*thousands, Decimal(f"{whole}.{rest}")]
    if grouped and not grouped["fraction"]:
        text = text.replace(grouped["by"], "")
    return [] if (number := as_saved_number(text)) is None else [number]


def as_amount(value: Any) -> Decimal | None:
    """Read a cell that must be a number: as saved, or with a currency sign or a decimal comma."""
    if (number := as_saved_number(value)) is not None or not isinstance(value, str):
        return number
    found = readings(value)
    return found[0] if len(found) == 1 else None


def is_unclear_number(value: Any) -> bool:
    """Say whether it is text such as `1,250`, whose one separator does not show what it is."""
    is_grouped = isinstance(value, str) and _GROUPED.fullmatch(value.strip())
    return bool(is_grouped) and as_saved_number(value) is None


def shown(value: Any) -> Any:
    """Return an exact value for a fact: as a JSON number, unless that would change it."""
    if isinstance(value, Decimal):
        return float(value) if as_number(float(value)) == value else str(value)
    if isinstance(value, list):
        return [*map(shown, value)]
    if isinstance(value, dict):
        return {key: shown(member) for key, member in value.items()}
    return value
