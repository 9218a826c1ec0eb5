"""How `try` shows a comparison of models."""

from collections.abc import Callable
from datetime import timedelta

from reins.cli.output import table
from reins.drivers.estimates import Estimate
from reins.drivers.trying.comparison import Comparison, Trial
from reins.text import clip, money, one_line, plural

SURE_BELOW = 0.05
NAME_WIDTH = 60


def describe_comparison(comparison: Comparison) -> str:
    trials = comparison.trials
    # Later tries that brought no model a further PASS would only repeat a column.
    tries = max(each.passed_by_try.index(each.passed_by_try[-1]) for each in trials) + 1
    by_try = [f"By try {number}" for number in range(1, tries + 1)]
    whole = plural(comparison.total, "item")
    is_sample = len(comparison.keys) < comparison.total
    projection = [
        f"Projected for all {comparison.total:,}:",
        table([("Model", "Tokens", "Cost", "Time at this pace"), *map(_projected, trials)]),
        "",
    ]
    parts = [
        f"On {len(comparison.keys):,} of {whole}, drawn at random:"
        if is_sample
        else f"On the whole quest, {whole}:",
        table(
            [
                ("Model", *by_try, "PASS", "Tokens", "Cost", "Time"),
                *(_measured(trial, tries) for trial in trials),
            ]
        ),
        "",
        *(projection if is_sample else ()),
        *(f"{_name(each.model)}: {said}" for each in trials for said in _remarks(each, is_sample)),
        "Ranges are 95% intervals. Nothing was recorded.",
    ]
    return "\n".join(parts)


def _measured(trial: Trial, tries: int) -> tuple[str, ...]:
    return (
        _name(trial.model),
        *(f"{passed:,}/{trial.judged:,}" for passed in trial.passed_by_try[:tries]),
        _range(trial.pass_rate, "{:.0%}".format),
        "unknown" if trial.tokens is None else _count(trial.tokens),
        money(trial.cost),
        _time(trial.seconds),
    )


def _projected(trial: Trial) -> tuple[str, ...]:
    if not (whole := trial.projected):
        return (_name(trial.model), *["unknown"] * 3)
    return (
        _name(trial.model),
        _range(whole.tokens, _count),
        _range(whole.cost, money),
        _range(whole.seconds, _time),
    )


def _remarks(trial: Trial, is_sample: bool) -> list[str]:
    status, remarks = trial.status, []
    if status.stopped:
        remarks.append(f"stopped with {plural(status.remaining, 'item')} left: {status.stopped}")
    if causes := [f"{one_line(rule)} {count:,}" for rule, count in status.root_causes.items()]:
        remarks.append(f"root causes: {', '.join(causes)}")
    if reviews := status.states["REVIEW"]:
        remarks.append(f"{plural(reviews, 'item')} left for REVIEW")
    if trial.escalated:
        remarks.append(f"{plural(trial.escalated, 'item')} escalated; the figures include that")
    if (margin := trial.margin) and margin.lost:
        unsure = "may be chance" + ("; more --items would tell" if is_sample else "")
        remarks.append(
            f"against {_name(margin.behind)} it won {margin.won:,} and lost {margin.lost:,}, which "
            + ("is more than chance" if margin.chance < SURE_BELOW else unsure)
        )
    if margin and margin.differing:
        remarks.append(
            f"it and {_name(margin.behind)} passed {plural(len(margin.differing), 'item')} with"
            f" different answers, such as {clip(margin.differing[0], NAME_WIDTH)!r};"
            " --json has them all"
        )
    return remarks


def _range(estimate: Estimate | None, spell: Callable[[float], str]) -> str:
    if estimate is None:
        return "unknown"
    value = spell(estimate.value)
    if estimate.low is None or estimate.high is None:
        return f"{value} (too few items for a range)"
    low, high = spell(estimate.low), spell(estimate.high)
    return value if low == high else f"{value} ({low} to {high})"


def _name(model: str) -> str:
    return clip(one_line(model), NAME_WIDTH)


def _count(amount: float) -> str:
    return f"{amount:,.0f}"


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
