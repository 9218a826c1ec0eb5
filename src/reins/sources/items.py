"""A quest's source of items: which reader each file gets, and what each item's key is."""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from reins.errors import ReinsError, SourceError, explain, nearest
from reins.lazy import load
from reins.sources.files import expand
from reins.sources.records import (
    MAX_DEPTH,
    MAX_ITEM_CHARACTERS,
    Reader,
    Reading,
    Record,
    record_of,
    too_deep,
    too_large,
)
from reins.text import encodable

if TYPE_CHECKING:
    from reins.sources.listing import Listing, Start

MAX_KEY_CHARACTERS = 10_000
STDIN = "-"
# By format, which is a file's extension unless the quest says otherwise. Imported on first use.
READERS = {
    "jsonl": "jsonl.read_jsonl",
    "ndjson": "jsonl.read_jsonl",
    "json": "json_file.read_json",
    "csv": "delimited.read_csv",
    "tsv": "delimited.read_tsv",
    "xlsx": "workbook.read_workbook",
    "xlsm": "workbook.read_workbook",
    "xls": "workbook.read_workbook",
    "ods": "workbook.read_workbook",
    "parquet": "parquet.read_parquet",
    "po": "catalogue.read_catalogue",
    "pot": "catalogue.read_catalogue",
    "text": "documents.read_document",
}


class ItemSettings(Struct, frozen=True, kw_only=True):
    """The `[items]` table."""

    source: Any = field(default=None, name="from")
    command: str | list[str] | None = None
    pattern: str | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 600
    files: str | list[str] | None = None
    key: str | None = None
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    within: str | None = None
    quotes: bool = True


