"""The types that a required field can be asked to have."""

import re
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from reins.tangeul.syntax import Document, Name, Requirement


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _written(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _iso(kind: type[date] | type[time]) -> Callable[[Any], bool]:
    def accepts(value: Any) -> bool:
        try:
            return isinstance(value, kind) or kind.fromisoformat(value) is not None
        except TypeError, ValueError:
            return False

    return accepts


_is_amount = _written(r"[^\d]{0,4}-?\d[\d,.]*+[^\d]{0,20}")

TYPES: dict[str, Callable[[Any], bool]] = {
    "Text": lambda value: isinstance(value, str),
    "Integer": lambda value: is_number(value) and value % 1 == 0,
    "Number": is_number,
    "Boolean": lambda value: isinstance(value, bool),
    "Email": _written(r"[^@\s]++@[^@\s.]++(\.[^@\s.]++)+"),
    "Date": _iso(date),
    "Time": _iso(time),
    "URL": _written(r"[a-zA-Z][a-zA-Z0-9+.-]*://\S+"),
    "Currency": lambda value: is_number(value) or _is_amount(value),
    "Quantity": lambda value: is_number(value) or _is_amount(value),
}


def field_of(context: Any, name: Name) -> Any:
    """Follow a dotted name through mappings and attributes. What is not there is None."""
    for part in name.parts:
        context = (
            context.get(part) if isinstance(context, Mapping) else getattr(context, part, None)
        )
    return context


def satisfies(document: Document, required: Requirement, value: Any) -> bool:
    if value is None or required.type is None:
        return value is not None
    if required.type in TYPES:
        return TYPES[required.type](value)
    return all(
        satisfies(document, field, field_of(value, Name((field.name,))))
        for field in document.definitions[required.type].fields
    )
