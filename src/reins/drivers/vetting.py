"""What can be told, without paying a model, of rules that do not suit their items."""

from collections.abc import Iterator, Sequence
from functools import partial

import msgspec

from reins.checks.check import Check
from reins.checks.quoted import Quoted
from reins.drivers.hearing import hear
from reins.gate.gate import Gate
from reins.gate.paths import parse_path
from reins.gate.rules import CannotJudge, Trial
from reins.ledger.rounds import Row
from reins.quest.schema_parts import schema_at


def misfits(gate: Gate, rows: Sequence[Row]) -> Iterator[str]:
    binding = _binding(gate)
    for rule in gate.judging.rules.values():
        if not isinstance(check := rule.check, Check):
            continue
        if isinstance(check, Quoted) and _takes_fractions(gate, check.field):
            yield (
                f"`{rule.id}` looks for the digits of `{check.field}` as they are written, so"
                " 1250.5 is not found in 1,250.50; the check `number` compares by value"
            )
        if rule.id in binding and (faults := [*_faults(gate, check, rows)]):
            yield (
                f"`{rule.id}` cannot judge {len(faults)} of the items sampled, such as {faults[0]}"
            )


def defeats_the_gate(gate: Gate, item: str) -> bool:
    """Say whether the item itself, whatever the answer, keeps a rule from judging."""
    return any(_obstacle(check, item) for check in _binding(gate).values())


def _binding(gate: Gate) -> dict[str, Check]:
    """Return the ready-made checks that have no exception, by their rules' ids."""
    excepted = {edge.target for edge in gate.judging.argument.attacks}
    return {
        name: rule.check
        for name, rule in gate.judging.rules.items()
        if isinstance(rule.check, Check) and name not in excepted
    }


def _obstacle(check: Check, item: str) -> CannotJudge | None:
    try:
        check.vet(Trial(msgspec.json.decode(item), None, "null"))
    except CannotJudge as error:
        return error
    return None


def _takes_fractions(gate: Gate, field: str) -> bool:
    part = schema_at(gate.shape.schema, parse_path(field))
    forms = part.get("anyOf", [part]) if isinstance(part, dict) else []
    return any("number" in form.get("type", ()) for form in forms if isinstance(form, dict))


def _faults(gate: Gate, check: Check, rows: Sequence[Row]) -> Iterator[str]:
    for key, _, item in rows:
        error = _obstacle(check, item)
        if error and not hear(partial(gate.screen, item), gate.screening.waits):
            yield f"{key!r}: {error}"
