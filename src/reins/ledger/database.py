"""Opening the ledger, migrating it, and writing to it in transactions that are synced to disk."""

import hashlib
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from reins.errors import ReinsError, StorageError

STATE_FOLDER = ".reins"
MIGRATIONS = ("001.sql",)  # the ledger's version is the number of these that it has had
APPLICATION_ID = 0x5245494E
WAIT_SECONDS = 1
PATIENCE_SECONDS = 600  # a scan of millions of items holds the write lock throughout
_MOST_REMEMBERED_TEXTS = 256


class NoLedger(ReinsError):
    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} has no items yet; run `reins scan` to add them (in Python, `quest.scan()`)"
        )


@contextmanager
def storage_errors(folder: Path) -> Iterator[None]:
    """Turn what SQLite and the file system raise into errors that name the way out."""
    way_out = "Everything recorded is safe; free some space or mend the fault, then run it again"
    try:
        yield
    except sqlite3.DatabaseError as error:
        path, code = Ledger.path_in(folder), getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            problem = f"{path} is damaged ({error}); restore a copy, or move it away to start anew"
            raise ReinsError(problem) from error
        raise StorageError(f"cannot use {path}: {error}. {way_out}") from error
    except msgspec.DecodeError as error:
        problem = f"{Ledger.path_in(folder)} holds a damaged record ({error}); run `reins audit`"
        raise ReinsError(problem) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        place = error.filename or folder
        raise StorageError(f"cannot use {place}: {error.strerror or error}. {way_out}") from error


class Ledger:
    """A connection to one quest's ledger, for one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state_folder = folder / STATE_FOLDER
        path = self.path_in(folder)
        if not path.exists():
            self.state_folder.mkdir(parents=True, exist_ok=True)
            (self.state_folder / ".gitignore").write_text("*\n")
        # SQLite's own waiting is deaf to Ctrl-C, so it is kept short and repeated.
        self._db = sqlite3.connect(
            path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self.execute = self._db.execute
        self.execute_many = self._db.executemany
        self._text_ids: dict[str, int] = {}
        try:
            outdated = self._version() < len(MIGRATIONS)
            self.execute("PRAGMA synchronous = FULL")
            self.execute("PRAGMA fullfsync = ON")
            if outdated:
                self._migrate()
        except BaseException:
            self.close()
            raise

    @staticmethod
    def path_in(folder: Path) -> Path:
        return folder / STATE_FOLDER / "ledger.db"

    def close(self) -> None:
        self._db.close()

    def value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def begin(self) -> None:
        self._patiently("BEGIN IMMEDIATE")

    def begin_if_free(self) -> bool:
        self.execute("PRAGMA busy_timeout = 0")
        try:
            self.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return False
        finally:
            self.execute(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
        return True

    def commit(self) -> None:
        self._db.commit()

    def roll_back(self) -> None:
        self._text_ids.clear()
        self._db.rollback()

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.begin()
        try:
            yield
            self.commit()
        except BaseException:
            self.roll_back()
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Let several queries see the same moment."""
        self.execute("BEGIN")
        try:
            yield
        finally:
            self._db.rollback()

    def text_id(self, text: str) -> int:
        """Store a text that many rows share, once."""
        if text not in self._text_ids:
            if len(self._text_ids) >= _MOST_REMEMBERED_TEXTS:  # each item may have its own schema
                self._text_ids.clear()
            digest = hashlib.sha256(text.encode()).digest()
            self.execute("INSERT OR IGNORE INTO texts (digest, text) VALUES (?, ?)", (digest, text))
            self._text_ids[text] = self.value("SELECT id FROM texts WHERE digest = ?", digest)
        return self._text_ids[text]

    def note(self, name: str) -> str | None:
        value: str | None = self.value("SELECT value FROM notes WHERE name = ?", name)
        return value

    def set_note(self, name: str, value: str) -> None:
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))

    def _patiently(self, statement: str) -> sqlite3.Cursor:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.execute(statement)
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.002)

    def _version(self) -> int:
        version, application, tables = self._patiently(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        path = self.path_in(self.folder)
        if tables and application != APPLICATION_ID:
            raise ReinsError(f"{path} is not a reins ledger; move it away")
        if version > len(MIGRATIONS):
            raise ReinsError(f"{path} was written by a newer reins; upgrade reins to open it")
        return int(version)

    def _migrate(self) -> None:
        self._patiently("PRAGMA journal_mode = WAL")
        with self.writing():
            for name in MIGRATIONS[self._version() :]:
                # executescript would commit halfway, so the statements go one by one.
                statement = ""
                script = Path(__file__).with_name("migrations") / name
                for line in script.read_text().splitlines(keepends=True):
                    statement += line
                    if sqlite3.complete_statement(statement):
                        self.execute(statement)
                        statement = ""
            self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            self.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
