"""`command`: a program judges the answer."""

import re
import time
from typing import Any
from weakref import WeakKeyDictionary

from reins.checks.check import as_text
from reins.checks.command.output import Fault, junit_faults
from reins.checks.command.runner import Runner
from reins.checks.references import Place, Ref, resolve
from reins.errors import QuestError
from reins.gate.facts import Fact
from reins.gate.rules import Trial

_FILE_NAME = re.compile(r"\w[\w.+-]{0,200}")


class Command(Runner, kw_only=True):
    """The program gets the value on stdin and in `{file}`, and must end with exit status 0.

    `beside` names more files for `{folder}`. In a code quest it runs in the patched checkout.
    """

    file: str = "answer.txt"
    beside: dict[str, Ref] = {}  # noqa: RUF012

    coaching = "Mend each fault that the facts report, and give the whole answer again."

    def __post_init__(self) -> None:
        super().__post_init__()
        self._deadlines: WeakKeyDictionary[Trial, float] = WeakKeyDictionary()
        for name in (self.file, *self.beside):
            if not _FILE_NAME.fullmatch(name):
                raise QuestError(f"`{name}` is not a plain file name, such as answer.py")
        if self.file in self.beside:
            raise QuestError(f"`{self.file}` is the answer's file; take it out of `beside`")

    def wants(self) -> str:
        return f"{self.shown} to succeed"

    def _references(self) -> list[Ref]:
        return list(self.beside.values())

    def inspect(self, place: Place, value: Any, trial: Trial) -> list[Fact]:
        return self.facts(self._faults(place, value, trial), place)

    def _faults(self, place: Place, value: Any, trial: Trial) -> list[Fault]:
        checkout = trial.change.checkout if trial.change else None
        # However many values `field` names, they share one time limit.
        deadline = self._deadlines.setdefault(trial, time.monotonic() + self.time_allowed(trial))
        if (seconds := deadline - time.monotonic()) <= 0:
            return [self.late(trial)]
        text = as_text(value) if place or isinstance(value, str) else trial.answer_json
        beside = {name: as_text(resolve(ref, place, trial)) for name, ref in self.beside.items()}
        ran = self.execute(trial, checkout, seconds, (self.file, text), beside)
        if ran.ending.code is None:
            return [self.late(trial)]
        self.refuse_if_hindered(ran, trial)
        cases = junit_faults(ran.cases) if self.mentions("{junit}") else []
        return cases if not ran.ending.code or any(fault.where for fault in cases) else ran.faults()
