"""A retry whose schema is narrowed to a repair of the answer that was refused.

A model that is held to a list will pick from it, right or wrong. So it is never offered a choice of
passages: only what it has said itself, the one passage that it evidently meant, and null. Nor is
null forced on it, since a value that no passage resembles may be right and only written otherwise.
`one_of` gives no list: held to its choices, small models passed more often but were no more right.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from reins.checks.check import Check
from reins.checks.patterns import Avoids, Matches, compiled
from reins.checks.quoted import Quoted
from reins.checks.quoting.candidates import CannotList, matching_passages
from reins.checks.quoting.quotable import Quotable
from reins.checks.quoting.repair import repair
from reins.checks.references import Ref, resolve
from reins.gate.facts import Judgement
from reins.gate.gate import Gate
from reins.gate.paths import MISSING, parse_path, select, write_path
from reins.gate.rules import CannotJudge, Trial
from reins.gate.schema import Validator
from reins.quest.schema_parts import held_to, is_a_tree, leads_into_a_list, schema_at
from reins.turn.compose import Rung, climb, refusal
from reins.turn.log import Log, Request

MOST_RETRIES = 2  # later ones get the facts
MOST_VALUES = 100  # of one field
MOST_CHARACTERS = 50_000  # of an item, and of an answer
_MOST_PASSAGES = 1000
_MOST_SECONDS = 1.0  # of a core, for one item
_PATIENT_SECONDS = 60.0
_OF_TEXT = {"type", "title", "description", "default", "examples"}
_OF_TEXT |= {"pattern", "format", "minLength", "maxLength"}


class Narrowing:
    def __init__(self, gate: Gate, ladder: Sequence[Rung]) -> None:
        self._ladder = ladder
        self._schema = gate.shape.schema
        self._fields = [*_narrowable_fields(gate)] if is_a_tree(self._schema) else []

    def __bool__(self) -> bool:
        return bool(self._fields)

    def __call__(self, request: Request, item: str, log: Log, patient: bool = False) -> Request:
        """Return a retry that repairs the last answer, or the request itself if none is in sight.

        Out of time, it narrows no field at all. So a turn has one narrowed request on every
        machine, and a `patient` caller finds it again on a slower one.
        """
        judged = [attempt.judgement for attempt in log if attempt.judgement]
        if not 0 < len(judged) <= MOST_RETRIES or len(item) > MOST_CHARACTERS:
            return request
        # A model that has been escalated to is not bound by the mistakes of the one before.
        if climb(self._ladder, log) or not self._is_about_quotes(judged[-1]):
            return request
        deadline = time.thread_time() + (_PATIENT_SECONDS if patient else _MOST_SECONDS)
        trial = Trial(msgspec.json.decode(item), None, "null")
        try:
            offers = self._offers(judged, trial, deadline)
        except _NoRepair, TimeoutError, CannotJudge:
            return request
        schema = self._schema
        for field, values in offers.items():
            if values:
                schema = held_to(schema, field.path, values)
        # Told the facts, a small model copies the refused value back. Drawn again, it often won't.
        return replace(
            request,
            tail=refusal(request.tries),
            schema=msgspec.json.encode(schema).decode(),
            warm=not all(offers.values()),
        )

    def _is_about_quotes(self, judgement: Judgement) -> bool:
        """Any other rule may have something to say, or may blame one field for another's fault."""
        if not judgement.answer or len(judgement.answer) > MOST_CHARACTERS:
            return False
        own = {(field.where, rule) for field in self._fields for rule in field.rules}
        return all((f.where, f.rule) in own for f in judgement.facts if f.level == "fail")

    def _offers(
        self, judged: Sequence[Judgement], trial: Trial, deadline: float
    ) -> dict[_Field, list[str | None]]:
        """Return what each field may be. One with an empty list is left open."""
        last, fields = judged[-1], self._fields
        repaired = {f: f.repaired(judged, trial, deadline) for f in fields if f.fails_in(last)}
        held = {f: f.held(last, trial, deadline) for f in fields if f not in repaired}
        # What passed may be the wrong one of two names, and a repair would make that a PASS.
        return repaired | held if all(held.values()) else {field: [] for field in fields}


class _NoRepair(Exception):
    """The turn is better left as it was composed, with its facts."""


class _Field:
    def __init__(self, quote: Quoted, form: Matches, rules: dict[str, Check], schema: Any) -> None:
        self.path = parse_path(quote.field)
        self.where = write_path(self.path)
        self.rules = rules
        assert isinstance(quote.source, Ref)
        self._source = quote.source
        self._pattern = compiled(form.pattern, form.ignore_case)
        self._validator = Validator(schema)

    def value_in(self, judgement: Judgement) -> Any:
        return select(msgspec.json.decode(judgement.answer or "null"), self.path)[0][1]

    def fails_in(self, judgement: Judgement) -> bool:
        return any(fact.where == self.where and fact.level == "fail" for fact in judgement.facts)

    def held(self, judgement: Judgement, trial: Trial, deadline: float) -> list[str | None]:
        """Return the value that passed, and null, unless another passage would pass too."""
        value = self.value_in(judgement)
        passed = [] if value is None or value is MISSING else [value]
        with suppress(CannotList):
            is_alone = len(self.values(trial, deadline)) <= len(passed)
            # The rules may have been amended since.
            if is_alone and all(self._passes(each, trial) for each in passed):
                return [*passed, None]
        return []

    def repaired(
        self, judged: Sequence[Judgement], trial: Trial, deadline: float
    ) -> list[str | None]:
        """Return what all the values refused here were meant to be, and null; or else nothing."""
        refused = [self.value_in(each) for each in judged if self.fails_in(each)]
        if not all(isinstance(value, str) for value in refused):
            raise _NoRepair  # with null refused, a list would leave no way out
        with suppress(CannotList):
            candidates = self.values(trial, deadline)
            source = Quotable.of(self._source, True, self.path, trial)
            meant, *others = {repair(value, candidates, source.find) for value in refused}
            if meant and not others and meant not in refused:
                return [meant, None]
        return []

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
        checks = self.rules.values()
        facts = (fact for check in checks for fact in check.inspect(self.path, value, trial))
        return not any(facts) and not self._validator.breaches(value)


def _narrowable_fields(gate: Gate) -> Iterator[_Field]:
    for field, rules in _binding_checks(gate).items():
        path, checks = parse_path(field), rules.values()
        if leads_into_a_list(path):
            continue
        schema = schema_at(gate.shape.schema, path)
        quotes = [each for each in checks if isinstance(each, Quoted) and _is_listable(each)]
        forms = [each for each in checks if isinstance(each, Matches)]
        if quotes and forms and _is_text_or_null(schema) and all(c.optional for c in checks):
            own: dict[str, Check] = {
                name: check
                for name, check in rules.items()
                if check is quotes[0] or isinstance(check, Matches | Avoids)
            }
            yield _Field(quotes[0], forms[0], own, schema)


def _binding_checks(gate: Gate) -> dict[str, dict[str, Check]]:
    """Return, by field and rule, the checks that an answer cannot break without failing."""
    argument = gate.judging.argument
    may_not_count = {edge.target for edge in (*argument.attacks, *argument.supersedes)}
    binding: dict[str, dict[str, Check]] = defaultdict(dict)
    for rule in argument.rules:
        if rule.level == "fail" and rule.id not in may_not_count and isinstance(rule.check, Check):
            binding[rule.check.field][rule.id] = rule.check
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
