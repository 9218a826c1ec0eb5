"""`review` without keys: a dialogue on a terminal, and a list anywhere else."""

import sys
from collections.abc import Callable, Iterable
from textwrap import indent

import msgspec
from msgspec import Raw

from reins.cli.app import App
from reins.cli.output import tell
from reins.drivers import operating, reviewing
from reins.drivers.reviewing import Case, ErrorRate
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.exports.json_files import write_list
from reins.text import clip, inert, one_line, plural

MAX_SHOWN_CHARACTERS = 4000  # of a field, until the whole is asked for


def work_queue(app: App, session: Session, who: str, why: str) -> None:
    cases = reviewing.queue(session)
    if app.out.as_json:
        write_list(cases, app.out.binary)
    elif _attended(app):
        decided = _converse(session, cases, ("accept", "reject"), operating.review, who, why)
        more = next(reviewing.queue(session), None)
        app.out.line(f"Decided {plural(decided, 'item')}; {'more' if more else 'none'} to review.")
    else:
        case = None
        for case in cases:
            rules = ", ".join(dict.fromkeys(fact.rule for fact in case.facts))
            app.out.line(f"{one_line(case.key)}\t{one_line(rules)}")
        if case is None:
            tell("Nothing to review.")


def work_sample(app: App, session: Session, count: int, who: str, why: str) -> None:
    cases = reviewing.sample(session, count)
    if app.out.as_json:
        rate = msgspec.structs.asdict(reviewing.error_rate(session))
        app.out.show({"sample": cases, **rate}, str)
    elif _attended(app):
        _converse(session, cases, ("right", "wrong"), operating.spot_check, who, why)
        app.out.line(_describe_rate(reviewing.error_rate(session)))
    else:
        for case in cases:
            app.out.line(one_line(case.key))
        tell(_describe_rate(reviewing.error_rate(session)))


def _attended(app: App) -> bool:
    return sys.stdin.isatty() and app.out.binary.isatty()


def _converse(
    session: Session,
    cases: Iterable[Case],
    words: tuple[str, str],
    decide: Callable[[Session, list[str], bool, str, str, int], int],
    who: str,
    why: str,
) -> int:
    """Ask about each case, and record each decision at once. Return how many were made."""
    decided = 0
    for case in cases:
        tell(_describe(case, MAX_SHOWN_CHARACTERS))
        while (choice := _choose([*words, "skip", "full", "quit"])) == "full":
            tell(_describe(case, sys.maxsize))
        if choice == "quit":
            break
        if choice != "skip":
            approved = choice == words[0]
            reason = why if approved or why else (_ask("Why? ") or "")
            try:
                decided += decide(session, [case.key], approved, who, reason, case.round)
            except ReinsError as error:  # someone else has decided it meanwhile
                tell(str(error))
    return decided


def _choose(words: list[str]) -> str:
    menu = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
    while (typed := _ask(f"{menu}: ")) is not None:
        for word in words:
            if typed.lower() in (word, word[0]):
                return word
    return "quit"


def _ask(question: str) -> str | None:
    print(question, end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip() if line else None


def _describe(case: Case, limit: int) -> str:
    parts = [f"\n{one_line(case.key)}", "Item", _fields(case.item, limit)]
    return "\n".join([*parts, "Answer", _fields(case.answer, limit), case.feedback])


def _fields(value: Raw, limit: int) -> str:
    """Put a bar before every line, so that no text can pass for a heading or a question."""
    if bytes(value).startswith(b"{"):
        members = msgspec.json.decode(value, type=dict[str, Raw]).items()
        text = "\n".join(f"{one_line(name)}: {_text(each, limit)}" for name, each in members)
    else:
        text = _text(value, limit)
    return indent(text, "  | ", lambda _: True)


def _text(value: Raw, limit: int) -> str:
    written = bytes(value).decode()
    return inert(clip(msgspec.json.decode(written) if written[0] == '"' else written, limit))


def _describe_rate(found: ErrorRate) -> str:
    if found.rate is None:
        return "No PASS has been spot-checked yet."
    return (
        f"Wrong in {found.wrong:,} of {plural(found.checked, 'spot check')}: {found.rate:.1%}"
        f" (95% interval {found.low:.1%} to {found.high:.1%})."
    )
