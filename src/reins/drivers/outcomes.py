"""What commands return, and the ways in which they end without a result."""

from typing import Any

from msgspec import Raw, Struct

from reins.errors import ReinsError
from reins.gate.facts import Fact, SetAside, Span, Verdict
from reins.ledger.reports import Status
from reins.turn.log import State


class Scanned(Struct):
    added: int
    updated: int
    unchanged: int
    total: int


class Narrowed(Struct):
    """What to ask instead, of a model that can be held to a schema."""

    prompt: str
    schema: Raw
    sampling: dict[str, Any]


class Prompt(Struct):
    """An open turn, as `next` shows it."""

    key: str
    round: int
    turn: int
    tries_left: int
    system: str
    prompt: str
    schema: Raw
    sampling: dict[str, Any]
    narrowed: Narrowed | None
    model: str | None  # where the ladder has got to, if it has been climbed
    claim: str | None
    tree: str | None = None  # in a code quest, the folder that the claim may edit
    editable: list[str] | None = None  # in a code quest, globs of the files that may change
    submit: str | None = None  # the command that hands in the answer


class Outcome(Struct):
    """A judged turn, as `submit` shows it."""

    key: str
    round: int
    turn: int
    verdict: Verdict
    state: State
    tries_left: int
    root_cause: str | None
    facts: tuple[Fact, ...]
    set_aside: tuple[SetAside, ...]
    spans: tuple[Span, ...]
    feedback: str


class Stopped(ReinsError):
    """Work remains that could not be done. `status` is given when a loop stopped."""

    def __init__(self, reason: str, status: Status | None = None) -> None:
        super().__init__(reason)
        self.status = status


class AllClaimed(ReinsError):
    def __init__(self, holders: dict[str, int]) -> None:
        names = ", ".join(list(holders)[:5])
        super().__init__(f"not finished: all that remains is claimed, by {names}; ask again later")


class Locked(ReinsError):
    def __init__(self, key: str, state: State) -> None:
        way_out = " (out of tries); `reins retry` opens a new round" if state == "DONE" else ""
        super().__init__(f"{key!r} is locked as {state}{way_out}; nothing was recorded")
