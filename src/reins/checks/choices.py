"""`one_of`, `equals` and `unique`: the checks that ask whether two values are the same."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from reins.checks.check import Check, Files, as_text, need_time_for
from reins.checks.references import Place, Ref, derived, exact_at, no_number, resolve
from reins.checks.values import (
    as_number,
    as_saved_number,
    composed,
    is_unclear_number,
    shown,
    unpadded,
)
from reins.errors import QuestError
from reins.gate.facts import Fact
from reins.gate.paths import EACH, MISSING, parse_path, select, write_path
from reins.gate.rules import CannotJudge, Trial

Scalar = str | int | float | bool
_LISTED = 20
_CHOICES_IN_A_HURRY = 5_000


def _identity(value: Any, ignore_case: bool, tidy: bool = False) -> Hashable:
    """Return a key that equal values share: 1 and 1.0 do, 1 and true do not."""
    if isinstance(value, str):
        text = unpadded(value) if tidy else value
        return composed(text.casefold() if ignore_case else text)
    if isinstance(value, list):
        return "list", *(_identity(member, ignore_case, tidy) for member in value)
    if isinstance(value, dict):
        return frozenset((key, _identity(each, ignore_case, tidy)) for key, each in value.items())
    number = as_number(value)
    return ("constant", value) if number is None else number


def _spelled_by(value: Any, read: Callable[[str], Decimal | None] = as_number) -> Hashable:
    """Return the key of the number or truth value that a text spells, if it spells one."""
    if not isinstance(value, str):
        return None
    if (word := value.strip().lower()) in ("true", "false"):
        return _identity(word == "true", ignore_case=False)
    return read(value)


class _Allowed:
    """Values to compare with. A CSV cell and a plain-text answer have no way to be a number."""

    def __init__(self, values: list[Any], ignore_case: bool, from_outside: bool) -> None:
        self.values = values
        self._ignore_case = ignore_case
        self._keys = {_identity(value, ignore_case) for value in values}
        self._spelled = {_spelled_by(value, as_saved_number) for value in values if from_outside}

    def nearest(self, value: Any) -> list[Any]:
        from rapidfuzz import fuzz, process

        close = process.extract(as_text(value)[:200].lower(), self._texts, scorer=fuzz.ratio)
        return [self.values[index] for _, _, index in close]

    @cached_property
    def _texts(self) -> list[str]:
        return [as_text(value).lower() for value in self.values]

    def holds(self, value: Any, place: Place) -> bool:
        key = _identity(value, self._ignore_case)
        return (
            key in self._keys
            or key in self._spelled
            or (not place and _spelled_by(value) in self._keys)
        )


class OneOf(Check, kw_only=True):
    values: list[Scalar] | Ref | None = None
    file: str | None = None
    separator: str | None = None  # between the choices in a field that holds them as one text
    aliases: dict[str, list[str] | str] = {}  # noqa: RUF012 - msgspec copies it
    ignore_case: bool = False

    coaching = "Choose one of the allowed values, and write it exactly as it is listed."

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.values is None) == (self.file is None):
            raise QuestError("give it either `values` or `file`")
        if self.separator is not None and not (self.separator and isinstance(self.values, Ref)):
            raise QuestError('`separator` divides a field, as in values = { item = "labels" }')
        self._fixed: _Allowed | None = None
        if self.values is not None and not isinstance(self.values, Ref):
            if isinstance(self.values, str):
                raise QuestError('`values` is a list, or a reference such as Ref(item="labels")')
            self._fix([*self.values], "`values`")

    def prepare(self, files: Files) -> None:
        if self.file is None:
            return
        text = files.text(self.file)
        values: list[Any] = [line.strip() for line in text.splitlines() if line.strip()]
        if self.file.lower().endswith(".json"):
            try:
                values = msgspec.json.decode(text, type=list[Scalar])
            except msgspec.DecodeError as error:
                raise QuestError(f"{self.file} is not a JSON list of values: {error}") from None
        self._fix(values, self.file)

    def _fix(self, values: list[Any], origin: str) -> None:
        if not values:
            raise QuestError(f"{origin} is empty, so nothing could pass; list the allowed values")
        if strays := self.aliases.keys() - set(map(as_text, values)):
            raise QuestError(
                f"`aliases` names `{min(strays)}`, which is not in {origin}; write"
                ' aliases = { VALUE = ["other name"] }'
            )
        self._fixed = self._allowed(values, hurried=False)

    def _allowed(self, given: Any, hurried: bool) -> _Allowed:
        if isinstance(given, str) and self.separator:
            given = [part.strip() for part in given.split(self.separator)]
        listed = [*given] if isinstance(given, list | dict) else [given]
        need_time_for(len(listed), _CHOICES_IN_A_HURRY, hurried)
        values = [value for value in listed if value is not None and value != ""]
        for value in values[:] if self.aliases else ():
            names = self.aliases.get(as_text(value), [])
            values += [names] if isinstance(names, str) else names
        return _Allowed(values, self.ignore_case, not isinstance(self.values, list))

    def wants(self) -> str:
        if self.file:
            return f"one of the values in {self.file}"
        return f"one of {self.values if isinstance(self.values, Ref) else _listed(self.values)}"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        allowed = self._fixed
        if isinstance(self.values, Ref):
            allowed = derived(self.values, place, trial, self._allowed, trial.hurried)
        if allowed is None:
            raise CannotJudge("`file` is read as a quest loads; within a function, give `values`")
        value = value if isinstance(value, str) else exact_at(place, trial)
        if allowed.holds(value, place):
            return
        need_time_for(count := len(allowed.values), _CHOICES_IN_A_HURRY, trial.hurried)
        if count <= _LISTED:
            expected = f"one of {_listed(allowed.values)}"
        else:
            expected = f"one of {count:,} values; the nearest are {_listed(allowed.nearest(value))}"
        yield self.fact(place, shown(value), expected)


def _listed(values: Any) -> str:
    more = f" and {len(values) - _LISTED:,} more" if len(values) > _LISTED else ""
    return (", ".join(map(_written, [*values][:_LISTED])) or "no values") + more


def _written(value: Any) -> str:
    if isinstance(value, Decimal):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=shown)


class Equals(Check, kw_only=True):
    value: Scalar | list[Any] | Ref
    ignore_case: bool = False
    reveal: bool = True  # false for a value that the model is meant to work out

    coaching = "Give exactly the value that is expected."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value == Ref(answer=self.field):
            raise QuestError("a value always equals itself; name another field")

    def wants(self) -> str:
        if isinstance(self.value, Ref):
            return f"the same as {self.value}"
        return f"exactly {_written(self.value)}" if self.reveal else "the right value"

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        wanted = resolve(self.value, place, trial, exact=True)
        value = value if isinstance(value, str) else exact_at(place, trial)
        from_outside = isinstance(self.value, Ref) and self.value.answer is None
        if not _Allowed([wanted], self.ignore_case, from_outside).holds(value, place):
            if from_outside and type(value) in (int, Decimal) and is_unclear_number(wanted):
                raise no_number(self.value, as_text(wanted))
            told = self.reveal and isinstance(self.value, Ref)
            expected = f"{self.wants()}: {_written(wanted)}" if told else None
            yield self.fact(place, shown(value), expected)


class Unique(Check, kw_only=True):
    """A list has no element twice, and a path with `[*]` names no value twice."""

    fields: list[str] = []  # noqa: RUF012 - msgspec copies it
    ignore_case: bool = True

    coaching = "Give each entry once. Remove the repeats, or replace them with different entries."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fields and (self.field or len([*map(parse_path, self.fields)]) < 2):
            raise QuestError("give it either `field`, or `fields` with two paths or more")

    def wants(self) -> str:
        if self.fields:
            return f"different values in {', '.join(f'`{path}`' for path in self.fields)}"
        return "a list with no value twice"

    def answer_fields(self) -> Iterable[str]:
        return self.fields or [self.field]

    def places(self, trial: Trial) -> list[tuple[Place, Any]]:
        path = parse_path(self.field)
        return select(trial.answer, path[: path.index(EACH)] if EACH in path else path)

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterator[Fact]:
        if self.fields or isinstance(value, list):
            paths = [parse_path(path)[len(place) :] or (EACH,) for path in self.answer_fields()]
            yield from self._repeats(place, exact_at(place, trial), paths)
        else:
            yield self.fact(place, value)

    def _repeats(self, place: Place, root: Any, paths: list[Place]) -> Iterator[Fact]:
        seen: dict[Hashable, Place] = {}
        for path in paths:
            for steps, member in select(root, path):
                here = (*place, *steps)
                if member is None or member is MISSING:
                    yield from self.absent(here, member)
                elif isinstance(member, list) and not self.fields and path[-1] is not EACH:
                    yield from self._repeats(here, member, [(EACH,)])
                else:
                    first = seen.setdefault(_identity(member, self.ignore_case, tidy=True), here)
                    if first != here:
                        yield self.fact(here, shown(member), f"no repeat of `{write_path(first)}`")
