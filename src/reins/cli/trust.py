"""`audit` and `probe`: testing the record, and testing the gate."""

import os
import time
from typing import TYPE_CHECKING

import click

from reins.cli.app import App, Exit, command
from reins.text import clip, inert, one_line, plural

if TYPE_CHECKING:
    from reins.drivers.audit.report import Audit, Discrepancy
    from reins.drivers.probe.run import Hole, Probed
    from reins.ledger.record import Decision

_COUNT = click.IntRange(0, 2**31)
_strict = click.option(
    "--strict", is_flag=True, help="Exit 1 also if something could not be judged."
)


@command()
@click.option("--current", is_flag=True, help="Instead, name results that today's gate refuses.")
@_strict
@click.option("--limit", type=_COUNT, default=1000, metavar="N", help="List at most N (1000).")
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Cores to use (up to 8).")
def audit(app: App, current: bool, strict: bool, limit: int, jobs: int | None) -> Exit:
    """Take every recorded turn again, with no model, and name whatever differs."""
    from reins.cli.progress import counting
    from reins.drivers.audit.current import audit_current
    from reins.drivers.audit.whole import audit

    cores = jobs or min(os.process_cpu_count() or 1, 8)
    noun = "result" if current else "turn"
    with app.session() as session, counting(noun) as watch:
        if current:
            report = audit_current(session, limit, watch)
        else:
            report = audit(session, limit, cores, watch)
    app.out.show(report, lambda _: _describe_audit(report, noun))
    return Exit.NO if report.found or (strict and not report.verified) else Exit.OK


def _describe_audit(report: Audit, noun: str) -> str:
    lines = [*map(_describe_decision, report.decisions)]
    if unlisted := sum(report.decided.values()) - len(report.decisions):
        lines.append(f"… and {plural(unlisted, 'more decision')}")
    lines += map(_describe_finding, report.findings)
    if unlisted := report.found - len(report.findings):
        lines.append(f"… and {plural(unlisted, 'more finding')}; raise --limit to see them")
    lines += (f"Note: {one_line(note)}" for note in report.notes)
    checked = plural(report.judged, noun)
    if report.verified:
        return "\n".join([*lines, f"Verified {checked}."])
    unjudged = f", and {report.unjudged:,} not judged" if report.unjudged else ""
    found = plural(report.found, "finding")
    return "\n".join([*lines, f"Not verified: {found} in {checked}{unjudged}."])


def _describe_decision(decision: Decision) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(decision.at))
    subject = f"to revision {decision.revision}" if decision.key is None else decision.key
    why = f": {decision.why}" if decision.why else ""
    return one_line(f"{when}  {decision.kind} {subject}, by {decision.by}{why}")


def _describe_finding(finding: Discrepancy) -> str:
    place = [] if finding.key is None else [one_line(finding.key)]
    place += [f"round {finding.round}"] if finding.round not in (None, 1) else []
    place += [f"turn {finding.turn}"] if finding.turn else []
    problem = inert(finding.problem).replace("\n", "\n  ")
    return f"{', '.join(place)}: {problem}" if place else problem


@command()
@click.option("--answers", type=_COUNT, metavar="N", help="PASSes to start from (20; for code, 3).")
@_strict
def probe(app: App, answers: int | None, strict: bool) -> Exit:
    """Spoil answers that passed, and report those that the gate still lets through."""
    from reins.cli.progress import counting
    from reins.drivers.probe.run import probe

    with app.session() as session, counting("spoiled answer") as watch:
        found = probe(session, answers, watch)
    app.out.show(found, describe_probe)
    return Exit.NO if found.holes or (strict and found.unjudged) else Exit.OK


def describe_probe(found: Probed) -> str:
    by_rule: dict[str | None, list[Hole]] = {}
    for hole in found.holes:
        by_rule.setdefault(hole.rule, []).append(hole)
    lines = []
    for rule, holes in by_rule.items():
        for hole in holes:
            lines.append(one_line(f"Passed: {hole.trick}, at `{hole.field}`, for {hole.key}"))
            lines.append(f"  < {one_line(clip(hole.reply, 200))}")
        if rule:
            lines.append(f"Add to quest.toml:\n\n{rule}\n")
        elif holes[0].field == "patch":
            lines.append("No ready-made check closes this.\n")
        else:
            lines.append(
                "No ready-made check closes this. Write a rule that refuses it or, for a field in"
                " which\nany value will do, name that in `free` under [answer].\n"
            )
    lines += (f"Note: {one_line(note)}" for note in found.notes)
    tried = f"{plural(found.mutants, 'spoiled answer')}, made from {found.answers:,} that passed"
    return "\n".join([*lines, f"{plural(len(found.holes), 'hole')} found with {tried}."])
