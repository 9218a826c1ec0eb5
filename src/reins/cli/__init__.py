"""The command line: each command parses, calls a driver, and prints.

Commands import their drivers when they run, because imports are most of a short command's time.
"""

import shlex
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from reins.cli import (  # noqa: F401
    agents,
    describing,
    doctor,
    operating,
    starting,
    trust,
    trying,
    viewing,
    web,
    working,
)
from reins.cli.app import App, reins

if TYPE_CHECKING:
    from reins.quest.definition import Definition

__all__ = ["App", "main", "reins", "run_program"]


def main() -> NoReturn:
    _run(reins, App(), None, "reins")


def run_program(
    folder: Path,
    define: Callable[[], Definition],
    extra: Sequence[click.Command],
    arguments: Sequence[str] | None,
) -> NoReturn:
    """Run the commands for a quest that a script declares, with that script's own."""
    common = [c for name, c in reins.commands.items() if name not in ("init", "tangeul")]
    program = type(reins)(commands=[*common, *extra], context_settings=reins.context_settings)
    invocation = shlex.join([sys.executable, str(Path(sys.argv[0]).resolve())])
    _run(program, App(folder, define, invocation), arguments, None)


def _run(
    group: click.Group, app: App, arguments: Sequence[str] | None, name: str | None
) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    group.main(arguments, name, obj=app)
