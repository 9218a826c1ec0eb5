"""Commands that describe the quest itself: `rules`, `check` and `explain`."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from reins.backends.registry import backend_for
from reins.checks.choices import OneOf
from reins.drivers.plan import TURN, the_plan
from reins.drivers.revising import pending_changes, ready, verify
from reins.drivers.session import Session
from reins.drivers.trying.rehearsal import chosen, scratch
from reins.drivers.vetting import misfits
from reins.gate.facts import Level
from reins.ledger.rounds import Row
from reins.quest.definition import Definition
from reins.sources.files import NothingFound
from reins.tangeul.diagram import draw

SAMPLED_ITEMS = 100
FEW_CHOICES = 20  # a longer list, such as of countries, may well be known without being shown


class RuleEntry(Struct):
    id: str
    level: Level
    description: str
    coaching: str
    supersedes: list[str]
    unless: list[str]


class Checked(Struct):
    name: str
    rules: int
    examples: int
    items_sampled: int
    notes: list[str]


class Explanation(Struct):
    turn: str
    audit: list[str]
    turn_diagram: str
    gate_diagram: str | None


def rule_book(session: Session) -> list[RuleEntry]:
    gate = session.quest.gate
    book = {
        rule.id: RuleEntry(rule.id, rule.level, rule.description, rule.coaching, [], [])
        for rule in gate.rules.values()
    }
    for argument in (gate.screening.argument, gate.judging.argument):
        for edge in argument.supersedes:
            book[edge.source].supersedes.append(edge.target)
        for edge in argument.attacks:
            if edge.target in book:
                book[edge.target].unless.append(edge.source)
    return list(book.values())


def check(session: Session) -> Checked:
    """Load everything that a run would, and try the task on the first items. Records nothing."""
    quest = session.quest
    the_plan()
    verify(quest)
    for model in filter(None, [quest.model, *(rung.model for rung in quest.ladder)]):
        backend_for(quest.resolve(model), quest.folder)
    notes = [
        f"`{edge.source}` supersedes `{edge.target}`, which lowers a FAIL to REVIEW"
        for edge in quest.gate.judging.lowerings()
    ]
    if changes := pending_changes(session):
        notes.append(
            f"changed since the last attempt, so `reins amend` is due: {', '.join(changes)}"
        )
    sampled: list[Row] = []
    try:
        if quest.source.settings.source is not None:
            for row in islice(quest.rows(), SAMPLED_ITEMS):
                quest.composer.task(row[2])
                sampled.append(row)
    except NothingFound as error:
        if not session.has_items:
            raise
        notes.append(str(error))
    notes += misfits(quest.gate, sampled)
    notes += _unnamed_choices(quest, sampled)
    if quest.workspace and sampled:
        with scratch(session, chosen(session, None, 1)) as copy:
            ready(copy)  # which runs the setup command and the shared rules
    rules = len(quest.gate.screening.rules) + len(quest.gate.judging.rules)
    return Checked(quest.name, rules, len(quest.composer.examples), len(sampled), notes)


def _unnamed_choices(quest: Definition, rows: Sequence[Row]) -> Iterator[str]:
    """No rule is part of a first prompt, so a model cannot know a list that only a rule holds."""
    composer = quest.composer
    for rule in quest.gate.judging.rules.values():
        values = rule.check.values if isinstance(rule.check, OneOf) else None
        if rule.level != "fail" or not isinstance(values, list) or len(values) > FEW_CHOICES:
            continue
        prompts = (f"{composer.system}\n{composer.task(item)}".casefold() for _, _, item in rows)
        names = [value for value in values if isinstance(value, str)]
        for prompt in prompts:
            if unnamed := [name for name in names if name.casefold() not in prompt]:
                yield (
                    f"`{rule.id}` allows {', '.join(map(repr, unnamed))}, which a model is not told"
                    " until it has failed; name the choices in `manual`"
                )
                break


def explain(session: Session | None) -> Explanation:
    plan = the_plan()
    gate = session.quest.gate.draw() if session else None
    return Explanation(TURN.read_text(encoding="utf-8"), plan.audit, draw(plan.document), gate)
