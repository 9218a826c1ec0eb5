"""The attended drivers: `next` stops after compose, and `submit` brings its own answer."""

from contextlib import ExitStack

import msgspec
from msgspec import Raw

from reins.drivers.hearing import Conflict, hear, question
from reins.drivers.outcomes import AllClaimed, Locked, Narrowed, Outcome, Prompt, Stopped
from reins.drivers.plan import the_plan
from reins.drivers.revising import ready
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.gate.rules import CannotJudge
from reins.ledger import attempts, claims, reports, results
from reins.ledger.database import Ledger
from reins.redact import redact
from reins.turn.compose import climb
from reins.turn.feedback import render
from reins.turn.log import Item, Reply, state_of
from reins.turn.turn import Effect, Turn

CLAIM_SECONDS = 1800.0


def next_turn(
    session: Session,
    key: str | None = None,
    claim: str | None = None,
    seconds: float = CLAIM_SECONDS,
) -> Prompt | None:
    """Open a turn on the next item that wants an answer. None means that the quest is finished."""
    ledger, terms = session.ledger, ready(session)
    if not 0 < seconds <= 1e8:
        raise ReinsError("a claim lasts a number of seconds above 0")
    if claim is not None and not (claim.strip() and claim.isprintable()):
        raise ReinsError("a claim needs a printable name, such as `agent-1`")
    while item := _pick(ledger, key, claim, seconds):
        turn = Turn(terms, item, attempts.read_log(ledger, item.round_id), "next")
        try:
            _drive(session, turn, claim)
        except attempts.StaleTurn:
            continue  # another worker settled it first
        _stop_on_error(turn)
        if turn.request:
            return _prompt(session, turn, claim)
        if key is not None:
            raise Locked(key, turn.attempt.state if turn.attempt else state_of(turn.log))
    return None


def submit(
    session: Session,
    key: str,
    answer: str | None,
    round: int | None = None,
    turn: int | None = None,
    claim: str | None = None,
) -> Outcome:
    """Judge and record. In a code quest, no answer means the edits in the item's lent tree."""
    ledger, terms = session.ledger, ready(session)
    item = attempts.find(ledger, key)
    taken = Turn(terms, item, attempts.read_log(ledger, item.round_id), "submit")
    if state_of(taken.log) != "TODO":
        raise Locked(key, state_of(taken.log))
    if round not in (None, item.round) or turn not in (None, taken.number):
        raise attempts.StaleTurn(key, turn or taken.number)
    claims.refuse_if_held(ledger, item, claim)  # now as well, to spare a costly gate
    if answer is not None:
        taken.reply = Reply(answer)
        _drive(session, taken, claim)
    elif workshop := session.workshop:
        taken.reply, borrower = workshop.lender.collect_by_hand(item, claim)
        conflicted = isinstance(_drive(session, taken, claim), Conflict)
        if taken.attempt and taken.attempt.state == "TODO":
            workshop.lender.carry_over(item, [*taken.log, taken.attempt], borrower, conflicted)
    else:
        raise ReinsError("no answer was given")
    _stop_on_error(taken)
    attempt, judgement = taken.attempt, taken.judgement
    assert attempt and judgement
    return Outcome(
        key,
        item.round,
        attempt.turn,
        judgement.verdict,
        attempt.state,
        taken.tries_left - 1 if attempt.state == "TODO" else 0,
        judgement.root_cause,
        judgement.facts,
        judgement.set_aside,
        judgement.spans,
        render(judgement),
    )


def _drive(session: Session, turn: Turn, claim: str | None) -> CannotJudge | None:
    """Take the turn, and return what kept the gate from judging, if anything did."""
    obstacle = None
    with ExitStack() as held:
        for effect in the_plan().walk(turn):
            if effect is Effect.RECORD:
                _record(session.ledger, turn, claim)
                if session.workshop and turn.judgement and turn.judgement.landed:
                    session.workshop.publish()
            elif effect is Effect.GENERATE:
                raise ReinsError("turn.md asks an attended driver to generate; reinstall reins")
            else:
                try:
                    turn.judgement = hear(
                        *question(session.quest, session.workshop, effect, turn, held)
                    )
                except CannotJudge as error:
                    turn.error, obstacle = str(error), error
    return obstacle


def _stop_on_error(turn: Turn) -> None:
    if turn.error:
        raise Stopped(f"{turn.item.key!r}: {attempts.shown_error(turn.error)}. No try was spent")


def _record(ledger: Ledger, turn: Turn, claim: str | None) -> None:
    assert turn.attempt
    with ledger.writing():
        claims.refuse_if_held(ledger, turn.item, claim)
        attempts.append(ledger, turn.item, turn.log, turn.attempt)
        if turn.error and not turn.request:
            claims.hold(ledger, turn.item, None)  # or its holder would be handed it for ever
    results.publish(ledger)


def _pick(ledger: Ledger, key: str | None, claim: str | None, seconds: float) -> Item | None:
    with ledger.writing():
        if key is not None:
            item = attempts.find(ledger, key)
        else:
            claims.free_lapsed(ledger)
            own = claims.first_open(ledger, claim, 1) if claim else []
            if not (found := own or claims.first_open(ledger, None, 1)):
                if reports.tally(ledger)["TODO"]:
                    raise AllClaimed(claims.holders(ledger))
                return None
            item = found[0].item
        if claim:
            claims.refuse_if_held(ledger, item, claim)
            claims.hold(ledger, item, claim, seconds)
        return item


def _prompt(session: Session, turn: Turn, claim: str | None) -> Prompt:
    assert turn.request
    tree = None
    if claim and session.workshop and session.quest.gate.shape.edits_trees:
        tree = str(session.workshop.lender.lend_by_hand(turn.item, turn.log, claim))
    workspace = session.quest.workspace
    rung = climb(session.quest.ladder, turn.log)
    request = msgspec.structs.replace(turn.request, round=turn.item.round)
    narrowed = None
    if (retry := session.quest.narrowed(request, turn)) is not request:
        narrowed = Narrowed(retry.prompt, Raw(retry.schema or "null"), retry.sampling)
    return Prompt(
        turn.item.key,
        turn.item.round,
        turn.number,
        turn.tries_left,
        turn.request.system,
        turn.request.prompt,
        Raw(turn.request.schema or "null"),
        request.sampling,
        narrowed,
        redact(getattr(rung.model, "__name__", str(rung.model))) if rung else None,
        claim,
        tree,
        workspace.editable(msgspec.json.decode(turn.item.json)) if workspace else None,
    )
