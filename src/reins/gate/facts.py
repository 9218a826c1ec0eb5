"""What rules report, and what the gate concludes from it."""

from typing import Any, Literal

from msgspec import UNSET, Struct

Level = Literal["fail", "review", "skip", "block"]
Verdict = Literal["PASS", "FAIL", "REVIEW", "SKIPPED", "BLOCKED"]

# Gravest first: the first level that has a fact decides.
VERDICTS: dict[Level, Verdict] = {
    "block": "BLOCKED",
    "skip": "SKIPPED",
    "fail": "FAIL",
    "review": "REVIEW",
}


class Fact(Struct, frozen=True, repr_omit_defaults=True):
    """One place where an answer is not what was expected. The gate fills in rule and level."""

    where: str
    expected: Any = None
    actual: Any = None
    rule: str = ""
    level: Level = "fail"
    must_be: Any = UNSET  # the one right value, where the item alone settles it


class Absence(Fact, frozen=True):
    """A fact that says only that a value is not there. It can fail an answer, never excuse one."""


class Span(Struct, frozen=True):
    """Where a quote lies in a field of the item, in characters."""

    where: str
    source: str
    start: int
    end: int


class Finding(Struct, frozen=True, omit_defaults=True):
    """What a ground returned: a value, or the problem that stands in its place, such as a 404."""

    value: Any = None
    problem: str | None = None


Findings = dict[str, dict[str, Finding]]  # by ground, then by what it was asked, as JSON


class SetAside(Struct, frozen=True):
    """A rule that did not count, and what took it out."""

    rule: str
    how: Literal["superseded", "excepted"]
    by: tuple[str, ...]


class Judgement(Struct, frozen=True, omit_defaults=True):
    verdict: Verdict
    root_cause: str | None = None
    facts: tuple[Fact, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    answer: str | None = None  # as JSON, with its numbers as they were written
    spans: tuple[Span, ...] = ()
    grounds: Findings = {}
    # In a code quest:
    base: str | None = None  # the commit that the patch was judged on
    landed: str | None = None  # the commit of a PASS
    landed_at: int | None = None


def verdict_of(facts: tuple[Fact, ...]) -> Verdict:
    if not facts:
        return "PASS"
    levels = {fact.level for fact in facts}
    return next((VERDICTS[level] for level in VERDICTS if level in levels), "PASS")
