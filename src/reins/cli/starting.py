"""`init`, `schema` and `scan`."""

import shlex
from pathlib import Path

import click

from reins.cli import completion
from reins.cli.app import App, command
from reins.text import plural


@command()
@click.argument("template", required=False, shell_complete=completion.templates)
@click.argument(
    "folder", metavar="[DIR]", type=Path, required=False, shell_complete=completion.folders
)
def init(app: App, template: str | None, folder: Path | None) -> None:
    """Start a quest from a working example."""
    from reins.drivers import starting

    target = folder or app.named or Path(template or "")
    names = starting.init(template or "", target)
    app.out.show(
        {"folder": str(target), "files": names},
        lambda _: (
            f"Wrote {', '.join(names)}. Run it with: reins -C {shlex.quote(str(target))} loop"
        ),
    )


@command()
def schema(app: App) -> None:
    """Print the JSON Schema of quest.toml, for editors."""
    from reins.quest.json_schema import schema_text

    app.out.binary.write(schema_text().encode())


@command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, shell_complete=completion.files)
@click.option("--update", is_flag=True, help="Open a new round for each item that has changed.")
def scan(app: App, sources: tuple[str, ...], update: bool) -> None:
    """Add items, all or none: the quest's own, or those of files, globs or - for stdin."""
    from reins.drivers import scanning

    with app.session() as session:
        done = scanning.scan(session, sources, update)
    updated = f", updated {done.updated:,}" if done.updated else ""
    app.out.show(
        done, lambda _: f"Added {plural(done.added, 'item')}{updated}; {done.total:,} in all."
    )
