"""Holding commands to the revision that the ledger knows, and recording a new one."""

from collections.abc import Container
from functools import partial

from reins.drivers.hearing import hear
from reins.drivers.session import Session
from reins.errors import QuestError
from reins.gate.rules import CannotJudge
from reins.ledger import decisions, reports, results, revisions
from reins.quest.definition import Definition
from reins.turn.compose import CannotCompose
from reins.turn.feedback import render
from reins.turn.turn import Terms


class QuestChanged(QuestError):
    def __init__(self, parts: list[str], present: Container[str]) -> None:
        # Declaring a quest again in a notebook drops its rules, and `amend` would make that so.
        lost = [part for part in parts if part.endswith("()") and part not in present]
        undo = f"it now lacks {', '.join(lost)}, so run those cells again" if lost else ""
        super().__init__(
            f"the quest has changed since its last attempt ({', '.join(parts)});"
            f' {undo or "undo the change"}, or record it with `reins amend --why "..."`'
            ' (in Python, `quest.amend("...")`)'
        )


def verify(quest: Definition) -> None:
    """Check what is too costly to check on every command: the schema and the worked examples."""
    gate = quest.gate
    if gate.shape.schema is not None:
        gate.shape.validator  # noqa: B018
    for number, example in enumerate(quest.composer.examples, 1):
        place = f"{quest.file}: example {number}"
        try:
            quest.composer.task(example.item)
            ask = partial(gate.judge, example.item, example.reply, None)
            judgement = hear(ask, gate.judging.waits)
        except (CannotCompose, CannotJudge) as error:
            raise QuestError(f"{place}: {error}") from None
        if judgement and judgement.verdict != "PASS":
            raise QuestError(f"{place} must pass the gate; mend one of them\n{render(judgement)}")


def current_revision(session: Session, may_differ: bool = False) -> int:
    """Return the quest's revision. Until there is an attempt, any change is simply adopted."""
    ledger, fingerprint = session.any_ledger, session.quest.fingerprint

    def settled() -> int | None:
        known = revisions.latest(ledger)
        if known is None:
            return None
        changes = known.changes(fingerprint)
        if reports.total(ledger):
            known.refuse_another_quest(fingerprint)
        if changes and not revisions.has_attempts(ledger):
            return None
        if changes and not may_differ:
            raise QuestChanged(changes, fingerprint.parts)
        return known.id

    if revision := settled():
        return revision
    verify(session.quest)
    with ledger.writing():
        return settled() or revisions.add(ledger, fingerprint)


def terms_of(session: Session) -> Terms:
    quest = session.quest
    return Terms(current_revision(session), quest.tries, quest.composer)


def ready(session: Session) -> Terms:
    """Find whatever stands in the way of taking turns, before anything is paid for or recorded."""
    ledger, terms = session.ledger, terms_of(session)
    results.publish(ledger)
    if session.workshop:
        session.workshop.open(terms.revision)
    return terms


def pending_changes(session: Session) -> list[str]:
    """Name the parts of the quest whose change awaits `amend`."""
    if not session.has_items or not revisions.has_attempts(session.ledger):
        return []
    known = revisions.latest(session.ledger)
    return known.changes(session.quest.fingerprint) if known else []


def amend(session: Session, who: str, why: str) -> list[str]:
    """Record the quest as it now stands, and return the parts that changed."""
    ledger, quest = session.ledger, session.quest
    verify(quest)
    with ledger.writing():
        known = revisions.latest(ledger)
        changes = known.changes(quest.fingerprint) if known else []
        if changes:
            revisions.add(ledger, quest.fingerprint)
            decisions.record(ledger, "amend", None, decisions.signed(who, why))
    return changes
