"""What a person is shown to decide on: the REVIEW queue, and random samples of PASSes."""

from collections.abc import Iterator
from random import Random
from typing import Any

from msgspec import Raw, Struct

from reins.drivers.estimates import share_interval
from reins.drivers.session import Session
from reins.gate.facts import Fact
from reins.ledger import decisions, record, sampling
from reins.ledger.database import Ledger
from reins.turn.feedback import render
from reins.turn.log import Item


class Case(Struct):
    key: str
    round: int
    item: Any  # this and the answer are Raw, which the Python API decodes
    answer: Any
    facts: tuple[Fact, ...]
    feedback: str


class ErrorRate(Struct):
    """What all spot checks so far say about the PASSes, with Wilson's 95% interval."""

    checked: int
    wrong: int
    rate: float | None
    low: float
    high: float


def queue(session: Session) -> Iterator[Case]:
    ledger = session.ledger
    return (_case(ledger, item) for item in decisions.awaiting_review(ledger))


def sample(session: Session, count: int) -> list[Case]:
    ledger = session.ledger
    return [_case(ledger, item) for item in sampling.passes(ledger, count, Random())]


def error_rate(session: Session) -> ErrorRate:
    checked, wrong = decisions.spot_checks(session.ledger)
    if not checked:
        return ErrorRate(0, 0, None, 0.0, 1.0)
    return ErrorRate(checked, wrong, wrong / checked, *share_interval(wrong, checked))


def _case(ledger: Ledger, item: Item) -> Case:
    _, judgement = record.final_answer(ledger, item)
    answer = Raw(judgement.answer or "null")
    return Case(item.key, item.round, Raw(item.json), answer, judgement.facts, render(judgement))
