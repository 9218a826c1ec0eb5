"""Putting off what a command may never need, since starting up is most of its time."""

import importlib
import re
from typing import Any, cast


def load(package: str, place: str) -> Any:
    """Return what `module.name` is within a package."""
    module, _, name = place.rpartition(".")
    return getattr(importlib.import_module(f"{package}.{module}"), name)


def resolved(value: Any) -> Any:
    """Return what a `lazy import` of Python 3.15 stands for, and any other value as it is."""
    try:
        return value.resolve() if type(value).__name__ == "lazy_import" else value
    except ImportError:  # the code that uses it may never run
        return value


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Return a regular expression that is compiled when it is first used."""
    return cast("re.Pattern[str]", _Pattern(source, flags))


class _Pattern:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, method := getattr(re.compile(self._source, self._flags), name))
        return method
