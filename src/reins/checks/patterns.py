"""`matches` and `avoids`: regular expressions, with a limit on the time that one may take."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import regex

from reins.checks.check import HURRIED_SECONDS, Check, as_text
from reins.checks.references import Place
from reins.checks.values import visible
from reins.errors import QuestError
from reins.gate.facts import Fact
from reins.gate.rules import CannotJudge, NeedsTime, Trial

PATIENT_SECONDS = 5


@lru_cache(maxsize=512)
def compiled(pattern: str, ignore_case: bool = False) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except (regex.error, RecursionError, OverflowError) as error:
        raise QuestError(f"`pattern` is not a regular expression: {error}") from None


def in_time[T](search: Callable[..., T], text: str, trial: Trial) -> T:
    """Call a pattern's method, or the like: briefly in a hurry, and otherwise with patience."""
    seconds = HURRIED_SECONDS if trial.hurried else PATIENT_SECONDS
    try:
        return search(text, timeout=seconds, concurrent=not trial.hurried)
    except TimeoutError:
        if trial.hurried:
            raise NeedsTime from None
        raise CannotJudge(
            f"its pattern ran for over {PATIENT_SECONDS} s; take nested repeats out of it"
        ) from None


class _PatternCheck(Check, kw_only=True):
    pattern: str
    ignore_case: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        compiled(self.pattern, self.ignore_case)


class Matches(_PatternCheck):
    """The whole value matches the pattern."""

    coaching = "Give the value in exactly the form expected, with nothing around it."

    def wants(self) -> str:
        return f"a whole match for {self.pattern}"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        match, text = compiled(self.pattern, self.ignore_case).fullmatch, as_text(value)
        # As JSON, an empty list in a field would match a pattern such as `.+`.
        if (place and isinstance(value, (dict, list))) or not in_time(match, text, trial):
            yield self.fact(place, value)


class Avoids(_PatternCheck):
    """The pattern occurs nowhere in the value, nor in any key or value within it."""

    coaching = "Leave out what the facts point to."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._given_keys: set[str] = set()  # the quest chose these, and not the model

    def know_schema(self, schema: Any) -> None:
        self._given_keys = set(_keys_named_in(schema))

    def wants(self) -> str:
        return f"no match for {self.pattern}"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        if isinstance(value, dict | list):
            for step, member in value.items() if isinstance(value, dict) else enumerate(value):
                # An item that is being screened has the same columns as every other.
                if (
                    isinstance(step, str)
                    and step not in self._given_keys
                    and value is not trial.item
                ):
                    yield from self.inspect((*place, step), step, trial)
                if member is not None:
                    yield from self.inspect((*place, step), member, trial)
            return
        find, text = compiled(self.pattern, self.ignore_case).finditer, as_text(value)

        def occurrences(text: str, **limits: Any) -> dict[str, None]:
            return {
                found[0]: None
                for reading in dict.fromkeys([text, visible(text)])  # a soft hyphen hides nothing
                for found in find(reading, **limits)
            }

        found = in_time(occurrences, text, trial)
        # In a long text the whole value would bury the offence.
        for actual in [value] if found and len(text) <= 100 else found:
            yield self.fact(place, actual)


def _keys_named_in(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict | list):
        for keyword, part in schema.items() if isinstance(schema, dict) else enumerate(schema):
            if keyword in ("properties", "required") and isinstance(part, dict | list):
                yield from (name for name in part if isinstance(name, str))
            is_map = keyword == "properties" and isinstance(part, dict)
            yield from _keys_named_in([*part.values()] if is_map else part)
