"""`audit --current` and `retry --stale`: results that were locked, but would not be today."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from reins.drivers.audit.report import Audit
from reins.drivers.retrial import Retrial
from reins.drivers.revising import current_revision
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.gate.rules import CannotJudge
from reins.ledger import attempts, decisions, record
from reins.text import plural
from reins.turn.feedback import render
from reins.turn.log import Item


class _Stale(Struct):
    item: Item
    rule: str | None
    problem: str


def audit_current(
    session: Session, limit: int, watch: Callable[[int], None] = lambda judged: None
) -> Audit:
    """Judge under the quest as it stands, so that a change can be weighed before `amend`."""
    report = Audit(limit)
    for stale in _stale(session, (), report, watch):
        report.find(stale.item.key, stale.item.round, None, stale.problem)
    return report.concluded()


def retry_stale(
    session: Session, keys: Sequence[str], rule: str | None, who: str, why: str
) -> tuple[int, list[str]]:
    """Open a round for each stale result, or for those named. Return how many, and any notes."""
    ledger, report = session.ledger, Audit(limit=0)
    current_revision(session)
    # Judged before the write lock is taken, since a gate may be slow.
    found = {
        stale.item.id: stale.item.round_id
        for stale in _stale(session, keys, report)
        if rule in (None, stale.rule)
    }
    for key in keys:
        if attempts.find(ledger, key).id not in found:
            raise ReinsError(f"{key!r} is not stale; nothing was changed")
    signature = decisions.signed(who, why)
    with ledger.writing():
        opened = sum(decisions.retry_stale(ledger, *ids, signature) for ids in found.items())
    return opened, report.notes


def _stale(
    session: Session,
    keys: Sequence[str],
    report: Audit,
    watch: Callable[[int], None] = lambda judged: None,
) -> Iterator[_Stale]:
    ledger, retrial, named = session.ledger, Retrial(session.quest), set(keys)
    obstacle = ""
    with ledger.reading():
        for item, review in record.results_in_force(ledger):
            if named and item.key not in named:
                continue
            watch(report.judged)
            raw, locked = record.final_answer(ledger, item)
            if review == "refuted":
                report.judged += 1
                yield _Stale(item, None, "a spot check found it wrong")
                continue
            try:
                today = retrial.screen(item) or retrial.judge(item, raw, locked)
            except CannotJudge as error:
                report.unjudged += 1
                obstacle = obstacle or f"{item.key!r}: {attempts.shown_error(str(error))}"
                continue
            report.judged += 1
            if today.verdict not in ("PASS", locked.verdict):
                rule = today.root_cause or today.facts[0].rule
                yield _Stale(item, rule, f"was {locked.verdict}, and today is {render(today)}")
    if obstacle:
        report.notes.append(f"{plural(report.unjudged, 'result')} went unjudged, as {obstacle}")
