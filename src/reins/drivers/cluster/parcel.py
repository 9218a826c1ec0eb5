"""A quest's revision, packed so that another process can define the same quest."""

import io
import os
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
from msgspec import Struct

from reins.drivers.hearing import WrongGate
from reins.errors import QuestError, explain
from reins.ledger.results import RESULTS_FILE
from reins.ledger.revisions import Fingerprint
from reins.quest.definition import Definition
from reins.quest.draft import PYTHON_SETTINGS, Draft, draft_in
from reins.quest.files import MAX_FILE_BYTES, QuestFiles
from reins.quest.folder import CODE

_NAME = re.compile(r"[\w.+@-][\w.+@/-]*")
_QUOTED = re.compile(r"""(?<=["'])[^"'\n]{1,255}(?=["'])""")
_LONGEST_SCRIPT_BYTES = 1_000_000


class Refused(WrongGate):
    """A worker that cannot be shown to have the recorded rules."""

    def __init__(self, problem: str, way_out: str) -> None:
        super().__init__(problem)
        self.way_out = way_out


class Parcel(Struct, frozen=True):
    version: str
    folder: str
    digests: dict[str, str]
    declared: bytes  # pickled: the settings that no file holds, and the model
    files: dict[str, tuple[bytes, int]] = {}  # by absolute path: the content and the mode
    import_roots: list[str] = []


def version() -> str:
    return metadata.version("reins-quest")


def pack_for_here(quest: Definition) -> Parcel:
    """Pack for a process that shares our disk, and only judges."""
    settings = _declared(quest, without=("items", "model"))
    declared = _pickled((settings, None), set())
    return Parcel(version(), str(quest.folder), quest.fingerprint.digests(), declared)


def pack(quest: Definition, model: Any) -> Parcel:
    """Pack for another machine. `model` is the one given in place of the quest's, if any."""
    paths = {Path(os.path.normpath(path)) for path in _needed(quest, model)}
    files = {str(path): (path.read_bytes(), path.stat().st_mode) for path in paths}
    homes = {str(home) for path in paths if path.suffix == ".py" for home in path.parents}
    roots = [root for root in map(os.path.realpath, sys.path) if root in homes]
    moved = {*files, *roots, str(quest.folder)}
    declared = _pickled((_declared(quest, without=("items",)), model), moved)
    return Parcel(version(), str(quest.folder), quest.fingerprint.digests(), declared, files, roots)


def unpack(parcel: Parcel, root: str = "") -> tuple[Definition, Any]:
    """Define the quest, with its files laid out under `root`, and return it with the model."""
    if parcel.version != version():
        raise Refused(
            f"it has reins {version()}, and the loop has {parcel.version}",
            "install the same version on every node",
        )
    folder = Path(root + parcel.folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, (content, mode) in parcel.files.items():
        path = Path(root + name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode & 0o700)
    if root:
        os.chdir(folder)
        sys.path[:0] = [root + entry for entry in parcel.import_roots]
    try:
        settings, model = _Unpickler(parcel.declared, root).load()
        draft = draft_in(folder) if settings is None else Draft(folder)
        draft.settings.update(settings or {})
        quest = draft.define()
    except Exception as error:
        raise Refused(
            f"it cannot load the quest: {explain(error).replace(root, '')}",
            "install what the quest imports there, and list what it reads under `files`",
        ) from None
    if differing := _differences(parcel.digests, quest.fingerprint, root):
        raise Refused(
            f"its rules are not the recorded ones ({', '.join(differing)})",
            "have the quest declare the same wherever it is loaded",
        )
    return quest, model


def _differences(expected: Mapping[str, str], found: Fingerprint, root: str) -> list[str]:
    parts = dict(found.parts)
    if PYTHON_SETTINGS in parts:
        parts[PYTHON_SETTINGS] = parts[PYTHON_SETTINGS].replace(root.encode(), b"")
    digests = Fingerprint(found.name, parts).digests()

    def came_pickled(part: str) -> bool:
        """Such code is the loop's own, and has no source here to compare."""
        return part.endswith("()") or (part.endswith(".py") and part not in digests)

    names = (part for part in {*expected, *digests} if not came_pickled(part))
    return sorted(part for part in names if expected.get(part) != digests.get(part))


def _declared(quest: Definition, without: tuple[str, ...]) -> dict[str, Any] | None:
    """A `quest.py` is run again instead, so it may hold things that cannot be pickled."""
    if (quest.folder / CODE).is_file():
        return None
    return {key: value for key, value in quest.declared.items() if key not in without}


def _needed(quest: Definition, model: Any) -> set[Path]:
    """The revision's files, the generator's, and those in the quest's folder that they name.

    A rule that missed a list of banned words would give wrong verdicts, rather than errors.
    """
    files = QuestFiles(quest.folder)
    models = [model or quest.model, *(rung.model for rung in quest.ladder)]
    for each in models:
        if isinstance(each, str) and each.startswith("python:"):
            files.note_python(quest.folder / each.removeprefix("python:").rpartition(":")[0])
        elif callable(each):
            files.note_code(each)
    items = quest.source.files(quest.source.settings.source, quest.folder) or []
    seen = {*quest.files.paths, *items, quest.folder / RESULTS_FILE}
    texts = [*quest.fingerprint.parts.values(), *files.parts.values()]
    texts += [each.encode(errors="replace") for each in models if isinstance(each, str)]
    while texts:
        for path in _named_in(texts.pop(), quest.folder):
            if path not in seen:
                seen.add(path)
                known = set(files.parts)
                files.note_python(path) if path.suffix == ".py" else files.note(path)
                texts += [files.parts[name] for name in files.parts.keys() - known]
    return {path for path in (*quest.files.paths, *files.paths) if path.is_file()}


def _named_in(content: bytes, folder: Path) -> Iterator[Path]:
    if len(content) > _LONGEST_SCRIPT_BYTES:
        return
    text = content.decode(errors="replace").replace("{quest}/", " ")
    for name in {*_NAME.findall(text), *_QUOTED.findall(text)}:
        path = Path(os.path.normpath(folder / name))
        # Unlike `is_file`, this takes a word that is too long for no file.
        if os.path.isfile(path) and path.is_relative_to(folder):  # noqa: PTH113
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if not is_hidden and path.stat().st_size <= MAX_FILE_BYTES:  # `.env` stays at home
                yield path


def _pickled(value: Any, moved: set[str]) -> bytes:
    """Paths in `moved`, such as a script's `__file__`, come out as those of the copies."""

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, each: object) -> tuple[bytes, bool] | None:
            if isinstance(each, str | Path) and str(each) in moved:
                return os.fsencode(each), isinstance(each, Path)
            return None

    try:
        Pickler(written := io.BytesIO()).dump(value)
    except Exception as error:
        raise QuestError(
            f"the quest cannot be sent to another process: {explain(error)}; make that object"
            f" inside the function that uses it, or declare the quest in {CODE}"
        ) from None
    return written.getvalue()


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, root: str) -> None:
        super().__init__(io.BytesIO(pickled))
        self._root = root

    def persistent_load(self, moved: tuple[bytes, bool]) -> str | Path:
        name = self._root + os.fsdecode(moved[0])
        return Path(name) if moved[1] else name
