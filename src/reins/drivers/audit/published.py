"""Comparing `results.jsonl` with the ledger, line by line, and leaving it as it is."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from reins.drivers.audit.report import Audit
from reins.ledger import lines, record
from reins.ledger.database import Ledger
from reins.ledger.results import RESULTS_FILE
from reins.text import plural


class _Named(Struct):
    key: str
    round: int


def compare(ledger: Ledger, size: int, report: Audit) -> None:
    """Check the file's first `size` bytes, which must be older than this view of the ledger."""
    due = lines.locked_since(ledger, 0)
    awaited = next(due, None)
    for number, written in enumerate(_written(ledger.folder / RESULTS_FILE, size), 1):
        line, expected = written.rstrip(b"\r\n"), awaited[1][:-1] if awaited else b""
        if awaited and line == expected:
            awaited = next(due, None)
            continue
        if expected.startswith(written.rstrip(b"\0")):
            break  # it is still being written, or was torn by a kill; a power cut leaves zeros
        place, named = f"line {number} of {RESULTS_FILE}", _named(line)
        locked_by = (named and record.locking_attempt(ledger, named.key, named.round)) or 0
        while awaited and awaited[0] < locked_by:
            _find(report, awaited[1], f"it is missing before {place}")
            awaited = next(due, None)
        if awaited and awaited[0] == locked_by:
            if line != awaited[1][:-1]:
                _find(report, line, f"{place} is not what the ledger holds")
            awaited = next(due, None)
        else:
            _find(report, line, f"{place} is no result that belongs there")
    if awaited:
        # A kill, a running loop or a deleted file leaves it so, and nothing in it is false.
        lacking = plural(1 + sum(1 for _ in due), "result")
        report.notes.append(f"{RESULTS_FILE} lacks the last {lacking}; `reins status` adds them")


def _find(report: Audit, line: bytes, problem: str) -> None:
    key, round = (named.key, named.round) if (named := _named(line)) else (None, None)
    report.find(key, round, None, problem)


def _written(path: Path, size: int) -> Iterator[bytes]:
    if not size:
        return
    with path.open("rb") as file:
        while line := file.readline(size):
            size -= len(line)
            yield line


def _named(line: bytes) -> _Named | None:
    try:
        named = msgspec.json.decode(line, type=_Named)
    except ValueError, RecursionError:
        return None
    return named if abs(named.round) < 2**63 else None
