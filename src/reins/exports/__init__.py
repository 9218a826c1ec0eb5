"""Writing results in the formats that people and programs want."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

from msgspec import Struct

from reins.errors import ReinsError, nearest
from reins.lazy import load
from reins.ledger.database import Ledger
from reins.ledger.lines import Exported, latest, snapshot

# By file extension. Imported on first use.
WRITERS = {
    "jsonl": "json_files.write_jsonl",
    "json": "json_files.write_json",
    "csv": "csv_file.write_csv",
    "xlsx": "workbook.write_workbook",
    "po": "catalogue.write_catalogue",
}


class Export(Struct, frozen=True):
    """Within one read of the ledger, each call streams the same snapshot from the start."""

    ledger: Ledger
    state: str | None

    def lines(self) -> Iterator[bytes]:
        return latest(self.ledger, self.state)

    def rows(self) -> Iterator[Exported]:
        return snapshot(self.ledger, self.state)


Writer = Callable[[Export, BinaryIO], None]


def writer_for(format: str) -> Writer:
    if format not in WRITERS:
        raise ReinsError(f"cannot export as `{format}`{nearest(format, WRITERS)}")
    writer: Writer = load(__name__, WRITERS[format])
    return writer
