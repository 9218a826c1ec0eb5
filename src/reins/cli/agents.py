"""`mcp`, `hook stop` and `install`: for coding agents that drive reins themselves."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reins.cli import completion
from reins.cli.app import App, command, reins
from reins.cli.output import tell
from reins.cli.working import MAX_ANSWER_BYTES
from reins.errors import ReinsError

if TYPE_CHECKING:
    from reins.drivers.agents.installing import Installed


@command()
@click.option("--http", is_flag=True, help="Serve HTTP, with the token in REINS_MCP_TOKEN.")
@click.option("--host", help="The address to listen on (127.0.0.1).")
@click.option("--port", type=click.IntRange(0, 65535), help="The port (8765); 0 for a free one.")
def mcp(app: App, http: bool, host: str | None, port: int | None) -> None:
    """Serve next, submit, status and rules to an agent over MCP, by default on stdio."""
    if not http and (host, port) != (None, None):
        raise ReinsError("--host and --port are for HTTP; add --http")
    try:
        from reins.mcp import live, transports
    except ImportError as error:
        from reins.drivers.agents.installing import NO_SDK

        raise ReinsError(f"{NO_SDK} ({error})") from None

    def announce(url: str) -> None:
        app.out.show({"url": url}, lambda _: url)
        app.out.flush()

    with _stdout_to_stderr(), app.session() as session:
        quest = live.LiveQuest(session.folder, app.define)
    if http:
        address = host or "127.0.0.1", 8765 if port is None else port
        transports.serve_http(quest, MAX_ANSWER_BYTES, *address, announce)
    else:
        transports.serve_stdio(quest, MAX_ANSWER_BYTES)


@reins.group()
def hook() -> None:
    """Hooks for Claude Code, Codex and Gemini CLI."""


@command("stop", hook)
def stop(app: App) -> None:
    """Refuse an agent's stop while items remain, and hand it the next prompt."""
    from shutil import which

    from reins.drivers.agents.hook import on_stop, read_event

    def invocation(folder: Path) -> str:
        return app.invocation(folder) if which("reins") else shlex.join(_in_full(app, folder))

    event = read_event(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
    with _stdout_to_stderr():
        reply = on_stop(event, app.session, invocation, app.named or Path())
    app.out.as_json = True
    app.out.show(reply, str)
    if reply.system_message:
        tell(reply.system_message)


@command()
@click.argument("program", type=click.Choice(["claude", "codex", "gemini"]))
@click.option(
    "--project",
    type=Path,
    metavar="DIR",
    default=".",
    help="Where the agent runs (.).",
    shell_complete=completion.folders,
)
def install(app: App, program: str, project: Path) -> None:
    """Add the Stop hook, the skill and the MCP server to a project's settings."""
    from reins.drivers.agents import installing

    with app.session() as session:
        words = _in_full(app, session.folder)
        installed = installing.install(program, project.expanduser().resolve(), words)
    app.out.show(installed, _describe_installed)


def _describe_installed(installed: Installed) -> str:
    changes = [f"Wrote {name}" for name in installed.written] or ["Already installed."]
    return "\n".join([*changes, *installed.notes])


def _in_full(app: App, folder: Path) -> list[str]:
    """Return the words that call this program on this quest, whatever the agent's PATH holds."""
    first, *rest = shlex.split(app.invocation(folder))
    return [sys.executable, "-P", "-m", "reins", *rest] if first == "reins" else [first, *rest]


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Divert even what a quest's subprocesses print: one stray byte spoils a reply in JSON."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
