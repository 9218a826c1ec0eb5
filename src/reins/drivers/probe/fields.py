"""What the answers that passed have in common, field by field.

A spoiled answer counts against a gate only where this shows that it is wrong.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from reins.checks.check import Check, as_text
from reins.errors import QuestError, nearest
from reins.gate.facts import Judgement
from reins.gate.paths import EACH, WHOLE, Step, parse_path, select, write_path
from reins.quest.definition import Definition
from reins.turn.log import Item

Place = tuple[Step, ...]
_SAYS_NOTHING = re.compile(r"not \w+|none|null|n/?a|unknown|unspecified|-", re.IGNORECASE)
_MAX_ELEMENTS = 20  # of a list that are looked at
_KEEPING_DIGITS = msgspec.json.Decoder(float_hook=Decimal)  # 120.5 does not stand in "120.50"


class Specimen(Struct, dict=True, eq=False):
    """An item, and an answer to it that the gate passes."""

    item: Item
    task: str
    raw: str
    judgement: Judgement

    @cached_property
    def fields(self) -> dict[str, Any]:
        return msgspec.json.decode(self.item.json, type=dict[str, Any])

    @cached_property
    def answer(self) -> Any:
        return _KEEPING_DIGITS.decode(self.judgement.answer or "null")

    def mentions(self, value: Any) -> bool:
        return any(stands_in(value, text) for _, text in _within(self.fields))


class Sighting(Struct):
    specimen: Specimen
    place: Place
    value: Any


class Field(Struct, dict=True):
    steps: Place  # with EACH for every index
    sightings: list[Sighting] = []
    optional: bool = False  # the quest or an answer shows that it may be left out

    @property
    def path(self) -> str:
        return write_path(self.steps)

    @cached_property
    def stated(self) -> list[Sighting]:
        """The texts and numbers that say something."""
        return [
            each
            for each in self.sightings
            if type(each.value) in (str, int, Decimal)
            and not (is_blank(each.value) or says_nothing(each.value))
        ]

    @cached_property
    def source(self) -> str | None:
        """The field of the item that most answers copied from, if that is no coincidence."""
        if not self.stated:
            return None
        fields = self.stated[0].specimen.fields
        names = sorted(fields, key=lambda name: -len(as_text(fields[name])))
        name = min(names, key=lambda name: len(self._not_from(name)), default="")
        strays = self._not_from(name)
        copies = [each for each in self.stated if each.specimen not in strays]
        is_usual = len({each.specimen for each in copies}) > len(strays)
        is_telling = sum(map(len, {written(each.value) for each in copies})) >= 4
        # A sum is right whether or not its item spells it out.
        return name if is_usual and is_telling and not (strays and self.addends) else None

    @cached_property
    def outliers(self) -> list[Specimen]:
        """The answers that did not copy this field, though most did."""
        return self._not_from(self.source) if self.source else []

    @cached_property
    def usual(self) -> list[Sighting]:
        return [each for each in self.stated if each.specimen not in self.outliers]

    def _not_from(self, name: str) -> list[Specimen]:
        strays = (e for e in self.stated if not stands_in(e.value, e.specimen.fields.get(name)))
        return list(dict.fromkeys(each.specimen for each in strays))

    @cached_property
    def addends(self) -> str | None:
        """The numbers in the answer that every value is the sum of."""
        if not self.stated or EACH in self.steps:
            return None
        listed = (_generalised(place) for place, _ in _within(self.stated[0].specimen.answer))
        for path in dict.fromkeys(write_path(steps) for steps in listed if EACH in steps):
            parts = [[n for _, n in select(each.specimen.answer, path)] for each in self.stated]
            if max(map(len, parts)) > 1 and all(
                all(type(n) in (int, Decimal) for n in (each.value, *numbers))
                and abs(sum(numbers) - each.value) < 1e-6
                for each, numbers in zip(self.stated, parts, strict=True)
            ):
                return path
        return None


def written(value: Any) -> str:
    return str(value) if isinstance(value, Decimal) else as_text(value)


def is_blank(value: Any) -> bool:
    return value is None or value in ([], {}) or (isinstance(value, str) and not value.strip())


def says_nothing(value: Any) -> bool:
    return isinstance(value, str) and bool(_SAYS_NOTHING.fullmatch(value))


def stands_in(value: Any, source: Any) -> bool:
    """Look for whole words, and forgive case and spacing."""
    if not isinstance(source, str):
        return False
    quote, text = (" ".join(each.casefold().split()) for each in (written(value), source))
    edge = "[0-9a-z]"
    return quote in text and bool(re.search(f"(?<!{edge}){re.escape(quote)}(?!{edge})", text))


def checks_of(quest: Definition) -> list[Check]:
    """Return the ready-made checks that judge answers."""
    rules = quest.gate.judging.rules.values()
    return [rule.check for rule in rules if isinstance(rule.check, Check)]


def survey(quest: Definition, specimens: Sequence[Specimen]) -> list[Field]:
    """Return the fields of the answers, outermost first, less those that the quest calls free."""
    found: dict[str, Field] = {}
    for specimen in specimens:
        for place, value in _within(specimen.answer):
            steps = _generalised(place)
            field = found.setdefault(repr(steps), Field(steps))
            field.sightings.append(Sighting(specimen, place, value))
    excused = [parse_path(check.field) for check in checks_of(quest) if check.optional]
    for field in found.values():
        steps = field.steps
        named = bool(steps) and steps[-1] is not EACH
        field.optional = (
            any(is_blank(each.value) for each in field.sightings)
            or (named and len(field.sightings) < len(found[repr(steps[:-1])].sightings))
            or (named and any(path[: len(steps)] == steps for path in excused))
            or _may_be_left_out(quest.gate.shape.schema, steps)
        )
    free = [_free_path(quest, path) for path in quest.free]
    return [f for f in found.values() if all(f.steps[: len(path)] != path for path in free)]


def _free_path(quest: Definition, path: str) -> Place:
    steps = () if path == WHOLE and not _has_answer_field(quest) else parse_path(path)
    if unknown := quest.gate.shape.unknown_step(steps):
        raise QuestError(
            f"{quest.file}: [answer] `free`: the answer has no `{unknown[0]}`{nearest(*unknown)}"
        )
    return _generalised(steps)


def _has_answer_field(quest: Definition) -> bool:
    schema = quest.gate.shape.schema
    return isinstance(schema, dict) and WHOLE in schema.get("properties", {})


def _generalised(place: Place) -> Place:
    return tuple(step if isinstance(step, str) else EACH for step in place)


def _within(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield place, value
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _within(member, (*place, name))
    elif isinstance(value, list):
        for index, element in enumerate(value[:_MAX_ELEMENTS]):
            yield from _within(element, (*place, index))


def _may_be_left_out(root: Any, steps: Place) -> bool:
    """Say whether the schema means a field to be optional, rather than forgets to require it."""
    schemas, chosen = _alternatives(root, root), False
    for step in steps:
        if isinstance(step, str):
            chosen = any(step not in each.get("required", [step]) for each in schemas)
            inner = [each.get("properties", {}).get(step) for each in schemas]
        else:
            chosen, inner = False, [each.get("items") for each in schemas]
        schemas = [found for each in inner for found in _alternatives(each, root)]
    return chosen or any("default" in each or "null" in each.get("type", ()) for each in schemas)


def _alternatives(schema: Any, root: Any, depth: int = 8) -> list[dict[str, Any]]:
    if not isinstance(schema, dict) or not depth:
        return []
    others = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    if (reference := str(schema.get("$ref"))).startswith("#"):
        others.append(select(root, tuple(reference.split("/")[1:]))[0][1])
    return [schema, *(found for each in others for found in _alternatives(each, root, depth - 1))]
