"""`try`: an answer, a few items or several models, with nothing recorded."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from reins.cli import completion
from reins.cli.app import App, Exit, command
from reins.cli.output import tell
from reins.cli.viewing import describe_log, describe_status
from reins.cli.working import POSITIVE, answer_from, model_options, show_outcome
from reins.drivers.outcomes import Stopped
from reins.errors import ReinsError
from reins.text import one_line, plural

if TYPE_CHECKING:
    from reins.drivers.loop.start import Watcher
    from reins.drivers.trying.items import Tried


@command("try")
@click.option("--key", help="This item, rather than the first.", shell_complete=completion.keys)
@click.option(
    "--in",
    "source",
    metavar="FILE|-",
    help="Judge this answer, and call no model.",
    shell_complete=completion.files,
)
@click.option("--items", type=POSITIVE, help="Run this many items (3; to compare models, 20).")
@click.option(
    "--model",
    "models",
    metavar="BACKEND:NAME",
    multiple=True,
    help="Instead of the quest's model. Give several to compare them.",
)
@model_options
def try_(
    app: App,
    key: str | None,
    source: str | None,
    items: int | None,
    models: tuple[str, ...],
    **limits: Any,
) -> Exit:
    """Judge an answer, run a few items or compare models, and record nothing."""
    from reins.drivers.trying.rehearsal import try_answer

    if source is not None and (items or models):
        raise ReinsError("--in judges your answer, so it takes neither --items nor --model")
    if source is not None or (key is not None and not (items or models)):
        with app.session() as session:
            return show_outcome(app, try_answer(session, key, answer_from(source, session)))
    if len(models) < 2:
        return _try_items(app, key, items or 3, next(iter(models), None), limits)
    if key is not None:
        raise ReinsError("models are compared on a random sample, so give --items and not --key")
    return _compare(app, models, items or 20, limits)


def _compare(app: App, models: Sequence[str], count: int, limits: dict[str, Any]) -> Exit:
    from reins.cli.comparing import describe_comparison
    from reins.cli.progress import watching
    from reins.drivers.trying.comparison import compare

    watchers: list[Watcher] = []

    def announce(name: str) -> None:
        """Give each model a meter of its own, since its counts start from zero again."""
        shown.close()
        tell(f"Trying {name}")
        watchers.append(shown.enter_context(watching(True)))

    with app.session() as session, ExitStack() as shown:
        compared = compare(session, models, count, limits, announce, lambda now: watchers[-1](now))
    app.out.show(compared, describe_comparison)
    if stopped := [trial for trial in compared.trials if trial.status.stopped]:
        raise Stopped(f"{stopped[0].model} did not finish: {stopped[0].status.stopped}")
    return Exit.OK


def _try_items(
    app: App, key: str | None, count: int, model: str | None, limits: dict[str, Any]
) -> Exit:
    from reins.cli.progress import watching
    from reins.drivers.trying.items import try_items

    with app.session() as session, watching(True) as watch:
        tried = try_items(session, key, count, model, limits, watch)
    if tried.status.turns or app.out.as_json:
        app.out.show(tried, describe_tried)
    if tried.status.stopped:
        raise Stopped(tried.status.stopped)
    return Exit.NO if tried.status.unresolved else Exit.OK


def describe_tried(tried: Tried) -> str:
    logs = [f"# {one_line(key)}\n{describe_log(log, False)}" for key, log in tried.logs.items()]
    closing = f"Tried {plural(len(logs), 'item')}; nothing was recorded."
    return "\n\n".join([*logs, describe_status(tried.status), closing])
