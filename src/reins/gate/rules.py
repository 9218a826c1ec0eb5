"""A rule, an exception to one, and the evidence that both are given."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from reins.errors import ReinsError, nearest
from reins.gate.change import Change
from reins.gate.facts import Fact, Finding, Findings, Level, Span

MAX_QUESTIONS = 50  # to one ground, about one answer


class CannotJudge(ReinsError):
    """A rule could not do its work. This says nothing about the answer, and costs no try."""


class NeedsTime(Exception):
    """A check that was asked to hurry cannot. Judge again where waiting holds nobody up."""


class Ground(Struct, frozen=True, kw_only=True):
    """A source of facts from outside, asked about the value at the path `of` in the answer."""

    of: str
    fetch: Callable[[Any, dict[str, Any]], Finding]  # of that value and the item; raises on a fault
    expected: str  # what a fact says was wanted, when a finding has a problem


class Trial:
    """One judging of one answer. When an item is screened, it stands in for the answer too."""

    def __init__(
        self,
        item: dict[str, Any],
        answer: Any,
        answer_json: str,
        hurried: bool = False,
        grounds: Mapping[str, Ground] = {},
        findings: Findings | None = None,
        change: Change | None = None,
    ) -> None:
        self.item = item
        self.answer = answer
        self.answer_json = answer_json
        self.hurried = hurried
        self.change = change  # in a code quest, where `answer` is the patch
        self.build: Callable[[str], Any] = json.loads  # makes the answer that Python rules get
        self.spans: list[Span] = []
        self.grounds = grounds
        self.findings: Findings = {} if findings is None else findings
        self._offline = findings is not None
        self.reported: dict[str, list[Fact]] = {}  # by rule, so that none runs twice
        self.derived: dict[Hashable, Any] = {}  # what checks have built from the item

    def copies(self) -> tuple[dict[str, Any], Any]:
        """Return the item and the answer afresh, so a rule that changes one blinds no other."""
        item = msgspec.json.decode(msgspec.json.encode(self.item))
        return item, self.change or self.build(self.answer_json)

    def ground_named(self, name: str) -> Ground:
        if name not in self.grounds:
            raise CannotJudge(f"unknown ground `{name}`{nearest(name, self.grounds)}")
        return self.grounds[name]

    def consult(self, name: str, value: Any) -> Finding:
        """Ask a ground about a value once, and keep what it says for the record."""
        asked, question = self.findings.setdefault(name, {}), json.dumps(value, ensure_ascii=False)
        if question not in asked:
            if len(asked) >= MAX_QUESTIONS:
                return Finding(problem=f"more than {MAX_QUESTIONS} to look up in one answer")
            if self._offline:
                raise CannotJudge(f"ground `{name}` has no stored finding for {question}")
            finding = self.ground_named(name).fetch(value, self.item)
            # Rules see it as the ledger will return it, so that judging again gives the same.
            asked[question] = msgspec.json.decode(msgspec.json.encode(finding), type=Finding)
        return asked[question]

    @cached_property
    def exact(self) -> Any:
        """The answer with Decimals for its fractions."""
        return json.loads(self.answer_json, parse_float=Decimal)


class Rule(Struct, frozen=True, kw_only=True):
    id: str
    test: Callable[[Trial], Iterable[Fact]]
    level: Level = "fail"
    description: str = ""
    coaching: str = ""
    waits: bool = False  # it may take long, and so is run in a thread
    shared: bool = False  # it concerns a whole repository, and no one item
    costly: bool = False  # not run when superseded
    grounded: bool = False  # not run until the others have passed
    item_fields: tuple[str, ...] = ()  # paths that every item must have
    check: object = None  # the ready-made check whose `test` this is, if any


class Excuse(Struct, frozen=True):
    """An exception: while it holds, the rule or exception that it attacks may not count."""

    id: str
    holds: Callable[[Trial], object]
    weight: float = 1.0
    waits: bool = False
