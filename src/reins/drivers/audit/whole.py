"""`audit`: the turns, then the ledger's copies, then what was published from it."""

from collections import Counter
from collections.abc import Callable

from reins.drivers.audit import published, sharing
from reins.drivers.audit.report import Audit
from reins.drivers.revising import pending_changes
from reins.drivers.session import Session
from reins.ledger import record
from reins.ledger.results import RESULTS_FILE
from reins.text import plural


def audit(
    session: Session, limit: int, jobs: int = 1, watch: Callable[[int], None] = lambda judged: None
) -> Audit:
    """Check one moment of the ledger, while others go on writing to it."""
    ledger, report = session.ledger, Audit(limit)
    results = ledger.folder / RESULTS_FILE
    # Taken first: what is in the file by now was committed before the read below begins.
    size = results.stat().st_size if results.exists() else 0
    with ledger.reading():
        for problem in record.damaged_revisions(ledger):
            report.find(None, None, None, problem)
        if not report.found and (changes := pending_changes(session)):
            problem = f"{', '.join(changes)} changed, and `reins amend` has not recorded it"
            report.find(None, None, None, problem)
        _replay(session, jobs, report, watch)
        for key, round, problem in record.contradictions(ledger):
            report.find(key, round, None, problem)
        published.compare(ledger, size, report)
        for decision in record.decisions(ledger):
            report.mention(decision)
    if session.workshop and (faults := session.workshop.branch_faults()):
        # A loop moves the branch just after the ledger, so only what lasts is a fault.
        for fault in filter(session.workshop.branch_faults().__contains__, faults):
            report.find(None, None, None, fault)
    return report.concluded()


def _replay(session: Session, jobs: int, report: Audit, watch: Callable[[int], None]) -> None:
    unjudged: Counter[tuple[int, str]] = Counter()
    for batch in sharing.replayed(session, report.limit, jobs):
        report.absorb(batch.report)
        unjudged += batch.unjudged
        watch(report.judged)
    report.unjudged = unjudged.total()
    for (revision, why), turns in unjudged.items():
        report.notes.append(
            f"{plural(turns, 'turn')} under revision {revision} could not be judged again: {why};"
            " `reins audit --current` uses today's gate"
        )
