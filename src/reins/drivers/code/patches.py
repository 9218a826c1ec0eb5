"""Where a code quest's work is: on its branch, or in patches that did not land."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.ledger import attempts, landings
from reins.turn.log import Item


class Patch(Struct):
    key: str
    round: int
    patch: str


def is_code_quest(session: Session) -> bool:
    """Ask the ledger, so that none of the quest's code has to run."""
    return bool(session.ledger.note(landings.START))


def patches(session: Session, keys: Sequence[str] = ()) -> list[Patch]:
    """Return the last judged patch of each key or, with none, of each accepted REVIEW item."""
    ledger = session.ledger
    if not is_code_quest(session):
        raise ReinsError("only a quest with a [workspace] has patches; `reins export` has answers")
    named = [attempts.find(ledger, key) for key in dict.fromkeys(keys)]
    return [_patch_of(session, item) for item in named or landings.accepted(ledger)]


def _patch_of(session: Session, item: Item) -> Patch:
    log = attempts.read_log(session.ledger, item.round_id)
    answers = (a.judgement.answer for a in reversed(log) if a.judgement and a.judgement.answer)
    if not (patch := msgspec.json.decode(next(answers, '""'))):
        raise ReinsError(f"{item.key!r} has no judged patch; `reins log` shows its turns")
    return Patch(item.key, item.round, patch)
