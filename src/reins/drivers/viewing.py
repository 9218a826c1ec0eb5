"""Commands that only read the ledger: `status`, `list` and `log`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Raw, Struct

from reins.drivers.session import Session
from reins.errors import ReinsError, nearest
from reins.gate.facts import Fact, Findings, Verdict
from reins.ledger import attempts, reports, results
from reins.turn.feedback import render
from reins.turn.log import STATES, Attempt, Call, State


class Logged(Struct):
    round: int
    turn: int
    verdict: Verdict | None
    state: State
    root_cause: str | None
    error: str | None
    model: str | None
    driver: str
    revision: int
    at: float | None
    system: str | None
    prompt: str | None
    schema: Any  # as the backend was given it, and Raw like `answer`
    raw: str | None
    answer: Any  # Raw, which the Python API decodes
    facts: tuple[Fact, ...]
    grounds: Findings
    feedback: str | None
    sampling: dict[str, Any]
    tokens_in: int | None
    tokens_out: int | None
    cost: float | None
    seconds: float


def known_state(state: str | None) -> str | None:
    if state is not None and state.upper() not in STATES:
        raise ReinsError(f"unknown state `{state}`{nearest(state, STATES)}")
    return state and state.upper()


def status(session: Session) -> reports.Status:
    # A look at the tally must work on a full or read-only disk; the next writer will complain.
    with suppress(OSError, results.ForeignResults):
        results.publish(session.ledger)
    return reports.status(session.ledger)


def listed(
    session: Session, state: str | None, root_cause: str | None, limit: int | None
) -> Iterator[reports.Listed]:
    return reports.listed(session.ledger, known_state(state), root_cause, limit)


def log(session: Session, key: str, round: int | None = None) -> list[Logged]:
    """Return the turns of one round of an item, the latest unless another is named."""
    ledger = session.ledger
    latest = attempts.find(ledger, key).round
    number = latest if round is None else round
    if not 1 <= number <= latest:
        raise ReinsError(f"{key!r} has no round {number}; its latest is {latest}")
    round_id = reports.rounds_of(ledger, key)[number]
    return [_logged(number, attempt) for attempt in attempts.read_log(ledger, round_id)]


def _logged(round: int, attempt: Attempt) -> Logged:
    judgement, request, call = attempt.judgement, attempt.request, attempt.call or Call("")
    return Logged(
        round=round,
        turn=attempt.turn,
        verdict=judgement.verdict if judgement else None,
        state=attempt.state,
        root_cause=judgement.root_cause if judgement else None,
        error=attempt.error,
        model=call.model or None,
        driver=attempt.driver,
        revision=attempt.revision,
        at=attempt.at,
        system=request.system if request else None,
        prompt=request.prompt if request else None,
        schema=Raw((request and request.schema) or "null"),
        raw=attempt.raw,
        answer=Raw((judgement and judgement.answer) or "null"),
        facts=judgement.facts if judgement else (),
        grounds=judgement.grounds if judgement else {},
        feedback=render(judgement) if judgement else None,
        sampling=call.sampling,
        tokens_in=call.usage.tokens_in,
        tokens_out=call.usage.tokens_out,
        cost=call.usage.cost,
        seconds=call.seconds,
    )
