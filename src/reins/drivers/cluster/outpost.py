"""What a worker process does for the loop. It has no ledger, so it may die at any moment."""

import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from reins import posix
from reins.backends.backend import BackendError, Trouble
from reins.checks import CHECKS
from reins.drivers.cluster.parcel import Refused
from reins.drivers.code.examining import Examiner, Patched
from reins.drivers.hearing import Case, edited_parts, hear
from reins.errors import explain
from reins.gate.facts import Judgement
from reins.gate.rules import CannotJudge
from reins.quest.definition import Definition
from reins.quest.rules import PYTHON_SECONDS
from reins.redact import redact
from reins.turn.log import Usage
from reins.workspace.store import Store

BEAT_SECONDS = 0.25
LENIENCE_SECONDS = 3.0  # so that a rule which can be broken off is, with an error that names it
LOST = "its process died, or a rule would not stop at its `timeout`"


class Failure(Struct, frozen=True):
    """An error as a value. One that was raised would go into Ray's records, traceback and all."""

    message: str
    way_out: str | None = None  # of a worker that is refused
    trouble: Trouble = Trouble.PASSING
    retry_after: float | None = None
    usage: Usage | None = None

    @classmethod
    def of(cls, error: Exception) -> Failure:
        message = redact(explain(error))  # the loop does not know this machine's keys
        if isinstance(error, Refused):
            refusal = f"the worker on {platform.node()} is refused: {message}"
            return cls(refusal, error.way_out, Trouble.FATAL)
        if isinstance(error, BackendError):
            return cls(message, None, error.trouble, error.retry_after, error.usage)
        return cls(message)

    def of_the_gate(self) -> CannotJudge:
        return Refused(self.message, self.way_out) if self.way_out else CannotJudge(self.message)

    def of_the_backend(self) -> BackendError:
        message = "; ".join(filter(None, (self.message, self.way_out)))
        return BackendError(self.trouble, message, self.retry_after, self.usage)


def or_failure[T](work: Callable[[], T]) -> T | Failure:
    try:
        return work()
    except Exception as error:
        return Failure.of(error)


class Outpost:
    def __init__(self, quest: Definition, store: Store | None) -> None:
        self.quest, self.store = quest, store
        self.examiner = Examiner(quest, store) if store else None
        self._longest_rule = max(_time_limits(quest), default=PYTHON_SECONDS)

    def hear(self, case: Case) -> Judgement | None:
        with _ending_if_stuck(self._longest_rule + LENIENCE_SECONDS):
            judgement = hear(lambda _: self._answer(case))
        if edited := edited_parts(self.quest):
            raise Refused(
                f"the quest changed while its gate was judging ({', '.join(edited)})",
                "keep the gate's programs from writing to the quest's files",
            )
        return judgement

    def _answer(self, case: Case) -> Judgement | None:
        if case.answer is None:
            return self.quest.gate.screen(case.item)
        if not isinstance(case.answer, Patched):
            return self.quest.gate.judge(case.item, case.answer)
        assert self.store and self.examiner
        if self.store.applied(case.answer.patch, case.answer.base) != case.answer.tree:
            raise CannotJudge("the worker's git makes another tree of the patch than the loop's")
        return self.examiner.judge(case.item, case.answer)


def _time_limits(quest: Definition) -> Iterator[float]:
    tables: list[dict[str, Any]] = [*quest.settings.rules, *quest.settings.grounds.values()]
    for table in tables:
        check = table.get("check", table.get("kind"))
        if check is not None and not (isinstance(check, str) and check in CHECKS):
            yield table.get("timeout", PYTHON_SECONDS)
        if table.get("unless"):
            yield PYTHON_SECONDS


@contextmanager
def _ending_if_stuck(seconds: float) -> Iterator[None]:
    """End this process if no other thread gets to run for so long, as under a runaway pattern."""
    done = threading.Event()

    def postpone() -> None:
        while not done.wait(BEAT_SECONDS):
            posix.die_in(seconds)

    posix.die_in(seconds)
    beating = threading.Thread(target=postpone, daemon=True)
    beating.start()
    try:
        yield
    finally:
        done.set()
        beating.join()
        posix.die_in(None)
