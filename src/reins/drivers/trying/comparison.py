"""`try` with several models: each runs the same items, and the whole quest is projected."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from reins.backends.registry import Model
from reins.drivers.estimates import Estimate, chance_of_split, share_interval, total_of
from reins.drivers.loop.models import backends_of
from reins.drivers.loop.start import Watcher
from reins.drivers.session import Session
from reins.drivers.trying.items import Tried, run_rows
from reins.drivers.trying.rehearsal import drawn
from reins.drivers.viewing import Logged
from reins.errors import ReinsError
from reins.ledger.reports import Status
from reins.redact import redact

_JUDGED = ("PASS", "REVIEW", "DONE")


class Projection(Struct):
    """For every item of the quest. None is unknown, which is not zero."""

    tokens: Estimate | None
    cost: Estimate | None
    seconds: Estimate | None  # at the pace of the trial


class Margin(Struct):
    """A model against the one that passed most, item by item."""

    behind: str
    won: int  # items that only this one passed
    lost: int
    chance: float  # of so uneven a split, were the two equally good
    differing: list[str]  # the items that both passed, with different answers


class Trial(Struct):
    """One model's run. Rates and projections are None if it stopped with items unfinished."""

    model: str
    judged: int  # the items that were neither skipped nor blocked, and were finished
    passed_by_try: list[int]  # within one try, within two, and so on
    pass_rate: Estimate | None
    escalated: int  # the items that went on to a model of the quest's ladder
    tokens: float | None
    cost: float | None
    seconds: float
    projected: Projection | None
    margin: Margin | None
    status: Status
    logs: dict[str, list[Logged]]


class Comparison(Struct):
    keys: list[str]
    total: int  # the items of the whole quest
    trials: list[Trial]


def compare(
    session: Session,
    models: Sequence[Model],
    count: int,
    limits: Mapping[str, Any],
    announce: Callable[[str], None],
    watch: Watcher,
) -> Comparison:
    """Run the models one after another, so that none is slowed by the others."""
    if isinstance(models, str) or callable(models) or not models:
        raise ReinsError("give the models to compare as a list of one or more")
    quest = session.quest
    # Made now, so that a slip in the last name is found before the first model is paid for.
    labels = [backends_of(quest, model)[0].label for model in models]
    rows, total = drawn(session, count)
    # A model that fails every item is a finding here, and no reason to stop.
    limits = {**limits, "keep_going": True}
    trials = []
    for model, label in zip(models, labels, strict=True):
        name = redact(model) if isinstance(model, str) else label
        announce(name)
        tried = run_rows(session, rows, model, limits, watch)
        trials.append(_trial(name, label, tried, quest.tries, total))
    _set_margins([trial for trial in trials if trial.pass_rate])
    return Comparison([key for key, _, _ in rows], total, trials)


def _trial(name: str, label: str, tried: Tried, tries: int, total: int) -> Trial:
    logs = list(tried.logs.values())
    judged = sum(tried.status.states[state] for state in _JUDGED)
    needed = [sum(bool(turn.verdict) for turn in log) for log in logs if _passed(log)]
    tokens = _for_each_item(logs, _tokens)
    costs = _for_each_item(logs, lambda turn: turn.cost)
    seconds = _time_for_each_item(logs)
    pass_rate = projected = None
    # The items that finish first are the easy ones, so a part of the sample would flatter.
    if judged and not tried.status.remaining:
        pass_rate = Estimate(len(needed) / judged, *share_interval(len(needed), judged))
        projected = Projection(
            *(total_of(each, total) if each else None for each in (tokens, costs, seconds))
        )
    return Trial(
        model=name,
        judged=judged,
        passed_by_try=[sum(took <= most for took in needed) for most in range(1, tries + 1)],
        pass_rate=pass_rate,
        escalated=sum(any(turn.model not in (label, None) for turn in log) for log in logs),
        tokens=sum(tokens) if tokens else None,
        cost=sum(costs) if costs else None,
        seconds=sum(seconds),
        projected=projected,
        margin=None,
        status=tried.status,
        logs=tried.logs,
    )


def _passed(log: Sequence[Logged]) -> bool:
    return bool(log) and log[-1].state == "PASS"


def _tokens(turn: Logged) -> int | None:
    if turn.tokens_in is None or turn.tokens_out is None:
        return None
    return turn.tokens_in + turn.tokens_out


def _for_each_item(
    logs: Sequence[Sequence[Logged]], amount: Callable[[Logged], float | None]
) -> list[float] | None:
    """Return None unless every reply gave its amount. A call that failed counts if it gave one."""
    replies = [amount(turn) for log in logs for turn in log if turn.model and turn.raw is not None]
    if not replies or None in replies:
        return None
    return [sum(amount(turn) or 0 for turn in log) for log in logs]


def _time_for_each_item(logs: Sequence[Sequence[Logged]]) -> list[float]:
    """Share out the time from the first call to the last verdict, by the length of the calls."""
    calls = [(turn.at, turn.seconds) for log in logs for turn in log if turn.model and turn.at]
    if not (calling := sum(seconds for _, seconds in calls)):
        return []
    span = max(at for at, _ in calls) - min(at - seconds for at, seconds in calls)
    return [span * sum(turn.seconds for turn in log) / calling for log in logs]


def _passing_answers(trial: Trial) -> dict[str, Any]:
    logs = trial.logs.items()
    return {key: msgspec.json.decode(log[-1].answer) for key, log in logs if _passed(log)}


def _set_margins(finished: Iterable[Trial]) -> None:
    ranked = sorted(finished, key=lambda trial: -trial.passed_by_try[-1])
    passes = [_passing_answers(trial) for trial in ranked]
    for trial, own in zip(ranked[1:], passes[1:], strict=True):
        best = passes[0]
        won, lost = len(own.keys() - best.keys()), len(best.keys() - own.keys())
        differing = [key for key in own if key in best and own[key] != best[key]]
        trial.margin = Margin(ranked[0].model, won, lost, chance_of_split(won, lost), differing)
