"""`keeps_tests`: the gate runs the tests itself, and none may be lost, newly skipped or failing."""

from collections import Counter
from typing import Any

from reins.checks.code.comparison import Comparison, NoReading
from reins.checks.command.output import Case, Fault, junit_faults
from reins.checks.command.runner import Ran
from reins.errors import QuestError


class KeepsTests(Comparison, kw_only=True):
    allow_failing: bool = False  # a test that fails on the tip may go on failing

    coaching = "Make the code pass the tests. Do not delete, rename or skip any of them."

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.mentions("{junit}"):
            raise QuestError("`run` must write a report, as with `pytest --junitxml={junit}`")

    def wants(self) -> str:
        return f"{self.shown} to succeed, with no test lost or newly skipped"

    def read(self, ran: Ran) -> tuple[list[Case], list[Fault]]:
        """Return the cases, and what else made the run fail."""
        if isinstance(ran.cases, str):
            raise NoReading(ran.faults() if ran.ending.code else junit_faults(ran.cases))
        is_explained = not ran.ending.code or any(case.state == "failed" for case in ran.cases)
        return ran.cases, [] if is_explained else ran.faults()

    def compare(self, before: Any, after: Any, is_recheck: bool) -> list[Fault]:
        old, new = ([Case(*case) for case in cases] for cases, _ in (before, after))
        excused = _names(old, "failed") if self.allow_failing else Counter()
        failing = _names(new, "failed") - excused
        skipped = _names(new, "skipped") - _names(old, "skipped")
        lost = _names(old, "passed", "skipped") - _names(new, "passed", "skipped", "failed")
        # A file that does not import is reported as one failed case, which its tests then replace.
        present = _names(new, "passed", "skipped", "failed")
        files = {name for test in present for name in _parents(test)}
        lost.update(
            name for name in _names(old, "failed") if name not in present and name not in files
        )
        return [
            *(fault for fault in junit_faults(new) if not fault.where or fault.where in failing),
            *(Fault(name, "a test that runs", "skipped") for name in skipped),
            *(Fault(name, "a test that is still there", "lost") for name in lost),
            *(Fault(*fault) for fault in after[1]),
        ]


def _names(cases: list[Case], *states: str) -> Counter[str]:
    """Count them, since some runners let tests share a name."""
    return Counter(case.name for case in cases if case.state in states)


def _parents(name: str) -> list[str]:
    return [name[:at] for at, character in enumerate(name) if character == "."]