class Source:
    def __init__(
        self,
        settings: ItemSettings,
        folder: Path,
        wanted: Sequence[str],
        ignored: Collection[Path],
        start: Start | None = None,
    ) -> None:
        self._listing: Listing | None = None
        if (settings.command, settings.files, settings.pattern) != (None, None, None):
            from reins.sources import listing

            self._listing = listing.Listing(settings, folder, start)
            settings = replace(settings, source=self._listing)
        self.settings = settings
        self._folder = folder
        self._wanted = wanted
        self._ignored = ignored

    def files(self, source: Any, base: Path) -> list[Path] | None:
        """List the files that a source names, or None if it is not made of paths."""
        patterns = _as_patterns(source)
        return None if patterns is None else expand(patterns, base, self._ignored)

    def signature(self) -> str | None:
        """Return a text that changes when the quest's own files of items do, if it has any."""
        if self._listing:
            return "listed"  # once; the work itself would change what a second listing finds
        files = self.files(self.settings.source, self._folder)
        if files is None:
            return None
        digest = hashlib.sha256(repr(self.settings).encode())
        for path in files:
            facts = path.stat()
            digest.update(ascii((self._name(path), facts.st_size, facts.st_mtime_ns)).encode())
        return digest.hexdigest()

    def records(self, given: Sequence[Any] = ()) -> Iterator[Record]:
        """Read the quest's own source or, if any are given, those: paths, `-` or iterables.

        A source that is a function gets them as its arguments instead.
        """
        source = self.settings.source
        if callable(source):
            yield from self._from_python(lambda: source(*given))
        elif given:
            paths = [each for each in given if isinstance(each, str | Path) and each != STDIN]
            yield from self._from_any(paths, Path.cwd())
            for each in given:
                if isinstance(each, str) and each == STDIN:
                    yield from self._from_stdin()
                elif not isinstance(each, str | Path):
                    yield from self._from_any(each, Path.cwd())
        elif self._listing:
            yield from map(_within_limit, self._listing.records())
        elif source is None:
            raise SourceError("the quest names no items; set `from` under [items], or name a file")
        else:
            yield from self._from_any(source, self._folder)

    def key_of(self, record: Record) -> str:
        name = self.settings.key or "id"
        value = record.fields.get(name)
        if type(value) is int:
            return str(value)
        if type(value) is float:
            return str(json.loads(record.json, parse_float=str)[name])
        if (
            type(value) is str
            and value.strip()
            and len(value) <= MAX_KEY_CHARACTERS
            and "\0" not in value
        ):
            return value
        if name not in record.fields:
            if self.settings.key is None:
                return record.key
            problem = f"no field `{name}` to be its key{nearest(name, record.fields)}"
        elif value is None or (type(value) is str and not value.strip()):
            problem = f"the key `{name}` is empty; fill it in or, if this is no item, delete it"
        else:
            shown = json.dumps(value)[:60]
            problem = f"the key `{name}` is {shown}; give it a number or a short text"
        raise SourceError(f"{record.origin}: {problem}")

    def _from_any(self, source: Any, base: Path) -> Iterator[Record]:
        files = self.files(source, base)
        if files is None:
            yield from self._from_python(lambda: source)
        for path in files or ():
            with _opened(path) as file:
                yield from self._from_file(file, self._name(path), path.suffix[1:].lower())

    def _from_stdin(self) -> Iterator[Record]:
        with _spooled(sys.stdin.buffer) as file:
            yield from self._from_file(file, "stdin", "jsonl")

    def _from_file(self, file: BinaryIO, name: str, extension: str) -> Iterator[Record]:
        settings = self.settings
        kind = settings.format or (extension if extension in READERS else "text")
        if kind not in READERS:
            raise SourceError(f"items.format: unknown format `{kind}`{nearest(kind, READERS)}")
        reader: Reader = load("reins.sources", READERS[kind])
        wanted = self._known_fields()
        reading = Reading(
            file, name, settings.encoding, wanted, settings.sheet, settings.within, settings.quotes
        )
        try:
            yield from map(_within_limit, reader(reading))
        except (OSError, UnicodeError, LookupError) as error:
            raise SourceError(f"cannot read {name}: {error}") from error

    def _from_python(self, produce: Callable[[], Iterable[Any]]) -> Iterator[Record]:
        try:
            values: Any = produce()
            if hasattr(values, "columns") and hasattr(values, "to_dict"):
                # Iterating over a data frame would give the names of its columns.
                values = _rows_of(values, self._known_fields())
            if isinstance(values, str | bytes | dict):
                raise SourceError(f"expected a list of items, found one {type(values).__name__}")
            for number, value in enumerate(values, 1):
                yield _within_limit(record_of(value, f"item {number}", str(number)))
        except ReinsError:
            raise
        except Exception as error:
            raise SourceError(f"the items could not be listed: {explain(error)}") from error

    def _known_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.settings.key or "id", *self._wanted]))

    def _name(self, path: Path) -> str:
        """Name a file the same way from any working directory, since the name may be a key."""
        return encodable(os.path.relpath(path, self._folder))


def _rows_of(frame: Any, wanted: Sequence[str]) -> Any:
    """List a data frame's rows, with those levels of a pandas index that the quest names."""
    if hasattr(frame, "to_dicts"):
        return frame.to_dicts()
    levels = frame.index.names if hasattr(frame, "reset_index") else ()
    named = [name for name in levels if name in wanted and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).to_dict("records")


def _as_patterns(source: Any) -> Sequence[str] | None:
    if isinstance(source, str | Path):
        return [str(source)]
    if isinstance(source, list | tuple) and all(isinstance(each, str | Path) for each in source):
        return [str(each) for each in source]
    return None


def _within_limit(record: Record) -> Record:
    if len(record.json) > MAX_ITEM_CHARACTERS:
        raise too_large(record.origin)
    if len(record.json) > 2 * MAX_DEPTH and _is_too_deep(record.fields):
        raise too_deep(record.origin)
    return record


def _is_too_deep(fields: dict[str, Any]) -> bool:
    level: list[Any] = [fields]
    for _ in range(MAX_DEPTH):
        members = (each.values() if type(each) is dict else each for each in level)
        if not (level := [m for m in chain.from_iterable(members) if type(m) in (dict, list)]):
            return False
    return True


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error
    with file:
        if file.seekable():
            yield file
        else:
            with _spooled(file) as copy:
                yield copy


@contextmanager
def _spooled(stream: BinaryIO) -> Iterator[BinaryIO]:
    """Copy a pipe to disk, since readers look at the start of a file before they read it."""
    import shutil
    import tempfile

    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(stream, file)
        file.seek(0)
        yield file
