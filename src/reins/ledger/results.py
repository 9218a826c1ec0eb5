"""Keeping `results.jsonl` equal to the ledger's locked rounds, each exactly once.

The file is a pure function of the ledger. To publish is to compare the two from some point on and
append what is lacking, which is right after a kill at any moment. A bookmark says where that
point is; it is only a hint, and is checked against the file before it is believed.
"""

import os
import zlib
from typing import BinaryIO

import msgspec
from msgspec import Struct

from reins import posix
from reins.errors import ReinsError
from reins.ledger.database import Ledger
from reins.ledger.lines import locked_since

RESULTS_FILE = "results.jsonl"
_CHECKED_BYTES = 4096


class ForeignResults(ReinsError):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(
            f"{ledger.folder / RESULTS_FILE} holds lines that this ledger did not write, so it is"
            " left alone; move it away, and reins will write it anew"
        )


class _Bookmark(Struct, array_like=True):
    ledger: str
    last_attempt: int = 0  # of those whose results are in the file
    size: int = 0
    checksum: int = 0  # of the bytes just before `size`


def publish(ledger: Ledger) -> None:
    identity = ledger.note("ledger") or ""
    path = ledger.folder / RESULTS_FILE
    with posix.locked(ledger.state_folder / "results.bookmark") as notepad:
        notepad.seek(0)
        try:
            saved = msgspec.json.decode(notepad.read(), type=_Bookmark)
        except msgspec.DecodeError:
            saved = _Bookmark("")
        newest = ledger.value("SELECT max(id) FROM attempts") or 0
        if not newest and not path.exists():
            return
        with path.open("a+b") as file:
            ours = saved.ledger == identity and saved.last_attempt <= newest
            holds = ours and saved.checksum == _checksum(file, saved.size)
            last = _catch_up(ledger, file, saved if holds else _Bookmark(identity))
            size = file.seek(0, os.SEEK_END)
            reached = _Bookmark(identity, max(last, newest), size, _checksum(file, size))
        if reached != saved:
            notepad.truncate(0)
            notepad.write(msgspec.json.encode(reached))


def _checksum(file: BinaryIO, size: int) -> int:
    start = file.seek(max(0, size - _CHECKED_BYTES))
    return zlib.crc32(file.read(size - start))


def _catch_up(ledger: Ledger, file: BinaryIO, start: _Bookmark) -> int:
    """Append the missing lines, and return the last attempt that the file then covers."""
    last = start.last_attempt
    position = file.seek(start.size)
    comparing = True
    for last, line in locked_since(ledger, start.last_attempt):  # noqa: B007
        if comparing:
            there = file.readline()
            if there == line:
                position += len(line)
                continue
            _cut_torn_line(ledger, file, position, there, line)
            comparing = False
        file.write(line)
    if comparing:
        _cut_torn_line(ledger, file, position, file.readline(), b"")
    return last


def _cut_torn_line(ledger: Ledger, file: BinaryIO, position: int, there: bytes, due: bytes) -> None:
    if not there:
        return
    written = there.rstrip(b"\0")  # a power cut can leave zeros in place of the last bytes
    torn = due.startswith(written) or (position > 0 and written.startswith(b"{"))
    if there.endswith(b"\n") or not torn:
        raise ForeignResults(ledger)
    file.truncate(position)
