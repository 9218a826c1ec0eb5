"""`rules`, `check`, `explain` and the `tangeul` commands."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reins.cli import completion
from reins.cli.app import App, command, reins
from reins.cli.output import table
from reins.errors import QuestError, ReinsError, nearest
from reins.quest.folder import find_folder
from reins.text import plural

if TYPE_CHECKING:
    from reins.drivers.inspecting import Checked, Explanation, RuleEntry
    from reins.tangeul import Document


@command()
def rules(app: App) -> None:
    """Show the rule book."""
    from reins.drivers.inspecting import rule_book

    with app.session() as session:
        app.out.show(rule_book(session), lambda book: "\n".join(map(_describe_rule, book)))


def _describe_rule(rule: RuleEntry) -> str:
    details = {
        "": rule.description,
        "Supersedes: ": ", ".join(rule.supersedes),
        "Unless: ": "; ".join(rule.unless),
        "Coaching: ": rule.coaching.strip(),
    }
    lines = (f"\n  {label}{text}" for label, text in details.items() if text)
    return f"{rule.id} ({rule.level}){''.join(lines)}"


@command()
def check(app: App) -> None:
    """Validate the quest, its examples and its first items."""
    from reins.drivers import inspecting

    with app.session() as session:
        app.out.show(inspecting.check(session), describe_checked)


def describe_checked(checked: Checked) -> str:
    summary = (
        f"{checked.name} is valid: {plural(checked.rules, 'rule')},"
        f" {plural(checked.examples, 'example')}, {plural(checked.items_sampled, 'item')} sampled."
    )
    return "\n".join([summary, *(f"Note: {note}" for note in checked.notes)])


@command()
def explain(app: App) -> None:
    """Show turn.md with its audit, and draw the turn and the gate as Mermaid."""
    from reins.drivers import inspecting

    try:
        app.named = app.named or find_folder(None)
    except QuestError:
        app.out.show(inspecting.explain(None), _describe_explanation)
        return
    with app.session() as session:
        app.out.show(inspecting.explain(session), _describe_explanation)


def _describe_explanation(explained: Explanation) -> str:
    parts = [explained.turn.strip(), "## Audit", "\n".join(f"- {fact}" for fact in explained.audit)]
    for title, diagram in (("turn", explained.turn_diagram), ("gate", explained.gate_diagram)):
        parts += [f"## The {title}", f"```mermaid\n{diagram}\n```"] if diagram else []
    return "\n\n".join(parts)


@reins.group()
def tangeul() -> None:
    """Check any TANGEUL document, or list what it can do."""


def _document(file: str) -> Document:
    from reins.quest.files import QuestFiles
    from reins.tangeul import parse

    return parse(QuestFiles(Path.cwd()).text(file), file)


@command("check", tangeul)
@click.argument("file", shell_complete=completion.files)
def check_document(app: App, file: str) -> None:
    """Parse and validate a document."""
    from reins.tangeul.effects import warnings

    document = _document(file)
    found = warnings(document)
    summary = f"{file} is valid: {plural(len(document.cases), 'case')}."
    app.out.show(
        {"subject": document.subject, "cases": [*document.cases], "warnings": found},
        lambda _: "\n".join([summary, *(f"Warning: {warning}" for warning in found)]),
    )


@command("effects", tangeul)
@click.argument("file", shell_complete=completion.files)
@click.argument("endpoint", required=False)
def list_effects(app: App, file: str, endpoint: str | None) -> None:
    """List every action that an endpoint can reach, without running any."""
    from reins.tangeul.effects import effects

    document = _document(file)
    known = document.endpoints | {trigger.name: trigger for trigger in document.triggers}
    if endpoint is not None and endpoint not in known:
        raise ReinsError(f"{file} has no endpoint `{endpoint}`{nearest(endpoint, known)}")
    listed = {name: effects(document, known[name]) for name in ([endpoint] if endpoint else known)}
    tables = {
        name: table(
            (each.kind, each.function, "once" if each.once else "-", f"({each.case} / {each.node})")
            for each in found
        )
        for name, found in listed.items()
    }
    parts = [
        ("" if endpoint else f"# {name}\n") + (rows or "no effects")
        for name, rows in tables.items()
    ]
    app.out.show(listed, lambda _: "\n\n".join(parts) or "no endpoints")
