"""Ready-made checks. Name one in `quest.toml`, or call it from a Python rule."""

from typing import Any

from reins.checks.check import Check
from reins.checks.references import Ref
from reins.lazy import load

__all__ = ["CHECKS", "Check", "Ref", "check_named"]

# A check's module is imported on first use, so that a quest pays only for those that it names.
CHECKS = {
    "matches": "patterns.Matches",
    "avoids": "patterns.Avoids",
    "quoted": "quoted.Quoted",
    "number": "numbers.Number",
    "one_of": "choices.OneOf",
    "equals": "choices.Equals",
    "unique": "choices.Unique",
    "length": "measures.Length",
    "range": "measures.Range",
    "sums_to": "measures.SumsTo",
    "date": "dates.Date",
    "placeholders": "placeholders.Placeholders",
    "not_copied": "copying.NotCopied",
    "command": "command.Command",
    "exists": "exists.Exists",
    "forbid_added": "code.forbidden.ForbidAdded",
    "keeps_tests": "code.kept_tests.KeepsTests",
    "measure": "code.measure.Measure",
    "same_python": "code.same_python.SamePython",
}


def check_named(name: str) -> type[Check]:
    found: type[Check] = load(__name__, CHECKS[name])
    return found


def __getattr__(name: str) -> Any:
    for check, place in CHECKS.items():
        if place.endswith(f".{name}"):
            return check_named(check)
    raise AttributeError(name)
