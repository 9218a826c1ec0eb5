"""What the shell offers after Tab. None of it runs a quest's code."""

import shlex
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from reins.drivers.session import opened
from reins.errors import ReinsError
from reins.ledger.database import Ledger
from reins.quest.folder import find_folder
from reins.turn.log import STATES

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _offering(candidates: Callable[[click.Context, str], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        try:
            found = [each for each in candidates(context, typed) if each.startswith(typed)]
        except ReinsError:
            return []
        # bash puts a word on the command line as it is, and a key may be anyone's text.
        return [each for each in found if shlex.quote(each) == each]

    return complete


def _from_ledger(context: click.Context, read: Callable[[Ledger], list[str]]) -> list[str]:
    app, named = context.obj, context.find_root().params.get("folder")
    with opened(app.named or find_folder(named and named.expanduser())) as session:
        return read(session.ledger)


@_offering
def keys(context: click.Context, typed: str) -> list[str]:
    from reins.ledger.browsing import keys_from

    return _from_ledger(context, lambda ledger: keys_from(ledger, typed))


@_offering
def causes(context: click.Context, typed: str) -> list[str]:
    from reins.ledger import browsing

    return _from_ledger(context, lambda ledger: [*browsing.causes(ledger)])


@_offering
def states(context: click.Context, typed: str) -> list[str]:
    return [state.lower() if typed.islower() else state for state in STATES]


@_offering
def templates(context: click.Context, typed: str) -> Iterable[str]:
    from reins.drivers import starting

    return starting.templates()


@_offering
def formats(context: click.Context, typed: str) -> Iterable[str]:
    from reins.exports import WRITERS

    return WRITERS


def files(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return click.Path().shell_complete(context, parameter, typed)


def folders(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return click.Path(file_okay=False).shell_complete(context, parameter, typed)
