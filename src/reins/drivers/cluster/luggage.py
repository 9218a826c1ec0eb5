"""Which files go to another machine with a quest."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from reins.errors import QuestError
from reins.ledger.results import RESULTS_FILE
from reins.quest.definition import Definition
from reins.quest.files import QuestFiles
from reins.redact import real_keys
from reins.sources.files import NothingFound, expand
from reins.sources.items import READERS

MAX_BYTES = 100_000_000
MAX_FILES = 20_000
MOST_WITHHELD = 200  # a worker looks at each of them after each judging
_INSTALLED = {"__pycache__", "node_modules", "venv"}
# Hidden files are where keys are kept, but a tool that missed one of these would judge otherwise.
_TOOL_SETTINGS = re.compile(
    r"\.(.*lint.*|.*ignore|.*-version|flake8|ruff\.toml|mypy\.ini|coveragerc|editorconfig"
    r"|prettierrc.*|clang-\w+|shellcheckrc|sqlfluff|rubocop\.yml|golangci\..*|vale\.ini)"
)
# Loaded in passing by many a script, for keys that each node has in its own environment.
_DOTENV = re.compile(r"\.env(\..*)?|.*\.env")
_KEY_FILE = re.compile(
    r"(\b|_)(secrets?|credentials?|api[-_]?keys?)(\b|_)|(^|/)(token|keys?)(\.\w+)?$"
    r"|\.(key|p12|pfx)$",
    re.I,
)
_KEY = re.compile(
    rb"PRIVATE KEY-----|\b(sk-|xai-|gsk_|hf_|gh[pos]_|github_pat_|AIza|AKIA)"
    rb"(?=[\w-]{0,99}\d)[\w-]{16}"
)


class Luggage:
    """The revision, the generators' code, and as much of the quest's folder as is safe to send.

    `model` is the one given in place of the quest's, if any.
    """

    def __init__(self, quest: Definition, model: Any) -> None:
        self.files: dict[str, tuple[bytes, int]] = {}  # by absolute path: the content and the mode
        self.withheld: list[str] = []  # from the quest's folder, though nobody asked for that
        self._quest, self._folder, self._size = quest, quest.folder, 0
        self._real_folder = quest.folder.resolve()
        self._keys = [os.fsencode(key) for key in real_keys()]
        self._records = {quest.folder / RESULTS_FILE, *_tables_of_items(quest)}
        try:
            for path in (*quest.files.paths, *_code_of_models(quest, model)):
                if path.is_file():
                    self.files[os.path.normpath(path)] = path.read_bytes(), path.stat().st_mode
            self._sent = expand(quest.cluster.send, quest.folder, ())
            for path in self._sent:
                self._add(path, self._read(path))
            for path in dict.fromkeys([quest.folder / RESULTS_FILE, *self._walk(quest.folder)]):
                self._offer(path)
        except NothingFound as error:
            said = str(error).partition("; check the path")[0]
            raise QuestError(f"{quest.file}: [cluster]: `send`: {said}") from None
        except OSError as error:
            raise QuestError(
                f"cannot read {error.filename}: {error.strerror};"
                " name it in `leave` under [cluster]"
            ) from None

    def _walk(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
        """List a folder's own files first, since a rule is likeliest to read those."""
        entries, above = sorted(folder.iterdir()), (*above, folder.resolve())
        yield from (path for path in entries if path.is_file())
        for path in entries:
            if path.is_dir() and path.resolve() not in above and self._enters(path):
                yield from self._walk(path, above)

    def _enters(self, folder: Path) -> bool:
        real, workspace = folder.resolve(), self._quest.workspace
        is_installed = folder.name in _INSTALLED or os.path.lexists(folder / "pyvenv.cfg")
        is_repository = workspace and real == workspace.origin.folder
        if folder.name[0] == "." or is_installed or is_repository or self._is_left(folder):
            return False
        if real.is_relative_to(self._real_folder):
            return True
        if any(path.is_relative_to(folder) for path in self._sent):
            return False
        raise QuestError(
            f"the quest's folder goes to the workers, and {self._name(folder)} is a link out of it;"
            " name that under [cluster], in `send` if they need it and otherwise in `leave`"
        )

    def _offer(self, path: Path) -> None:
        if str(path) in self.files or self._is_left(path) or _DOTENV.fullmatch(path.name):
            return
        if not self._stays(path) and not self._holds_a_key(content := self._read(path)):
            self._add(path, content)
        elif len(self.withheld) < MOST_WITHHELD:
            self.withheld.append(self._name(path))

    def _stays(self, path: Path) -> bool:
        """A link goes only if the file that it leads to would."""
        if path in self._records or not (real := path.resolve()).is_relative_to(self._real_folder):
            return True
        return any(
            _KEY_FILE.search(name.as_posix())
            or _DOTENV.fullmatch(name.name)
            or self._folder / name in self._records
            or self._is_left(self._folder / name)
            or any(part[0] == "." and not _TOOL_SETTINGS.fullmatch(part) for part in name.parts)
            for name in {path.relative_to(self._folder), real.relative_to(self._real_folder)}
        )

    def _is_left(self, path: Path) -> bool:
        globs = self._quest.cluster.leave
        return any(fnmatchcase(self._name(path), glob.rstrip("/")) for glob in globs)

    def _holds_a_key(self, content: bytes) -> bool:
        return any(key in content for key in self._keys) or bool(_KEY.search(content))

    def _read(self, path: Path) -> bytes:
        if self._size + path.stat().st_size > MAX_BYTES or len(self.files) >= MAX_FILES:
            name = self._name(path)
            raise QuestError(
                f"the quest's folder goes to the workers, and at {name} it passes {MAX_BYTES:,}"
                f" bytes or {MAX_FILES:,} files; name what they do not need under [cluster],"
                f' as in leave = ["{name.partition("/")[0]}"]'
            )
        return path.read_bytes()

    def _add(self, path: Path, content: bytes) -> None:
        self._size += len(content)
        self.files[str(path)] = content, path.stat().st_mode

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self._folder)


def _code_of_models(quest: Definition, model: Any) -> list[Path]:
    code = QuestFiles(quest.folder)
    for each in (model or quest.model, *(rung.model for rung in quest.ladder)):
        if isinstance(each, str) and each.startswith("python:"):
            code.note_python(quest.folder / each.removeprefix("python:").rpartition(":")[0])
        elif callable(each):
            code.note_code(each)
    return [*code.paths]


def _tables_of_items(quest: Definition) -> list[Path]:
    source = quest.source
    if source.settings.format != "text":  # a document is an item that a rule may open itself
        with suppress(NothingFound):  # once it is scanned, a source may be deleted
            files = source.files(source.settings.source, quest.folder) or []
            is_table = source.settings.format is not None
            return [path for path in files if is_table or path.suffix[1:].lower() in READERS]
    return []
