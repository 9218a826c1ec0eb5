"""An Excel workbook, in which text is always text and every number shows all its digits."""

import re
import tempfile
from functools import cache
from typing import BinaryIO

import xlsxwriter  # type: ignore[import-untyped]
from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

from reins.errors import ReinsError
from reins.exports import Export
from reins.exports.columns import Cell, Number, Sheet

MAX_ROWS = 1_048_575  # under the header
MAX_CELL_CHARACTERS = 32_767
_CUT_SHORT = -2  # what xlsxwriter returns for a longer text
_EXACT_DIGITS = 15
_PLAIN_NUMBER = re.compile(r"-?([0-9]+)(?:\.([0-9]{1,30}))?")


def write_workbook(export: Export, file: BinaryIO) -> None:
    sheet = Sheet(export)
    if sheet.row_count > MAX_ROWS:
        raise ReinsError(
            f"{sheet.row_count:,} items, and a sheet holds {MAX_ROWS:,};"
            " export as csv or jsonl, or one --state at a time"
        )
    with tempfile.TemporaryDirectory() as scratch:
        page = _Page(file, scratch, sheet)
        try:
            for number, cells in enumerate(sheet.rows(), 1):
                page.write(number, cells)
            page.finish()
        finally:
            page.release()


class _Page:
    def __init__(self, file: BinaryIO, scratch: str, sheet: Sheet) -> None:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        self._book = book = xlsxwriter.Workbook(file, options)
        self._page = book.add_worksheet("results")
        self._header = sheet.header
        # Without the text format, Excel would evaluate a cell as soon as someone edited it.
        self._text = book.add_format({"num_format": "@"})
        self._decimals = cache(
            lambda places: book.add_format({"num_format": f"0.{'0' * places}".rstrip(".")})
        )
        last_column = len(sheet.header) - 1
        self._page.set_column(0, last_column, 18)
        self._page.set_row(0, None, book.add_format({"bold": True}))
        self._page.freeze_panes(1, 1)
        self._page.autofilter(0, 0, sheet.row_count, last_column)
        self.write(0, [*sheet.header])

    def write(self, row: int, cells: list[Cell]) -> None:
        style = self._text if row else None
        for column, cell in enumerate(cells):
            if isinstance(cell, Number):
                if (places := _exact_places(cell)) is not None:
                    self._page.write_number(row, column, float(cell.digits), self._decimals(places))
                    continue
                cell = cell.digits
            if isinstance(cell, bool):
                self._page.write_boolean(row, column, cell)
            elif cell and self._page.write_string(row, column, cell, style) == _CUT_SHORT:
                length = len(cell.encode("utf-16-le")) // 2  # Excel counts an emoji as two
                raise ReinsError(
                    f"`{self._header[column][:200]}` of {cells[0]!r} has {length:,} characters,"
                    f" and a cell holds {MAX_CELL_CHARACTERS:,}; export as csv or jsonl"
                )

    def finish(self) -> None:
        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError, such as a full disk

    def release(self) -> None:
        self._page.row_data_fh.close()


def _exact_places(number: Number) -> int | None:
    """Count a number's decimal places, or return None if Excel would change its digits."""
    if not (parts := _PLAIN_NUMBER.fullmatch(number.digits)):
        return None
    whole, fraction = parts.groups("")
    return len(fraction) if len((whole + fraction).lstrip("0")) <= _EXACT_DIGITS else None
