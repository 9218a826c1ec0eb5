"""The commands that take turns: `next`, `submit` and `loop`."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reins.cli import completion
from reins.cli.app import App, Exit, command
from reins.cli.output import tell
from reins.cli.patches import tell_of_work
from reins.cli.viewing import describe_status
from reins.drivers.outcomes import AllClaimed, Outcome, Prompt, Stopped
from reins.errors import ReinsError
from reins.text import decode_unicode, one_line

if TYPE_CHECKING:
    from reins.drivers.session import Session

MAX_ANSWER_BYTES = 40_000_000
POSITIVE = click.IntRange(min=1)


@command("next")
@click.option(
    "--key", help="This item, rather than the next in line.", shell_complete=completion.keys
)
@click.option("--claim", metavar="NAME", help="Keep other workers off the item.")
@click.option(
    "--ttl",
    type=click.FloatRange(0, 1e8, min_open=True),
    default=1800,
    help="Seconds that the claim lasts (1800).",
)
def next_(app: App, key: str | None, claim: str | None, ttl: float) -> Exit:
    """Show the next prompt, and how to submit an answer to it."""
    from reins.drivers.manual import next_turn

    with app.session() as session:
        try:
            prompt = next_turn(session, key, claim, ttl)
        except AllClaimed:
            _nothing_to_hand_out(app, finished=False)
            raise
        if prompt is None:
            _nothing_to_hand_out(app, finished=True)
            tell("The quest is finished: nothing remains. `reins status` shows how it went.")
            tell_of_work(app, session)
            return Exit.NOTHING_TO_HAND_OUT
    prompt.submit = _submit_command(app, session, prompt.key, prompt.round, prompt.turn, claim)
    prompt.submit += "" if prompt.tree else " --in -"
    wants_patch = session.quest.gate.shape.edits_trees
    if wants_patch and not claim:
        tell("Give --claim NAME to be lent a checkout to edit.")
    app.out.show(prompt, lambda it: _describe_prompt(it, wants_patch), verbatim=True)
    return Exit.OK


def _submit_command(
    app: App, session: Session, key: str, round: int, turn: int, claim: str | None
) -> str:
    words = ["--key", key, "--round", str(round), "--turn", str(turn)]
    words += ["--claim", claim] if claim else []
    return f"{app.invocation(session.folder)} submit {shlex.join(words)}"


def _nothing_to_hand_out(app: App, finished: bool) -> None:
    if app.out.as_json:
        app.out.show({"key": None, "finished": finished}, str)


def _describe_prompt(prompt: Prompt, wants_patch: bool) -> str:
    heading = f"# {one_line(prompt.key)}: turn {prompt.turn}, tries left: {prompt.tries_left}"
    how = (
        f"Edit the files in {prompt.tree}, then run"
        if prompt.tree
        else f"Send {'a patch' if wants_patch else 'the answer'} on stdin to"
    )
    closing = f"# {how}:\n{prompt.submit}"
    return "\n\n".join(filter(None, [heading, prompt.system, prompt.prompt, closing]))


def answer_from(source: str | None, session: Session) -> str | None:
    """With no source, the answer is on stdin or, as None says, in a lent checkout."""
    in_tree = source is None and session.quest.gate.shape.edits_trees
    return None if in_tree else _read_answer(source or "-")


def _read_answer(name: str) -> str:
    if name == "-" and sys.stdin.isatty():
        tell("Type the answer, then Ctrl-D.")
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            data = file.read(MAX_ANSWER_BYTES + 1)
        if len(data) > MAX_ANSWER_BYTES:
            raise ReinsError(
                f"the answer is larger than {MAX_ANSWER_BYTES:,} bytes; is it the right file?"
            )
        text = decode_unicode(data)
        return text if text.startswith("diff --git") else text.replace("\r\n", "\n")
    except OSError as error:
        raise ReinsError(
            f"cannot read {name}: {error.strerror}; --in takes a file, or - for stdin"
        ) from None
    except UnicodeDecodeError as error:
        raise ReinsError(
            f"byte {error.start} of the answer is not UTF-8; save it as UTF-8"
        ) from None


def show_outcome(app: App, outcome: Outcome) -> Exit:
    app.out.show(outcome, lambda _: outcome.feedback)
    return {"PASS": Exit.OK, "FAIL": Exit.NO}.get(outcome.verdict, Exit.LOCKED_OTHERWISE)


@command()
@click.option(
    "--key", required=True, help="The item that this answers.", shell_complete=completion.keys
)
@click.option(
    "--in",
    "source",
    metavar="FILE|-",
    help="The answer (stdin, or a lent checkout).",
    shell_complete=completion.files,
)
@click.option("--round", type=POSITIVE, help="Refuse the answer unless this round is open.")
@click.option("--turn", type=POSITIVE, help="Refuse the answer unless this turn is open.")
@click.option("--claim", metavar="NAME", help="The name that `next --claim` was given.")
def submit(app: App, key: str, source: str | None, **expected: Any) -> Exit:
    """Judge an answer and record it."""
    from reins.drivers import manual

    with app.session() as session:
        outcome = manual.submit(session, key, answer_from(source, session), **expected)
    if outcome.state == "DONE":
        tell(f"{key!r} is locked as DONE: out of tries.")
    code = show_outcome(app, outcome)
    if workspace := session.quest.workspace:
        app.out.flush()
        if outcome.state == "PASS":
            tell(f"Committed to {workspace.origin.branch}.")
        elif outcome.state == "REVIEW":
            tell("Not committed: only a PASS lands. `reins review` decides on it.")
        elif outcome.state == "TODO" and source is None and session.quest.gate.shape.edits_trees:
            # The command that `next` printed named the turn that has just ended.
            again = _submit_command(
                app, session, key, outcome.round, outcome.turn + 1, expected["claim"]
            )
            tell(f"Tries left: {outcome.tries_left}. Edit the same checkout, then run:\n{again}")
    return code


def model_options(function: Callable[..., Any]) -> Callable[..., Any]:
    options = [
        click.option("--jobs", type=POSITIVE, help="Calls in flight (found by trying)."),
        click.option(
            "--timeout", type=float, metavar="S", help="Seconds for a call (600; to edit, 3600)."
        ),
        click.option("--max-errors", type=POSITIVE, help="Rounds of errors that stop it (5)."),
        click.option("--backoff", type=float, metavar="S", help="First wait after an error (0.5)."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


@command()
@click.option(
    "--model", "models", metavar="BACKEND:NAME", multiple=True, help="Instead of the quest's model."
)
@model_options
@click.option("--rpm", type=float, help="At most this many calls a minute.")
@click.option("--tpm", type=float, help="At most this many tokens a minute.")
@click.option("--max-items", type=POSITIVE, help="Stop after this many items.")
@click.option("--max-cost", type=float, metavar="DOLLARS", help="Stop before spending more.")
@click.option("--max-tokens", type=POSITIVE, help="Stop before using more.")
@click.option("--max-time", metavar="TIME", help="Stop after 90, 45m or 8h.")
@click.option("--keep-going", is_flag=True, help="Even if the first 20 items all fail alike.")
@click.option("--cores", metavar="N|all", help="Run Python rules in this many processes.")
@click.option("--ray", metavar="ADDRESS", help="Work on a Ray cluster; `local` starts one.")
def loop(app: App, models: tuple[str, ...], **limits: Any) -> None:
    """Run unattended until nothing remains. New or changed sources are scanned first."""
    from reins.cli.progress import watching
    from reins.drivers.loop.start import run_loop

    if len(set(models)) > 1:
        raise ReinsError("`loop` takes one --model; `try` compares several")
    model = next(iter(models), None)
    with app.session() as session:
        try:
            with watching(True) as watch:
                status = run_loop(session, model, limits, watch)
        except Stopped as stopped:
            if stopped.status:
                app.out.show(stopped.status, describe_status)
            raise
        app.out.show(status, describe_status)
        app.out.flush()
        tell_of_work(app, session)
