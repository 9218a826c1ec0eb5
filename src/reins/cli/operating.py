"""The operator's recorded decisions: `amend`, `skip`, `retry` and `review`."""

from collections.abc import Callable
from typing import Any

import click

from reins.cli import completion
from reins.cli.app import App, command
from reins.cli.output import tell
from reins.cli.patches import tell_of_accepted
from reins.cli.viewing import cause_option
from reins.errors import ReinsError
from reins.text import plural


def _signed(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.option("--by", metavar="NAME", help="Who decides (your login).")(function)
    return click.option("--why", "--reason", default="", help="The reason, for the record.")(
        function
    )


def _keyed(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.option("--key", "more", multiple=True, hidden=True)(function)
    return click.argument("keys", metavar="[KEY]...", nargs=-1, shell_complete=completion.keys)(
        function
    )


Keys = tuple[str, ...]


@command()
@_signed
def amend(app: App, why: str, by: str | None) -> None:
    """Record a change to the quest, so that work can go on under it."""
    from reins.drivers import operating, revising

    with app.session() as session:
        changed = revising.amend(session, operating.operator(by), why)
    said = f"Recorded the change to {', '.join(changed)}." if changed else "Nothing has changed."
    app.out.show({"changed": changed}, lambda _: said)


@command()
@_keyed
@click.option("--block", is_flag=True, help="Lock as BLOCKED: may not be worked on.")
@_signed
def skip(app: App, keys: Keys, more: Keys, block: bool, why: str, by: str | None) -> None:
    """Lock open items as SKIPPED: the quest does not apply to them."""
    from reins.drivers import operating

    if not keys + more:
        raise ReinsError("name the keys to skip")
    with app.session() as session:
        count = operating.skip(session, keys + more, operating.operator(by), why, block)
    state = "BLOCKED" if block else "SKIPPED"
    app.out.show({"locked": count, "state": state}, lambda _: f"{plural(count, 'item')} {state}.")


@command()
@_keyed
@cause_option
@click.option("--stale", is_flag=True, help="Instead, those that `audit --current` names.")
@_signed
def retry(
    app: App, keys: Keys, more: Keys, cause: str | None, stale: bool, why: str, by: str | None
) -> None:
    """Open a new round for items that are out of tries or rejected: these, or all."""
    from reins.drivers import operating

    with app.session() as session:
        if stale:
            from reins.drivers.audit.current import retry_stale

            count, notes = retry_stale(session, keys + more, cause, operating.operator(by), why)
            for note in notes:
                tell(f"Note: {note}")
        else:
            count = operating.retry(session, keys + more, cause, operating.operator(by), why)
    app.out.show({"opened": count}, lambda _: f"Opened a new round for {plural(count, 'item')}.")


@command()
@_keyed
@click.option("--accept/--reject", default=None, help="The decision on these REVIEW items.")
@click.option("--sample", type=click.IntRange(0, 100_000), metavar="N", help="Draw N PASSes.")
@click.option("--right/--wrong", default=None, help="The spot check of these PASSes.")
@_signed
def review(
    app: App,
    keys: Keys,
    more: Keys,
    accept: bool | None,
    sample: int | None,
    right: bool | None,
    why: str,
    by: str | None,
) -> None:
    """Work the REVIEW queue, or spot-check PASSes. A decision never changes a state."""
    from reins.cli import reviewing
    from reins.drivers import operating

    keys, who = keys + more, operating.operator(by)
    decisions = (accept is not None) + (right is not None)
    if decisions != bool(keys) or (keys and sample is not None):
        raise ReinsError(
            "give keys with one of --accept, --reject, --right and --wrong;"
            " or give neither, to see the queue or a --sample"
        )
    with app.session() as session:
        if sample is not None:
            reviewing.work_sample(app, session, sample, who, why)
        elif not keys:
            reviewing.work_queue(app, session, who, why)
        elif accept is not None:
            count = operating.review(session, keys, accept, who, why)
            _show_decided(app, count, "accepted" if accept else "rejected")
        else:
            count = operating.spot_check(session, keys, bool(right), who, why)
            _show_decided(app, count, "confirmed" if right else "refuted")
        if sample is None and right is None:
            app.out.flush()
            tell_of_accepted(app, session)


def _show_decided(app: App, count: int, word: str) -> None:
    app.out.show({word: count}, lambda _: f"{plural(count, 'item')} {word}.")
