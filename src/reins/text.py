"""Showing other people's text without letting it act as anything but text."""

import json
import re

# Terminal controls, line separators, direction overrides and lone surrogates; not tab or newline.
_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def inert(text: str) -> str:
    """Spell out the characters that a terminal would obey, as JSON escapes."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return inert(text).replace("\n", "\\n").replace("\t", "\\t")


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… (+{len(text) - limit} characters)"


def encodable(text: str) -> str:
    """Spell out lone surrogates, which no UTF-8 file or database can hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def decode_unicode(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.000001:
        return "under $0.000001"
    places = 6 if 0 < dollars < 0.001 else 4 if 0 < dollars < 1 else 2
    return f"${dollars:,.{places}f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
