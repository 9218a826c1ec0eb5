"""JSON Lines, and one JSON list."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from reins.exports import Export

_encode = msgspec.json.Encoder().encode


def write_jsonl(export: Export, file: BinaryIO) -> None:
    file.writelines(export.lines())


def write_json(export: Export, file: BinaryIO) -> None:
    write_list((msgspec.Raw(line[:-1]) for line in export.lines()), file)


def write_list(rows: Iterable[object], file: BinaryIO) -> None:
    file.write(b"[")
    for number, row in enumerate(rows):
        file.write((b",\n" if number else b"\n") + _encode(row))
    file.write(b"\n]\n")
