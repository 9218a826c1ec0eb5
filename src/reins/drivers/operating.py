"""An operator's decisions about items: `skip`, `retry`, reviews and spot checks."""

import getpass
from collections.abc import Sequence

from reins.drivers.outcomes import Locked
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.gate.facts import VERDICTS, Fact, Judgement, Level
from reins.ledger import attempts, decisions, results, revisions
from reins.ledger.attempts import shown_error
from reins.turn.log import Attempt, State, state_of, tries_spent


def operator(name: str | None) -> str:
    try:
        return name or getpass.getuser()
    except OSError:
        return "unknown"  # a container may run under a user id that has no name


def skip(session: Session, keys: Sequence[str], who: str, why: str, block: bool = False) -> int:
    """Lock open items as SKIPPED or BLOCKED, all or none."""
    ledger, signature = session.ledger, decisions.signed(who, why)
    level: Level = "block" if block else "skip"
    state: State = "BLOCKED" if block else "SKIPPED"
    fact = Fact("item", "an item to be worked on", shown_error(why), "operator", level)
    results.publish(ledger)
    with ledger.writing():
        revision = revisions.latest(ledger)
        assert revision
        for key in (unique := dict.fromkeys(keys)):
            item = attempts.find(ledger, key)
            log = attempts.read_log(ledger, item.round_id)
            if state_of(log) != "TODO":
                raise Locked(key, state_of(log))
            judgement = Judgement(VERDICTS[level], facts=(fact,))
            attempt = Attempt(
                len(log) + 1, state, tries_spent(log), "operator", revision.id, judgement=judgement
            )
            attempts.append(ledger, item, log, attempt)
            decisions.record(ledger, "skip", item.round_id, signature)
    results.publish(ledger)
    return len(unique)


def retry(session: Session, keys: Sequence[str], root_cause: str | None, who: str, why: str) -> int:
    """Open a new round for the given items or, with none, for all that may have one."""
    ledger, signature = session.ledger, decisions.signed(who, why)
    with ledger.writing():
        named = {attempts.find(ledger, key).id: key for key in keys}
        chosen = list(named) or decisions.retryable(ledger, root_cause)
        for item_id in chosen:
            if not decisions.retry(ledger, item_id, signature):
                raise ReinsError(
                    f"{named[item_id]!r} is neither out of tries nor rejected, so it cannot be"
                    " retried; nothing was changed"
                )
    return len(chosen)


def review(
    session: Session,
    keys: Sequence[str],
    accept: bool,
    who: str,
    why: str,
    round: int | None = None,
) -> int:
    """Record a person's decision beside REVIEW items, which stay REVIEW."""
    return _decide(session, keys, "REVIEW", accept, who, why, round)


def spot_check(
    session: Session, keys: Sequence[str], right: bool, who: str, why: str, round: int | None = None
) -> int:
    """Record a person's opinion beside passed items, which stay PASS."""
    return _decide(session, keys, "PASS", right, who, why, round)


def _decide(
    session: Session,
    keys: Sequence[str],
    wanted: State,
    accept: bool,
    who: str,
    why: str,
    round: int | None,
) -> int:
    """Given the `round` that the person was shown, decide on no later one."""
    ledger, signature = session.ledger, decisions.signed(who, why)
    with ledger.writing():
        for key in (unique := dict.fromkeys(keys)):
            item = attempts.find(ledger, key)
            if round not in (None, item.round):
                raise ReinsError(
                    f"{key!r} has had a new round since it was shown, so nothing was recorded;"
                    " look at it again"
                )
            state = decisions.review_of(ledger, item) or state_of(
                attempts.read_log(ledger, item.round_id)
            )
            if state != wanted:
                awaited = "review" if wanted == "REVIEW" else "spot check"
                raise ReinsError(
                    f"{key!r} is {state}, and awaits no {awaited}; nothing was changed"
                )
            decisions.record(ledger, "accepted" if accept else "rejected", item.round_id, signature)
    return len(unique)
