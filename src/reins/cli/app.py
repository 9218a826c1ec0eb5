"""The `reins` group: finding the quest, and turning errors into messages and exit codes."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reins.cli import completion
from reins.cli.output import Output, tell
from reins.drivers.outcomes import AllClaimed, Stopped
from reins.drivers.session import Session, opened
from reins.errors import ReinsError, StorageError
from reins.quest.folder import find_folder
from reins.redact import redact

if TYPE_CHECKING:
    from reins.quest.definition import Definition


class Exit(IntEnum):
    OK = 0
    NO = 1
    BAD_INPUT = 2
    LOCKED_OTHERWISE = 3
    NOTHING_TO_HAND_OUT = 4
    STOPPED = 5
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class App:
    def __init__(
        self,
        folder: Path | None = None,
        define: Callable[[], Definition] | None = None,
        invocation: str | None = None,
    ) -> None:
        self.named: Path | None = folder
        self.out = Output(sys.stdout)
        self.define = define
        self._invocation = invocation

    @contextmanager
    def session(self) -> Iterator[Session]:
        folder = self.named if self.define and self.named else find_folder(self.named)
        # What a quest's own code prints must not end up among the results.
        with opened(folder, self.define) as session, redirect_stdout(sys.stderr):
            yield session

    def invocation(self, folder: Path) -> str:
        """Return how to call this program on this quest, from any working directory."""
        return self._invocation or shlex.join(["reins", "-C", str(folder)])


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                ctx.obj.out.flush()
        except ReinsError as error:
            tell(f"reins: {redact(str(error))}")
            ctx.exit(_exit_for(error))
        except KeyboardInterrupt:
            tell("reins: interrupted; everything recorded is safe")
            ctx.exit(Exit.INTERRUPTED)
        except BrokenPipeError:
            # Python would try the closed pipe again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(Exit.PIPE_CLOSED)


def _exit_for(error: ReinsError) -> Exit:
    if isinstance(error, AllClaimed):
        return Exit.NOTHING_TO_HAND_OUT
    return Exit.STOPPED if isinstance(error, Stopped | StorageError) else Exit.BAD_INPUT


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C",
    "folder",
    type=Path,
    metavar="DIR",
    help="The quest's folder.",
    shell_complete=completion.folders,
)
@click.version_option(package_name="reins-quest", prog_name="reins")
@click.pass_obj
def reins(app: App, folder: Path | None) -> None:
    """Run a model over a list of items, and let a deterministic gate say when each is done."""
    app.named = folder


def command(
    name: str | None = None, group: click.Group = reins
) -> Callable[[Callable[..., int | None]], click.Command]:
    """Declare a command that takes `--json`, gets the App, and returns its exit code."""

    def declare(function: Callable[..., int | None]) -> click.Command:
        def run(as_json: bool, **arguments: Any) -> None:
            context = click.get_current_context()
            context.obj.out.as_json = as_json
            context.exit(function(context.obj, **arguments) or Exit.OK)

        options = [*reversed(getattr(function, "__click_params__", []))]
        options.append(click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."))
        declared = click.Command(
            name or function.__name__, callback=run, params=options, help=function.__doc__
        )
        group.add_command(declared)
        return declared

    return declare
