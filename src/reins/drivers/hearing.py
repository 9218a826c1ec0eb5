"""Putting a turn's questions to the gate, within the time that its rules are allowed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.gate.facts import Judgement
from reins.gate.rules import CannotJudge
from reins.threads import Overdue, Threads
from reins.turn.turn import Effect, Turn

if TYPE_CHECKING:
    from reins.drivers.code.examining import Patched
    from reins.drivers.code.workshop import Workshop
    from reins.quest.definition import Definition

Question = Callable[[bool], Judgement | None]  # takes `hurried`


class Case(Struct, frozen=True):
    """A question for the gate, in a form that another process can answer without the ledger."""

    item: str  # as JSON
    answer: str | Patched | None  # None asks for the item to be screened


Away = Callable[[Case], Judgement | None]


class WrongGate(CannotJudge):
    """What would judge is not the recorded revision, so no other item will do better."""

    way_out: str


class GateEdited(WrongGate):
    way_out = "undo the change, or record it with `reins amend`"

    def __init__(self, parts: list[str]) -> None:
        super().__init__(f"the quest changed while its gate was judging ({', '.join(parts)})")


class Conflict(CannotJudge):
    def __init__(self, said: str) -> None:
        super().__init__(
            f"the patch conflicts with work that has landed since ({said});"
            " it must be made again on the new tip"
        )


def question(
    quest: Definition,
    workshop: Workshop | None,
    effect: Effect,
    turn: Turn,
    held: ExitStack,
    away: Away | None = None,
) -> tuple[Question, bool]:
    """Return what SCREEN or JUDGE asks, and whether it may wait, and so needs a thread.

    `held` takes whatever must be kept until the turn is recorded. `away` hears the questions
    that may wait; any other is answered here sooner than it could be sent.
    """
    gate, item, reply = quest.gate, turn.item, turn.reply
    if effect is Effect.SCREEN:
        if away and gate.screening.waits:
            return lambda _: away(Case(item.json, None)), True
        return partial(gate.screen, item.json), gate.screening.waits
    assert reply
    if reply.cut_off or not (workshop or gate.judging.waits):
        return partial(gate.judge, item.json, reply.text, reply.cut_off), False

    def ask(hurried: bool) -> Judgement | None:
        judgement: Judgement | None
        if workshop:
            judgement = workshop.judge(item, reply.text, held, away)
        elif away:
            judgement = away(Case(item.json, reply.text))
        else:
            judgement = gate.judge(item.json, reply.text)
        if edited := edited_parts(quest):
            raise GateEdited(edited)
        return judgement

    return ask, True


def edited_parts(quest: Definition) -> list[str]:
    """A command reads its script anew each time, so an edit would take effect unrecorded."""
    return quest.files.edited() if quest.workspace or quest.gate.runs_programs else []


@contextmanager
def in_time() -> Iterator[None]:
    try:
        yield
    except Overdue as error:
        problem = f"the gate could not judge: {error}; mend the rule, or raise its `timeout`"
        raise CannotJudge(problem) from None


def hear[T](ask: Callable[[bool], T], waits: object = True, threads: Threads | None = None) -> T:
    """Ask and wait. A user's function that overruns its time is an error, not a hang."""
    if not waits:
        return ask(False)
    with in_time():
        answer: T = (threads or Threads()).call(lambda: ask(False))
        return answer
