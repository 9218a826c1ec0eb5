"""`status`, `list`, `log` and `export`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from reins.cli import completion
from reins.cli.app import App, Exit, command
from reins.cli.output import table, tell
from reins.cli.patches import tell_of_accepted
from reins.ledger.reports import Listed, Spend, Status
from reins.text import clip, one_line, plural

if TYPE_CHECKING:
    from reins.drivers.viewing import Logged

cause_option = click.option(
    "--cause",
    "--root-cause",
    metavar="RULE",
    help="Only items that last failed on it.",
    shell_complete=completion.causes,
)
_state_option = click.option(
    "--state", metavar="STATE", help="Only items in this state.", shell_complete=completion.states
)


def spelled(state: str) -> str:
    return "DONE (out of tries)" if state == "DONE" else state


def describe_tally(states: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {spelled(state)}" for state, count in states.items() if count)


def describe_status(status: Status) -> str:
    errors = f", {status.errors:,} of them errors" if status.errors else ""
    parts = [
        f"{status.name}: {status.remaining:,} of {plural(status.total, 'item')} remaining,"
        f" after {plural(status.turns, 'turn')}{errors}",
        table((f"  {spelled(state)}", f"{count:,}") for state, count in status.states.items()),
    ]
    lists = {
        "Reviewed": status.reviews,
        "Root causes": status.root_causes,
        "Claimed": status.claims,
    }
    for title, counts in lists.items():
        if shown := [f"{one_line(name)} {count:,}" for name, count in counts.items() if count]:
            parts.append(f"{title}: {', '.join(shown)}")
    if status.models:
        heading = ("Model", "Turns", "PASS", "Tokens in", "Tokens out", "Cost", "For each PASS")
        parts.append(table([heading, *map(_spend_row, status.models)]))
    return "\n".join(parts)


def _spend_row(spend: Spend) -> tuple[str, ...]:
    counts = [f"{spend.turns:,}", f"{spend.passes:,}"]
    is_counted = spend.tokens_in or spend.tokens_out
    counts += (f"{n:,}" if is_counted else "unknown" for n in (spend.tokens_in, spend.tokens_out))
    cost = "unknown" if spend.cost is None else f"${spend.cost:,.4f}"
    each = "" if spend.tokens_per_pass is None else f"{spend.tokens_per_pass:,.0f} tokens"
    each += "" if spend.cost_per_pass is None else f", ${spend.cost_per_pass:,.6f}"
    return (spend.model, *counts, cost, each)


@command()
@click.option("--check", is_flag=True, help="Exit 1 unless all are passed, accepted or skipped.")
def status(app: App, check: bool) -> Exit:
    """Show the tally, the spend and the commonest root causes."""
    from reins.drivers import viewing

    with app.session() as session:
        current = viewing.status(session)
        app.out.show(current, describe_status)
        app.out.flush()
        tell_of_accepted(app, session)
    if check and current.unresolved:
        tell(f"{plural(current.unresolved, 'item')} neither passed, accepted nor skipped.")
        return Exit.NO
    return Exit.OK


@command("list")
@_state_option
@cause_option
@click.option("--limit", type=click.IntRange(0, 2**62), help="At most this many.")
def list_(app: App, state: str | None, cause: str | None, limit: int | None) -> None:
    """List items, by state or root cause."""
    from reins.drivers import viewing
    from reins.exports.json_files import write_list

    with app.session() as session:
        rows = viewing.listed(session, state, cause, limit)
        if app.out.as_json:
            write_list(rows, app.out.binary)
        else:
            for row in rows:
                app.out.line(_describe_listed(row))


def _describe_listed(row: Listed) -> str:
    standing = _describe_standing(row.state, row.turns, row.review, row.root_cause, row.error)
    return f"{one_line(row.key)}\t{standing}"


@lru_cache(maxsize=256)  # most items stand as many others do
def _describe_standing(
    state: str, turns: int, review: str | None, root_cause: str | None, error: str | None
) -> str:
    remarks = (review, root_cause, error and f"error: {clip(error, 200)}")
    return "\t".join(map(one_line, (spelled(state), plural(turns, "turn"), *filter(None, remarks))))


def describe_log(log: Sequence[Logged], prompts: bool) -> str:
    lines = []
    for turn in log:
        locked = "" if turn.state == "TODO" else f", locked as {spelled(turn.state)}"
        lines.append(f"Turn {turn.turn}, by {turn.model or turn.driver}{locked}")
        if prompts and turn.prompt is not None:
            lines.append(indent(f"{turn.system}\n\n{turn.prompt}".lstrip(), "  > ", lambda _: True))
        if turn.raw is not None:
            raw = turn.raw.strip() if prompts else clip(turn.raw.strip(), 2000)
            lines.append(indent(raw, "  < ", lambda _: True))
        lines.append(indent(turn.feedback or f"Error: {turn.error}", "  "))
    return "\n".join(lines) or "No turns yet."


@command()
@click.argument("key", shell_complete=completion.keys)
@click.option("--round", type=int, help="An earlier round, rather than the latest.")
@click.option("--prompts", is_flag=True, help="Show each prompt too, and answers in full.")
def log(app: App, key: str, round: int | None, prompts: bool) -> None:
    """Show one item's turns."""
    from reins.drivers import viewing

    with app.session() as session:
        app.out.show(viewing.log(session, key, round), lambda turns: describe_log(turns, prompts))


@command()
@_state_option
@click.option(
    "--out",
    type=Path,
    metavar="FILE",
    help="Its extension picks the format (stdout).",
    shell_complete=completion.files,
)
@click.option(
    "--format",
    help="The format, whatever the extension (jsonl).",
    shell_complete=completion.formats,
)
@click.option("--force", is_flag=True, help="Replace a file that is not an earlier export.")
def export(app: App, state: str | None, out: Path | None, format: str | None, force: bool) -> None:
    """Write a current snapshot of every item."""
    from reins.drivers import exporting

    with app.session() as session:
        if out is None or str(out) == "-":
            format = format or ("json" if app.out.as_json else "jsonl")
            exporting.export_to(session, app.out.binary, state, format)
            return
        count = exporting.export(session, out, state, format, force)
    app.out.show({"exported": count}, lambda _: f"Wrote {plural(count, 'item')} to {out}.")
