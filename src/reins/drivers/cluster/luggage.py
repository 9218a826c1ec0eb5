"""Which files go to another machine with a quest."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from reins.errors import QuestError
from reins.ledger.results import RESULTS_FILE
from reins.quest.definition import Definition
from reins.quest.files import QuestFiles
from reins.sources.files import NothingFound
from reins.sources.items import READERS

MAX_BYTES = 100_000_000
MAX_FILES = 20_000
_INSTALLED = {"__pycache__", "node_modules", "venv"}


def luggage(quest: Definition, model: Any) -> dict[str, tuple[bytes, int]]:
    """Return each file's content and mode, by its absolute path.

    Besides the revision and the generators' code it is the quest's folder, since a rule that
    missed its list of banned words would give wrong verdicts, and not errors.
    """
    code = QuestFiles(quest.folder)
    for each in (model or quest.model, *(rung.model for rung in quest.ladder)):
        if isinstance(each, str) and each.startswith("python:"):
            code.note_python(quest.folder / each.removeprefix("python:").rpartition(":")[0])
        elif callable(each):
            code.note_code(each)
    paths = {*quest.files.paths, *code.paths, *_within_limits(quest)}
    try:
        return {
            os.path.normpath(path): (path.read_bytes(), path.stat().st_mode)
            for path in paths
            if path.is_file()
        }
    except OSError as error:
        raise QuestError(
            f"cannot read {error.filename}: {error.strerror}; name it in `leave` under [cluster]"
        ) from None


def _within_limits(quest: Definition) -> Iterator[Path]:
    size = 0
    for count, path in enumerate(_in_folder(quest), 1):
        size += path.stat().st_size
        if size > MAX_BYTES or count > MAX_FILES:
            name = path.relative_to(quest.folder)
            raise QuestError(
                f"the quest's folder goes to the workers, and at {name} it passes {MAX_BYTES:,}"
                f" bytes or {MAX_FILES:,} files; name what they do not need under [cluster],"
                f' as in leave = ["{name.parts[0]}"]'
            )
        yield path


def _in_folder(quest: Definition) -> Iterator[Path]:
    source = quest.source
    unwanted = {quest.folder / RESULTS_FILE, quest.workspace and quest.workspace.origin.folder}
    if source.settings.format != "text":  # a document is an item that a rule may open itself
        with suppress(NothingFound):  # once it is scanned, a source may be deleted
            sources = source.files(source.settings.source, quest.folder) or []
            unwanted.update(path for path in sources if path.suffix[1:].lower() in READERS)

    def goes(path: Path) -> bool:
        name = path.relative_to(quest.folder).as_posix()
        is_left = any(fnmatchcase(name, glob.rstrip("/")) for glob in quest.cluster.leave)
        # Hidden files are where keys are kept.
        return not (path.name[0] == "." or path.name in _INSTALLED or path in unwanted or is_left)

    for folder, folders, names in os.walk(quest.folder, followlinks=True):
        folders[:] = [name for name in folders if goes(Path(folder, name))]
        paths = (Path(folder, name) for name in names)
        yield from (path for path in paths if goes(path) and path.is_file())
