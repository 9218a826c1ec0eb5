"""Putting a recorded answer before a gate again, with what its grounds returned at the time."""

import re
from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reins.drivers.hearing import hear
from reins.errors import ReinsError
from reins.gate.facts import Findings, Judgement
from reins.gate.gate import FORMAT, TRUNCATED
from reins.gate.rules import CannotJudge
from reins.quest.definition import Definition
from reins.threads import Threads
from reins.turn.log import Item, Request
from reins.turn.turn import Turn

if TYPE_CHECKING:
    from reins.drivers.code.workshop import Workshop

_SPELLED_SURROGATE = re.compile(r"\\u(d[89a-f][0-9a-f]{2})")


class Retrial:
    """Its methods fetch nothing and record nothing, and may raise CannotJudge."""

    def __init__(self, quest: Definition) -> None:
        self._quest = quest
        self._threads = Threads()

    def narrowed(self, request: Request, turn: Turn) -> Request:
        """Return a request as a backend that narrows gets it, however slow this machine is."""
        return self._quest.narrowed(request, turn, patient=True)

    def screen(self, item: Item) -> Judgement | None:
        gate = self._quest.gate
        return hear(partial(gate.screen, item.json), gate.screening.waits, self._threads)

    def judge(self, item: Item, raw: str, earlier: Judgement) -> Judgement:
        gate, cut_off, raw = self._quest.gate, _cut_off(earlier), _as_given(raw, earlier)
        findings = {ground: dict(asked) for ground, asked in earlier.grounds.items()}
        if self._quest.workspace and not cut_off:
            return hear(
                lambda _: self._judge_patch(item, raw, earlier, findings), True, self._threads
            )
        ask = partial(gate.judge, item.json, raw, cut_off, findings=findings)
        return hear(ask, gate.judging.waits, self._threads)

    @cached_property
    def _workshop(self) -> Workshop:
        from reins.drivers.code.workshop import Workshop

        return Workshop(self._quest, self._quest.folder)

    def _judge_patch(
        self, item: Item, raw: str, earlier: Judgement, findings: Findings
    ) -> Judgement:
        # It comes from the ledger and goes to git, which would take other text for an option.
        if not earlier.base or not re.fullmatch("[0-9a-f]{40,64}", earlier.base):
            raise CannotJudge("the commit that it was judged on is not on record")
        try:
            judgement = self._workshop.judge_on(item, raw, earlier.base, findings)
        except ReinsError as error:
            raise CannotJudge(str(error)) from error
        return replace(judgement, landed=earlier.landed, landed_at=earlier.landed_at)


def _as_given(raw: str, judgement: Judgement) -> str:
    """Put back lone surrogates. The ledger spells them out, so their fact is the only record."""
    if judgement.root_cause == FORMAT.id and any(
        fact.expected == "valid Unicode" for fact in judgement.facts if fact.actual == raw
    ):
        return _SPELLED_SURROGATE.sub(lambda found: chr(int(found[1], 16)), raw)
    return raw


def _cut_off(judgement: Judgement) -> str | None:
    """Name the limit that ended a reply early. Its fact is the only record of that."""
    if judgement.root_cause != TRUNCATED.id or not judgement.facts:
        return None
    return str(judgement.facts[0].expected).removeprefix("an end before ")
