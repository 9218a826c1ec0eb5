"""The answer's schema, narrowed for one item to the values that the rules could let pass.

A model that is held to a list will pick from it, right or wrong. So a field is narrowed only if
null remains a way to say "not there", and only to a list that lacks nothing that could pass.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec

from reins.checks.check import Check
from reins.checks.choices import OneOf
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
_MOST_CANDIDATES = 1000
_OF_TEXT = {"type", "title", "description", "default", "examples"}
_OF_TEXT |= {"pattern", "format", "minLength", "maxLength"}
_REFERS_TO_A_FIELD = re.compile(rb'"\$(?:ref|dynamicRef)":"(?!#/\$defs/)').search

Path = tuple[Step, ...]


class Narrowing:
    def __init__(self, gate: Gate) -> None:
        self._schema = gate.shape.schema
        argument = gate.judging.argument
        may_not_count = {edge.target for edge in (*argument.attacks, *argument.supersedes)}
        binding: dict[str, list[Check]] = defaultdict(list)
        for rule in argument.rules:
            binds = rule.level == "fail" and rule.id not in may_not_count
            if binds and isinstance(rule.check, Check):
                binding[rule.check.field].append(rule.check)
        # A narrowed part must not be reached from elsewhere, where its rules do not hold.
        if _REFERS_TO_A_FIELD(msgspec.json.encode(self._schema)):
            binding.clear()
        self._fields = [
            _Field(parse_path(field), part, checks)
            for field, checks in binding.items()
            if _is_text_or_null(part := schema_at(self._schema, parse_path(field)))
            and all(check.optional for check in checks)
        ]

    def __call__(self, item: str) -> str | None:
        """Return the item's own schema as JSON, or None if no field can be narrowed."""
        if not self._fields or len(item) > MOST_ITEM_CHARACTERS:
            return None
        fields, schema = msgspec.json.decode(item), self._schema
        for field in self._fields:
            if (values := field.values(fields)) is not None:
                schema = _with(schema, field.path, field.described | {"enum": [*values, None]})
        return None if schema is self._schema else msgspec.json.encode(schema).decode()


class _Field:
    def __init__(self, path: Path, schema: dict[str, Any], checks: list[Check]) -> None:
        self.path = path
        self.described = {key: schema[key] for key in schema.keys() & {"description"}}
        self._schema = schema
        self._checks = [check for check in checks if _needs_only_the_item(check)]

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._schema)

    def values(self, item: dict[str, Any]) -> list[str] | None:
        """Return all the texts that could pass here, or None if they cannot be listed."""
        trial = Trial(item, None, "null")
        values: dict[str, None] = {}
        try:
            for count, spellings in enumerate(self._candidates(trial)):
                if count == _MOST_CANDIDATES:
                    return None
                passing = (each for each in spellings if self._passes(each, trial))
                values.update(dict.fromkeys(islice(passing, 1)))
        except (CannotList, CannotJudge):
            return None
        return [*values] if len(values) <= MOST_VALUES else None

    def _passes(self, value: str, trial: Trial) -> bool:
        facts = (fact for check in self._checks for fact in check.inspect(self.path, value, trial))
        return not any(facts) and not self._validator.breaches(value)

    def _candidates(self, trial: Trial) -> Iterator[list[str]]:
        """Yield each value that one rule, or a pair of them, allows, as its spellings."""
        checks = {type(check): check for check in self._checks}
        choice, quote, form = checks.get(OneOf), checks.get(Quoted), checks.get(Matches)
        # Where case is free, another rule might take a value only in a case that is not listed.
        if isinstance(choice, OneOf) and not (choice.ignore_case and self._checks[1:]):
            for value in choice.allowed(self.path, trial).values:
                if not isinstance(value, str):
                    raise CannotList
                yield [value]
        elif isinstance(quote, Quoted) and isinstance(form, Matches) and not quote.ignore_case:
            if not isinstance(source := resolve(quote.source, self.path, trial), str):
                raise CannotList
            yield from matching_passages(source, compiled(form.pattern, form.ignore_case))
        else:
            raise CannotList


def _needs_only_the_item(check: Check) -> bool:
    settings = msgspec.structs.astuple(check)
    return type(check) in (OneOf, Quoted, Matches, Avoids) and all(
        setting.item for setting in settings if isinstance(setting, Ref)
    )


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
