"""What all checks share: finding the values to look at, and minding those that are missing."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Protocol

import msgspec
from msgspec import Struct

from reins.checks.references import Place, Ref, Unresolved
from reins.gate.change import Change
from reins.gate.facts import Absence, Fact
from reins.gate.paths import MISSING, parse_path, select, write_path
from reins.gate.rules import CannotJudge, NeedsTime, Trial
from reins.plain import encode

HURRIED_SECONDS = 0.02
_HURRIED_CHARACTERS = 50_000  # of an answer


class Files(Protocol):
    """The quest's folder. A file read through this becomes part of the quest's revision."""

    folder: Path
    parts: dict[str, bytes]  # what has been read so far

    def note(self, name: str | Path) -> bytes: ...
    def note_python(self, path: Path) -> None: ...
    def text(self, name: str) -> str: ...
    def lookup(self, reference: str) -> Any: ...


class Check(Struct, kw_only=True, dict=True):
    """The fields of a subclass are its settings in `quest.toml`."""

    field: str = ""  # a path in the answer; left out, the whole answer
    optional: bool = False
    expected: str | None = None  # replaces the check's own wording in its facts

    coaching: ClassVar[str] = ""
    costly: ClassVar[bool] = False
    needs_change: ClassVar[bool] = False  # it can judge only the patch of a code quest

    def wants(self) -> str:
        """Say what a good value is, as a fact's `expected` and in the rule book."""
        raise NotImplementedError

    def inspect(self, place: Place, value: Any, trial: Trial) -> Iterable[Fact]:
        """Report what is wrong with one value, which is neither missing nor null."""
        raise NotImplementedError

    def prepare(self, files: Files) -> None:
        """Read the files that the settings name, once, as the quest is loaded."""

    def know_schema(self, schema: Any) -> None:
        """Take note of the answer's JSON Schema, if it has one, as the quest is loaded."""

    def vet(self, trial: Trial) -> None:
        """Raise CannotJudge if no answer for this item could be judged. The trial has none."""

    def item_fields(self) -> Iterable[str]:
        """Name the paths that every item must have, so that `scan` can refuse one without."""
        return [each.item for each in self._references() if each.item]

    def answer_fields(self) -> Iterable[str]:
        """Name the paths read in the answer, so that a misspelt one is found at once."""
        return [self.field, *(each.answer for each in self._references() if each.answer)]

    def ground_names(self) -> Iterable[str]:
        return [each.ground for each in self._references() if each.ground]

    def _references(self) -> list[Ref]:
        return [value for value in msgspec.structs.astuple(self) if isinstance(value, Ref)]

    def fact(self, place: Place, actual: Any, expected: str | None = None) -> Fact:
        return Fact(write_path(place), self.expected or expected or self.wants(), actual)

    def places(self, trial: Trial) -> list[tuple[Place, Any]]:
        """Return the values to inspect, each with its place."""
        return select(trial.answer, self.field)

    def test(self, trial: Trial) -> Iterator[Fact]:
        if trial.hurried and len(trial.answer_json) > _HURRIED_CHARACTERS:
            raise NeedsTime
        places = self.places(trial)
        deadline = len(places) > 1 and trial.hurried and time.monotonic() + HURRIED_SECONDS
        for place, value in places:
            if deadline and time.monotonic() > deadline:
                raise NeedsTime
            if value is not None and value is not MISSING:
                try:
                    yield from self.inspect(place, value, trial)
                except Unresolved as unresolved:
                    yield unresolved.fact
            else:
                yield from self.absent(place, value)

    def absent(self, place: Place, value: Any) -> Iterator[Fact]:
        if not self.optional:
            yield Absence(write_path(place), self.expected or self.wants(), value)

    def __post_init__(self) -> None:
        parse_path(self.field)

    def __call__(self, item: Any, answer: Any) -> list[Fact]:
        """Run the check from a Python rule: `yield from Matches(...)(item, answer)`."""
        change = answer if hasattr(answer, "added_lines") else None
        data = encode(answer if change is None else change.patch)
        return list(self.test(Trial(item, msgspec.json.decode(data), data.decode(), change=change)))


def change_of(trial: Trial) -> Change:
    if trial.change is None:
        raise CannotJudge("its check judges a patch, so the quest needs a [workspace]")
    return trial.change


def need_time_for(size: int, most_in_a_hurry: int, hurried: bool) -> None:
    """Ask for a thread before starting on work that would hold up the loop."""
    if hurried and size > most_in_a_hurry:
        raise NeedsTime


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
