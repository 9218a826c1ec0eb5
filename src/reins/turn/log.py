"""An item's Log: its attempts in order. Everything about the item is computed from it."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import UNSET, Struct

from reins.gate.facts import Judgement

State = Literal["TODO", "PASS", "REVIEW", "DONE", "SKIPPED", "BLOCKED"]
STATES: tuple[State, ...] = ("TODO", "PASS", "REVIEW", "DONE", "SKIPPED", "BLOCKED")
Driver = Literal["next", "submit", "loop", "operator"]
COLD_TRIES = 3
WARM = 0.7
_SEEDS_FOR_A_ROUND = 1000


class Item(Struct, frozen=True):
    """One round of work under a key."""

    id: int  # the same for all of a key's rounds
    round_id: int
    key: str
    round: int
    json: str


class Request(Struct, frozen=True):
    """What a generator is asked. `str(request)` is the whole text, for those that take one."""

    system: str
    task: str
    tail: str = ""
    schema: str | None = None  # as JSON
    tries: int = 0  # how many are spent
    tree: str | None = None  # in a code quest, the folder to edit
    round: int = 1  # like `tree`, set for the call and not recorded
    warm: bool = False  # likewise; it asks for another draw, not the likeliest answer

    @property
    def prompt(self) -> str:
        return f"{self.task}\n\n{self.tail}" if self.tail else self.task

    @property
    def sampling(self) -> dict[str, Any]:
        """The likeliest answers first, since a lucky one is more often a wrong PASS.

        A later round has had those, and would only get them again.
        """
        draw = (self.round - 1) * _SEEDS_FOR_A_ROUND + self.tries
        return {"temperature": WARM if self.warm or draw >= COLD_TRIES else 0.0, "seed": draw}

    @property
    def characters(self) -> int:
        return len(self.system) + len(self.task) + len(self.tail) or 1

    def __str__(self) -> str:
        return f"{self.system}\n\n{self.prompt}" if self.system else self.prompt


class Usage(Struct, frozen=True):
    """What a call cost. None is unknown, which is not zero."""

    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None


class Reply(Struct, frozen=True):
    """What a generator returned. `cut_off` names the limit that ended it early, if one did."""

    text: str
    cut_off: str | None = None
    usage: Usage = Usage()


class Call(Struct, frozen=True):
    """One call to a backend, whether or not it brought a reply."""

    model: str
    sampling: dict[str, Any] = {}
    usage: Usage = Usage()
    seconds: float = 0.0


class Attempt(Struct, frozen=True):
    """One recorded turn. It has a judgement or an error, never both."""

    turn: int
    state: State  # of the item afterwards
    tries: int  # spent so far, this turn included
    driver: Driver
    revision: int
    request: Request | None = None
    call: Call | None = None
    raw: str | None = None
    recalled: bool = False  # `raw` was taken from an earlier attempt
    judgement: Judgement | None = None
    error: str | None = None
    at: float | None = None  # set by the ledger


Log = Sequence[Attempt]


def state_of(log: Log) -> State:
    return log[-1].state if log else "TODO"


def tries_spent(log: Log) -> int:
    return log[-1].tries if log else 0


def last_judgement(log: Log) -> Judgement | None:
    # An outage says nothing about the work, so it must not displace real feedback.
    for attempt in reversed(log):
        if attempt.judgement:
            return attempt.judgement
    return None


def unjudged_answer(log: Log, revision: int) -> str | None:
    """Return an answer that the gate could not judge, if it is due another hearing."""
    for attempt in reversed(log):
        if attempt.judgement:
            return None
        if attempt.raw is not None:
            heard_again = attempt.recalled and attempt.revision == revision
            return None if heard_again else attempt.raw
    return None


def known_values(log: Log, revision: int) -> dict[str, Any]:
    """Return, by place, what rules have said that values must be, unless it has failed since.

    An earlier revision has no say: its rule may have been mended because it was wrong.
    """
    known: dict[str, Any] = {}
    for attempt in log:
        if attempt.judgement and attempt.judgement.answer and attempt.revision == revision:
            faults = [fact for fact in attempt.judgement.facts if fact.level == "fail"]
            for fact in faults:
                known.pop(fact.where, None)
            for fact in faults:
                if fact.must_be is not UNSET:
                    known.setdefault(fact.where, fact.must_be)
    return known
