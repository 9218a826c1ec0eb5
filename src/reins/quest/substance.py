"""What stands in a revision for code that has no file, such as a notebook's."""

import re
import types
from collections.abc import Iterator
from datetime import date, time, timedelta
from numbers import Number
from typing import Any

from reins import lazy

_PLAIN = str | bytes | Number | slice | range | date | time | timedelta | None


def substance_of(value: Any) -> bytes:
    """Describe a function by its code, and by the functions and data that it uses."""
    return ascii(_substance(value, set())).encode()


def _substance(value: Any, seen: set[int]) -> Any:
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if id(value) in seen:
        return None
    seen = seen | {id(value)}
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, _substance(value.co_consts, seen)
    if isinstance(value, types.FunctionType) and "__file__" not in value.__globals__:
        used = [lazy.resolved(value.__globals__.get(name)) for name in _names(value.__code__)]
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        return _substance([value.__code__, value.__defaults__, used, closed], seen)
    if isinstance(value, set | frozenset):
        return sorted(ascii(_substance(each, seen)) for each in value)
    if isinstance(value, dict) or type(value).__name__ == "frozendict":
        return [_substance(each, seen) for each in value.items()]
    if isinstance(value, list | tuple):
        return [_substance(each, seen) for each in value]
    return getattr(value, "__name__", type(value).__name__)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
