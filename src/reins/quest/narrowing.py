"""The answer's schema, narrowed for one item to the quotes that the rules could let pass.

A model that is held to a list will pick from it, right or wrong. So a field is narrowed only if
null remains a way to say "not there", and only to a list that lacks nothing that could pass.
`one_of` gives no list: held to its choices, small models passed more often but were no more right.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from reins.checks.check import Check
from reins.checks.patterns import Avoids, Matches, compiled
from reins.checks.quoted import Quoted
from reins.checks.quoting.candidates import CannotList, matching_passages
from reins.checks.references import Ref, resolve
from reins.gate.gate import Gate
from reins.gate.paths import EACH, Step, parse_path
from reins.gate.rules import CannotJudge, Trial
from reins.gate.schema import Validator

MOST_VALUES = 100  # of one field
MOST_ITEM_CHARACTERS = 50_000
_MOST_PASSAGES = 1000
_MOST_SECONDS = 1.0  # of a core, for one item
_PATIENT_SECONDS = 60.0
_OF_TEXT = {"type", "title", "description", "default", "examples"}
_OF_TEXT |= {"pattern", "format", "minLength", "maxLength"}
_REFERS_TO_A_FIELD = re.compile(rb'"\$(?:ref|dynamicRef)":"(?!#/\$defs/)').search

Path = tuple[Step, ...]


class Narrowing:
    def __init__(self, gate: Gate) -> None:
        self._schema = gate.shape.schema
        # A narrowed part must not be reached from elsewhere, where its rules do not hold.
        is_a_tree = not _REFERS_TO_A_FIELD(msgspec.json.encode(self._schema))
        self._fields = [*_narrowable_fields(gate)] if is_a_tree else []

    def __bool__(self) -> bool:
        return bool(self._fields)

    def __call__(self, item: str, patient: bool = False) -> str | None:
        """Return the item's own schema as JSON, or None if no field can be narrowed.

        Out of time, it narrows no field at all. So an item has one narrowed schema on every
        machine, and a `patient` caller finds it again on a slower one.
        """
        if len(item) > MOST_ITEM_CHARACTERS:
            return None
        deadline = time.thread_time() + (_PATIENT_SECONDS if patient else _MOST_SECONDS)
        trial, schema = Trial(msgspec.json.decode(item), None, "null"), self._schema
        for field in self._fields:
            try:
                listed = {"enum": [*field.values(trial, deadline), None]}
            except CannotList:
                continue
            except (TimeoutError, CannotJudge):
                return None
            schema = _with(schema, field.path, field.described | listed)
        return None if schema is self._schema else msgspec.json.encode(schema).decode()


class _Field:
    def __init__(self, quote: Quoted, form: Matches, others: Sequence[Check], schema: Any) -> None:
        self.path = parse_path(quote.field)
        self.described = {key: schema[key] for key in schema.keys() & {"description"}}
        self._source = quote.source
        self._pattern = compiled(form.pattern, form.ignore_case)
        self._checks = [quote, *others]
        self._validator = Validator(schema)

    def values(self, trial: Trial, deadline: float) -> list[str]:
        """Return every quote that could pass here, each in one spelling."""
        if not isinstance(source := resolve(self._source, self.path, trial), str):
            raise CannotList
        values: dict[str, None] = {}
        for count, spellings in enumerate(matching_passages(source, self._pattern, deadline), 1):
            passing = (each for each in spellings if self._passes(each, trial))
            values.update(dict.fromkeys(islice(passing, 1)))
            if len(values) > MOST_VALUES or count > _MOST_PASSAGES:
                raise CannotList
        return [*values]

    def _passes(self, value: str, trial: Trial) -> bool:
        facts = (fact for check in self._checks for fact in check.inspect(self.path, value, trial))
        return not any(facts) and not self._validator.breaches(value)


def _narrowable_fields(gate: Gate) -> Iterator[_Field]:
    for field, checks in _binding_checks(gate).items():
        schema = schema_at(gate.shape.schema, parse_path(field))
        quotes = [each for each in checks if isinstance(each, Quoted) and _is_listable(each)]
        forms = [each for each in checks if isinstance(each, Matches)]
        if quotes and forms and _is_text_or_null(schema) and all(c.optional for c in checks):
            patterns = [each for each in checks if isinstance(each, Matches | Avoids)]
            yield _Field(quotes[0], forms[0], patterns, schema)


def _binding_checks(gate: Gate) -> dict[str, list[Check]]:
    """Return, by field, the checks that an answer cannot break without failing."""
    argument = gate.judging.argument
    may_not_count = {edge.target for edge in (*argument.attacks, *argument.supersedes)}
    binding = defaultdict(list)
    for rule in argument.rules:
        if rule.level == "fail" and rule.id not in may_not_count and isinstance(rule.check, Check):
            binding[rule.check.field].append(rule.check)
    return binding


def _is_listable(quote: Quoted) -> bool:
    in_the_item = isinstance(quote.source, Ref) and quote.source.item is not None
    return in_the_item and not quote.inside and not quote.ignore_case


def _is_text_or_null(schema: Any) -> bool:
    """Know both spellings: a list of types, and the `anyOf` that a class is described with."""
    if not isinstance(schema, dict) or not schema.keys() <= _OF_TEXT | {"anyOf"}:
        return False
    forms = schema.get("anyOf", [schema])
    if not all(isinstance(form, dict) and form.keys() <= _OF_TEXT for form in forms):
        return False
    kinds = [form.get("type") for form in forms] if forms[1:] else forms[0].get("type")
    return kinds in (["string", "null"], ["null", "string"])


def schema_at(schema: Any, path: Path) -> Any:
    for step in path:
        if not isinstance(schema, dict):
            return None
        schema = schema.get("items") if step is EACH else schema.get("properties", {}).get(step)
    return schema


def _with(schema: Any, path: Path, part: dict[str, Any]) -> Any:
    """Return a copy of a schema with another part at a path."""
    if not path:
        return part
    step, rest = path[0], path[1:]
    if step is EACH:
        return schema | {"items": _with(schema["items"], rest, part)}
    properties = schema["properties"]
    return schema | {"properties": properties | {step: _with(properties[step], rest, part)}}
