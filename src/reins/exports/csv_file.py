"""CSV that Excel opens in the right encoding, and in which no text is a formula."""

import codecs
import re
from typing import BinaryIO

from reins.exports import Export
from reins.exports.columns import Cell, Number, Sheet

# Spreadsheets in East Asian locales also accept the full-width forms of = + - @.
_STARTS_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def write_csv(export: Export, file: BinaryIO) -> None:
    sheet = Sheet(export)
    file.write(codecs.BOM_UTF8)
    file.write(_line([*sheet.header]))
    file.writelines(map(_line, sheet.rows()))


def _line(cells: list[Cell]) -> bytes:
    """Quote every cell, since some programs split at semicolons and tabs as well as commas.

    That leaves `csv.writer` nothing to decide, and it takes four times as long over it.
    """
    inside = '","'.join(["" if cell is None else _written(cell) for cell in cells])
    return f'"{inside}"\r\n'.encode()


def _written(cell: str | Number | bool) -> str:
    if isinstance(cell, str):
        if _STARTS_FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
            cell = f"'{cell}"
        return cell.replace('"', '""')
    return cell.digits if isinstance(cell, Number) else str(cell).upper()
