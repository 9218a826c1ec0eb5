"""`ui` and `report`."""

from importlib.util import find_spec
from pathlib import Path

import click

from reins.cli import completion
from reins.cli.app import App, command
from reins.cli.output import tell
from reins.errors import ReinsError, needs_extra


@command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port (any free one).")
@click.option("--by", metavar="NAME", help="Who decides reviews (your login).")
def ui(app: App, port: int, by: str | None) -> None:
    """Watch the quest, read its turns and review its items in a browser."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise ReinsError(needs_extra("`reins ui`", "ui"))
    from reins.drivers.operating import operator
    from reins.web.server import Site

    with app.session() as session, Site(session, operator(by), port) as site:
        app.out.show({"url": site.url}, lambda _: site.url)
        app.out.flush()
        tell("Open that address in a browser, and keep it to yourself. Ctrl-C stops the server.")
        site.serve()


@command()
@click.option(
    "--out",
    type=Path,
    default="report.html",
    metavar="FILE",
    help="(report.html)",
    shell_complete=completion.files,
)
def report(app: App, out: Path) -> None:
    """Write the overview as one HTML file, with no item's text in it."""
    from reins.web.report import write_report

    with app.session() as session:
        write_report(session, out)
    app.out.show({"report": str(out)}, lambda _: f"Wrote {out}.")
