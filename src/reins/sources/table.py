"""Rows of text as items, for CSV files and workbooks alike: the header, its names, empty rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from reins.errors import SourceError
from reins.plain import encode
from reins.sources.records import Record
from reins.text import plural

Row = tuple[int, list[str]]  # the line or row number that its program shows, and the cells
HEAD_ROWS = 50  # the header is among these, not counting empty ones
MAX_COLUMNS = 16_384  # as in Excel
_GAPS = re.compile(r"[\s_\-\u200b\ufeff]+")


class Header(NamedTuple):
    position: int  # among the rows that are not empty
    matches: int  # how many of the wanted fields it names


def filled(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def extent(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that holds something."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def find_header(head: Sequence[Row], wanted: Sequence[str]) -> Header:
    """Find the row that names most wanted fields or, failing that, the first that is no title."""
    key, fields = _folded(wanted[0]), set(map(_folded, wanted))
    widths = [extent(cells) for _, cells in head]
    best = Header(0, 0)
    for position, (_, cells) in enumerate(head):
        names = fields & {_folded(cell) for cell in cells[:MAX_COLUMNS] if len(cell) < 200}
        # A cell of data can say `id` or `text` too, so one name is not enough to drop rows for.
        under_titles = widths[position] > max(widths[:position], default=0)
        lone_column = widths[position] == 1 and key not in names and position < 3
        if len(names) > best.matches and (len(names) > 1 or under_titles or lone_column):
            best = Header(position, len(names))
    if best.matches or not head:
        return best
    usual = max((width for width, rows in Counter(widths).items() if rows > 1), default=0)
    return Header(next(n for n, width in enumerate(widths) if 2 * width > usual), 0)


def records_in(rows: Iterator[Row], name: str, wanted: Sequence[str]) -> Iterator[Record]:
    """Yield a record for each row under the header. `name` stands before the row's number."""
    rows = filled(rows)
    if not (head := list(islice(rows, HEAD_ROWS))):
        return
    (header_number, header), *body = head[find_header(head, wanted).position :]
    names = _field_names(header, wanted, f"{name}:{header_number}")
    named = extent(names)
    # A separator may end every row, or only the header. Rows that differ have lost their places.
    width = len(body[0][1]) if body and extent(body[0][1]) <= len(header) else len(header)
    width = max(width, named)
    count = 0
    for number, cells in chain(body, rows):
        origin = f"{name}:{number}"
        if named > 1 and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            continue  # files that were joined, or a header repeated for each page
        if len(cells) != width or (width > len(header) and extent(cells) > len(header)):
            if width != len(header) and len(cells) == len(header):
                origin, cells = f"{name}:{body[0][0]}", body[0][1]
            raise SourceError(
                f"{origin}: {plural(len(cells), 'cell')}, but the header on line {header_number}"
                f" has {len(header)}; put quotes round a cell that holds a separator or a line"
                " break, and see that the file is not cut off"
            )
        fields = dict(zip(names, cells, strict=False))
        if "" in fields:
            del fields[""]
            fields = _unnamed(names, cells) | fields
        count += 1
        yield Record(origin, fields, encode(fields).decode(), f"{name}:{count}")


def _field_names(header: Sequence[str], wanted: Sequence[str], origin: str) -> list[str]:
    """Name the columns, spelling a name as the quest does where only case or spacing differs."""
    if len(header) > MAX_COLUMNS:
        raise SourceError(f"{origin}: a table may have {MAX_COLUMNS:,} columns; leave some out")
    typed = [cell.strip() for cell in header]
    spellings = {_folded(name): name for name in wanted if name not in typed}
    names = [
        name if not name or name in wanted else spellings.get(_folded(name), name) for name in typed
    ]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            first, second, *_ = (n for n, each in enumerate(names, 1) if each == name)
            raise SourceError(
                f"{origin}: columns {first} and {second} are both named `{name}`; rename one"
            )
    return names


def _unnamed(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    pairs = enumerate(zip(names, cells, strict=False), 1)
    return {f"column_{number}": cell for number, (name, cell) in pairs if cell and not name}


def _folded(name: str) -> str:
    return _GAPS.sub("", unicodedata.normalize("NFKC", name).casefold())
