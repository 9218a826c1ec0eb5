"""`export`: a snapshot of every item, to a stream or to a file that reins may replace."""

import json
from pathlib import Path
from typing import Any, BinaryIO

from reins import posix
from reins.drivers.session import Session
from reins.drivers.viewing import known_state
from reins.errors import ReinsError
from reins.exports import Export, writer_for
from reins.ledger import reports, results


def export_to(session: Session, file: BinaryIO, state: str | None, format: str) -> int:
    ledger, wanted, write = session.ledger, known_state(state), writer_for(format)
    with ledger.reading():
        write(Export(ledger, wanted), file)
        return reports.tally(ledger)[wanted] if wanted else reports.total(ledger)


def table(session: Session, state: str | None) -> list[dict[str, Any]]:
    """Return the rows of a spreadsheet export, by column."""
    from reins.exports.columns import Number, Sheet

    ledger, wanted = session.ledger, known_state(state)
    with ledger.reading():
        sheet = Sheet(Export(ledger, wanted))
        return [
            {
                name: json.loads(cell.digits) if isinstance(cell, Number) else cell
                for name, cell in zip(sheet.header, cells, strict=True)
            }
            for cells in sheet.rows()
        ]


def export(
    session: Session, out: Path, state: str | None, format: str | None = None, force: bool = False
) -> int:
    """Write a file whole or not at all, and return how many items it holds."""
    ledger, path = session.ledger, out.expanduser().resolve()
    format = format or path.suffix[1:].lower()
    writer_for(format)
    if path == session.folder / results.RESULTS_FILE or path.is_relative_to(ledger.state_folder):
        raise ReinsError(f"{out} is kept by reins itself; export to another name")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise ReinsError(f"cannot write {out}; name a file in a folder that exists")
    note = f"exported {str(path)!a}"
    if path.exists() and not force and ledger.note(note) != _stamp(path):
        raise ReinsError(
            f"{out} is not an untouched export of this quest; choose another name, or give --force"
        )
    with posix.replacing(path) as file:
        count = export_to(session, file, state, format)
    with ledger.writing():
        ledger.set_note(note, _stamp(path))
    return count


def _stamp(path: Path) -> str:
    facts = path.stat()
    return f"{facts.st_size} {facts.st_mtime_ns}"
