"""Reading faults from what a command printed, and from its JUnit report."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from reins.text import clip

MAX_FACTS = 500  # from one run
MAX_REPORT_BYTES = 32_000_000
LAST_LINES = 12
LAST_CHARACTERS = 250  # so that feedback, which clips the end of a value, shows them all

_FILE = r"(?P<file>(?:[\w./+-][\w ./+-]{0,300})?\.[A-Za-z]\w{0,9}|<\w+>|stdin|-)"
_MESSAGE = re.compile(
    rf"\s*(?:[\w-]+: )??{_FILE}"
    r"(?::(?P<line>\d+):(?:\d+[: ]|(?!\d+$))|\((?P<row>\d+),\d+\):|: (?:line )?(?P<shell>\d+):)"
    r"\s*(?P<text>\S.*)"
)
# A place under its message, as rustc and ruff print it, or as a stack of Node's or Java's starts.
_BELOW = re.compile(rf"\s*(?:--> |at (?:[^(]*\()?(?:file:)?){_FILE}:(?P<line>\d+)")
_FRAME = re.compile(r'\s+File "(?P<file>[^"]+)", line (?P<line>\d+)')
_TIMING = re.compile(
    r"\b(?:in|took|after) [\d.]+ ?(?:[mµn]?s|sec|seconds)\b|\([\d.]+ ?m?s\)|\t[\d.]+s$"
    r"|(?:duration_ms|Time|Duration):? +[\d.]+(?: ?m?s)?"
)
_MISSING = re.compile(
    r"(?:\S*sh|\S+\.sh|\./\S+|\S*env): (?:(?:line )?\d+: )?(?:exec: )?(\S+): (?:command )?not found"
    r"|\S*env: \W?([\w./-]+)\W?: No such file or directory"
    r"|\S*sh: (?:0: cannot open |(?:line \d+: )?)(\S+\.\w*sh): No such file.*"
    r"|\S*python[\d.]*: (?:No module named (\S+)|can't open file '([^']+)'.*)"
)


class Fault(NamedTuple):
    where: str  # empty for the value as a whole
    expected: str  # empty for the check's own wording
    actual: str


class Case(NamedTuple):
    name: str
    state: str  # passed, failed or skipped
    reason: str


def messages(lines: Sequence[str]) -> list[Fault]:
    """Return a fault for each message that names a file and a line."""
    found = (Fault(where, "no error", text.strip()) for where, text in _located(lines))
    return list(dict.fromkeys(found))


def _located(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    before, frame = "", ""
    for line in lines:
        if found := _FRAME.match(line):
            # The innermost frame of a Python traceback that is not in a library.
            if not frame or not found["file"].startswith(("/", "<frozen")):
                frame = f"{found['file']}:{found['line']}"
        elif frame and line[:1].strip():
            yield frame, line
            frame = ""
        elif found := _BELOW.match(line):
            if before[:1].strip():
                yield f"{found['file']}:{found['line']}", before
        elif not frame and (found := _MESSAGE.match(line)):
            number = found["line"] or found["row"] or found["shell"]
            yield f"{found['file']}:{number}", found["text"]
        before = line


def last_words(lines: Sequence[str]) -> str:
    """Return the end of the output, to follow an exit status."""
    last = [_TIMING.sub("", line).strip() for line in lines if line.strip()][-LAST_LINES:]
    text = "\n".join(last)
    if len(text) > LAST_CHARACTERS:
        text = f"…{text[-LAST_CHARACTERS:]}"
    return f": {text}" if text else ""


def missing_program(errors: Sequence[str]) -> str | None:
    """Name what a shell or an interpreter says that it was asked to run, and could not find."""
    found = next(filter(None, map(_MISSING.fullmatch, errors)), None)
    return found[found.lastindex or 0] if found else None


def junit_cases(report: Path, scrub: Callable[[str], str]) -> list[Case] | str:
    """Return a report's cases, sorted since parallel runs give any order, or else its fault."""
    try:
        if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
            return "none"
        cases = list(ElementTree.parse(report).iter("testcase"))
    except ElementTree.ParseError, ValueError, LookupError, OSError:
        return "one that is not XML"
    return sorted(each for case in cases for each in _outcomes(case, scrub))


def _outcomes(case: ElementTree.Element, scrub: Callable[[str], str]) -> list[Case]:
    name = scrub(".".join(filter(None, (case.get("classname"), case.get("name")))) or "a test")
    failures = (part for part in case if part.tag in ("failure", "error"))
    return [Case(name, "failed", clip(scrub(_reason(part)), 2000)) for part in failures] or [
        Case(name, "passed" if case.find("skipped") is None else "skipped", "")
    ]


def junit_faults(cases: list[Case] | str) -> list[Fault]:
    """An answer can end a test run early with status 0, so a report without a pass is a fault."""
    if isinstance(cases, str):
        return [Fault("", "a JUnit report of the tests", cases)]
    if all(case.state == "skipped" for case in cases):
        return [Fault("", "a test that passes", "none ran")]
    return [Fault(name, "a passing test", why) for name, state, why in cases if state == "failed"]


def _reason(part: ElementTree.Element) -> str:
    message, details = part.get("message", ""), (part.text or "").strip()
    # For a module that does not import, pytest's message is only "collection failure".
    if details and message in ("", "collection failure"):
        return details.splitlines()[-1] if message else details
    return message or part.tag
