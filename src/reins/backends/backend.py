"""What the loop asks of a backend, and how a backend says that a call failed."""

from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from reins.errors import ReinsError
from reins.settings import FromText
from reins.turn.log import Reply, Request, Usage


class Trouble(Enum):
    UNREACHABLE = auto()  # passing, and certainly not the item's doing
    PASSING = auto()  # wait and go on
    RATE_LIMIT = auto()  # wait, and go slower
    ITEM = auto()  # too long or refused: trying this item again will not help
    FATAL = auto()  # a bad key, no credit, an unknown model: no item will do better


class BackendError(ReinsError):
    def __init__(
        self,
        trouble: Trouble,
        message: str,
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.trouble = trouble
        self.retry_after = retry_after
        self.usage = usage or Usage()  # a failed call may be paid for too


class TimedOut(BackendError):
    def __init__(self, seconds: float) -> None:
        super().__init__(Trouble.PASSING, f"no answer within {seconds:g} s (--timeout)")


class Options(FromText, frozen=True, kw_only=True):
    """A backend's `?key=value` options are the fields of a subclass."""


class Backend:
    """Made from `scheme:name?options`. The loop sets the deadline, by cancelling `generate`."""

    options_type: ClassVar[type[Options]] = Options
    default_name: ClassVar[str] = ""
    needs_name: ClassVar[bool] = True  # false where the backend has its own idea of a default
    takes_options: ClassVar[bool] = True  # false where a `?` is a part of the name
    finishes_on_interrupt: bool = True  # false where Ctrl-C must end a call at once
    can_edit: ClassVar[bool] = False  # whether it works in `request.tree` when given one
    most_calls: int = 256  # in flight at once, unless --jobs says otherwise
    timeout: float | None = None  # the loop's deadline, for what cancelling does not stop

    def __init__(self, name: str, options: Any) -> None:
        self.name = name
        self.options = options
        self.label = name  # how the ledger names it; the registry adds the scheme
        self.folder = Path()  # the quest's; the registry sets it
        # Whether it is given narrowed retries. A hosted service compiles and caches schemas,
        # and would pay for a new one with every call.
        self.narrows: bool = getattr(options, "narrow", False) and options.schema

    @classmethod
    def diagnose(cls) -> str | None:
        """Return None if the backend is usable here, or else the fix. Be quick, spend nothing."""
        return None

    def price(self, usage: Usage) -> float | None:
        """Return what that many tokens cost in dollars, or None if that is unknown."""
        return None

    def can_be_made_again(self) -> bool:
        """Say whether a new process would make the same calls from its name and options."""
        return False

    async def open(self) -> None:
        """Get ready for the first call. This may take long, and may raise a fatal BackendError."""

    def can_follow(self, narrowed: Request) -> bool:
        """A narrowed retry tells no facts, so its schema and its warmth must reach the model."""
        return not narrowed.warm or self.sampling(narrowed).get("temperature") != 0

    def sampling(self, request: Request) -> dict[str, Any]:
        """Return the settings that shape this call's answer, for the record."""
        return self._sampling_options.copy()

    @cached_property
    def _sampling_options(self) -> dict[str, Any]:
        given = ((name, getattr(self.options, name)) for name in self.options.__struct_fields__)
        return {name: value for name, value in given if name in SAMPLING and value is not None}

    async def generate(self, request: Request) -> Reply:
        raise NotImplementedError

    async def close(self) -> None:
        """Let go of connections and processes, whether or not `open` ran."""


SAMPLING = {
    *("temperature", "top_p", "seed", "max_tokens", "num_ctx"),
    *("think", "thinking_budget", "reasoning_effort"),
}
