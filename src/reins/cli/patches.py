"""`patch`, and what the other commands say of where a code quest's work has gone."""

import shlex

import click

from reins.cli import completion
from reins.cli.app import App, command
from reins.cli.output import tell
from reins.drivers.code import patches
from reins.drivers.session import Session
from reins.ledger import landings
from reins.text import plural


@command()
@click.argument("keys", metavar="[KEY]...", nargs=-1, shell_complete=completion.keys)
def patch(app: App, keys: tuple[str, ...]) -> None:
    """Print patches for `git apply`: of these items, or of all that were accepted in review."""
    with app.session() as session:
        found = patches.patches(session, keys)
    if not found:
        tell("No patch has been accepted. Name a key to see its patch.")
    if found or app.out.as_json:
        text = "".join(each.patch for each in found).removesuffix("\n")
        app.out.show(found, lambda _: text, verbatim=True)


def tell_of_work(app: App, session: Session) -> None:
    """Say how to take all that a code quest has done."""
    if (workspace := session.quest.workspace) and (count := landings.count(session.ledger)):
        origin = workspace.origin
        merge = shlex.join(["git", "-C", str(origin.folder), "merge", origin.branch])
        tell(f"{plural(count, 'commit')} on {origin.branch}. To take the work: {merge}")
    tell_of_accepted(app, session)


def tell_of_accepted(app: App, session: Session) -> None:
    """An accepted item counts as finished, so nothing else shows that the branch lacks it."""
    if patches.is_code_quest(session) and (count := len(landings.accepted(session.ledger))):
        tell(
            f"Only a PASS lands, so the branch lacks {plural(count, 'accepted item')}. After"
            f" merging it, run: {app.invocation(session.folder)} patch | git apply --3way"
        )
