"""CSV that Excel opens in the right encoding, and in which no text is a formula."""

import codecs
import csv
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
    # Quoted throughout, since some programs split at semicolons and tabs as well as commas.
    writer = csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_ALL)
    writer.writerow(map(_written, sheet.header))
    writer.writerows(map(_written, row) for row in sheet.rows())


def _written(cell: Cell) -> str:
    if isinstance(cell, str):
        active = _STARTS_FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
        return f"'{cell}" if active else cell
    if isinstance(cell, Number):
        return cell.digits
    return "" if cell is None else str(cell).upper()
