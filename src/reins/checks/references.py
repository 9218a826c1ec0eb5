"""Settings whose value is taken from the item, from elsewhere in the answer, or from a ground."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from reins.errors import QuestError
from reins.gate.facts import Absence, Fact
from reins.gate.paths import EACH, MISSING, WHOLE, Step, parse_path, select, write_path
from reins.gate.rules import CannotJudge, Trial

Place = tuple[Step, ...]


class Ref(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """`{ item = "budget" }`, `{ answer = "lines[*].total" }` or `{ ground = "page" }`."""

    item: str | None = None
    answer: str | None = None
    ground: str | None = None

    def __post_init__(self) -> None:
        if [self.item, self.answer, self.ground].count(None) != 2:
            raise QuestError("a reference names exactly one of `item`, `answer` and `ground`")
        if "" in (self.item, self.ground):
            raise QuestError("a reference is empty; name a field of the item, or a ground")
        parse_path(self.item or self.answer or "")

    def __str__(self) -> str:
        owner = (
            "the item's"
            if self.item is not None
            else "the ground"
            if self.ground
            else "the answer's"
        )
        return f"{owner} `{self.item or self.answer or self.ground}`"


class Unresolved(Exception):
    """A reference leads nowhere, and the answer is the reason."""

    def __init__(self, fact: Fact) -> None:
        self.fact = fact


def no_number(setting: object, text: str) -> CannotJudge:
    return CannotJudge(f"{setting} is {text[:60]!r}; expected a number written like -1234.5")


def resolve[T](setting: T | Ref, place: Place, trial: Trial, exact: bool = False) -> T | Any:
    """Return a setting's value for the value at `place`.

    A `[*]` in a reference to the answer means the element that `place` lies in, if it lies in that
    list. Any other `[*]` gives a list of all the values. With `exact`, the answer's
    fractions are Decimals.
    """
    if not isinstance(setting, Ref):
        return setting
    if setting.item is not None:
        found = select(trial.item, setting.item)
        for where, value in found:
            if value is MISSING:
                raise CannotJudge(f"the item has no field `{write_path(where)}`")
        return _one_or_all(found, parse_path(setting.item))
    if setting.ground is None:
        return _in_answer(setting.answer or "", place, _exact(trial) if exact else trial.answer)
    ground = trial.ground_named(setting.ground)
    path = _bound(ground.of, place)
    finding = trial.consult(setting.ground, _in_answer(ground.of, place, trial.answer))
    if finding.problem is not None:
        raise Unresolved(Absence(write_path(path), ground.expected, finding.problem))
    return finding.value


def derived[T](setting: Ref, place: Place, trial: Trial, build: Callable[..., T], *more: Any) -> T:
    """Return `build(the setting's exact value, *more)`, built once for the places that share it.

    Without this, a long list in the item would be gone through again for each value in the answer.
    """
    path = trial.ground_named(setting.ground).of if setting.ground else setting.answer or ""
    key, built = (setting, path and write_path(_bound(path, place)), build, more), trial.derived
    if key not in built:
        built[key] = build(resolve(setting, place, trial, exact=True), *more)
    value: T = built[key]
    return value


def exact_at(place: Place, trial: Trial) -> Any:
    """Return the answer's value at a place, with Decimals for its fractions."""
    return select(_exact(trial), place)[0][1]


def _exact(trial: Trial) -> Any:
    try:
        return trial.exact
    except ArithmeticError:
        fact = Fact(WHOLE, "numbers of an ordinary size", "an exponent beyond all arithmetic")
        raise Unresolved(fact) from None


def _bound(path: str, place: Place) -> Place:
    steps = list(parse_path(path))
    for depth, (step, taken) in enumerate(zip(steps, place, strict=False)):
        if step is EACH and isinstance(taken, int):
            steps[depth] = taken
        elif step != taken:
            break
    return tuple(steps)


def _in_answer(path: str, place: Place, answer: Any) -> Any:
    steps = _bound(path, place)
    found = select(answer, steps)
    for where, value in found:
        if value is None or value is MISSING:
            raise Unresolved(Absence(write_path(where), "a value", value))
    return _one_or_all(found, steps)


def _one_or_all(found: list[tuple[Place, Any]], steps: Place) -> Any:
    return [value for _, value in found] if EACH in steps else found[0][1]
