"""A quest's revision, packed so that another process can define the same quest."""

import dataclasses
import hashlib
import io
import operator
import os
import pickle
import sys
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Mapping
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAliasType

import cloudpickle
from msgspec import Struct

from reins import lazy
from reins.drivers.cluster.luggage import Luggage
from reins.drivers.hearing import WrongGate
from reins.errors import QuestError, explain
from reins.ledger.revisions import Fingerprint
from reins.quest.definition import Definition
from reins.quest.draft import PYTHON_SETTINGS, Draft, draft_in
from reins.quest.folder import CODE

_MSGSPEC_CACHE = "__msgspec_cache__"
_JUDGING_PACKAGES = ("checks", "gate", "tangeul", "workspace")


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
    withheld: list[str] = []  # files of the folder that stay behind
    variables: dict[str, str] = {}  # those that commands name in `keep_env`


@cache
def version() -> str:
    """Clones of different commits have one number, so a digest of the code that judges follows."""
    digest, home = hashlib.sha256(), Path(str(resources.files("reins")))
    for path in sorted(path for name in _JUDGING_PACKAGES for path in (home / name).rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{metadata.version('reins-quest')} ({digest.hexdigest()[:8]})"


def pack_for_here(quest: Definition) -> Parcel:
    """Pack for a process that shares our disk, and only judges."""
    settings = _declared(quest, without=("items", "model"))
    declared = _pickled((settings, None), set())
    return Parcel(version(), str(quest.folder), quest.fingerprint.digests(), declared)


def pack(quest: Definition, model: Any) -> Parcel:
    """Pack for another machine. `model` is the one given in place of the quest's, if any."""
    files = (luggage := Luggage(quest, model)).files
    homes = {str(home) for name in files for home in Path(name).parents}
    roots = [root for root in map(os.path.realpath, sys.path) if root in homes]
    inside = (home for home in homes if Path(home).is_relative_to(quest.folder))
    moved = {*files, *roots, *inside, str(quest.folder)}
    declared = _pickled((_declared(quest, without=("items",)), model), moved)
    kept = (name for r in quest.gate.rules.values() for name in getattr(r.check, "keep_env", ()))
    variables = {name: os.environ[name] for name in kept if name in os.environ}
    folder, digests = str(quest.folder), quest.fingerprint.digests()
    return Parcel(version(), folder, digests, declared, files, roots, luggage.withheld, variables)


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
    for name, value in parcel.variables.items():
        os.environ.setdefault(name, value)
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
            "install what the quest imports there, and `send` what it reads, under [cluster]",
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


def _pickled(value: Any, moved: set[str]) -> bytes:
    try:
        _Pickler(written := io.BytesIO(), moved).dump(value)
    except Exception as error:
        raise QuestError(
            f"the quest cannot be sent to another process: {explain(error)}; move that to a"
            f" module which the rules import, or declare the quest in {CODE}"
        ) from None
    return written.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Paths in `moved`, such as a script's `__file__`, come out as those of the copies."""

    def __init__(self, file: io.BytesIO, moved: set[str]) -> None:
        super().__init__(file)
        self._moved = moved

    def persistent_id(self, each: object) -> tuple[bytes, bool] | tuple[()] | None:
        if isinstance(each, type):
            if issubclass(each, Struct) and each.__module__ == "__main__":
                raise TypeError(f"the Struct `{each.__name__}` would lose its fields")
            if _MSGSPEC_CACHE in vars(each):
                delattr(each, _MSGSPEC_CACHE)  # it cannot be pickled, and is made again at need
        if isinstance(each, str | Path) and str(each) in self._moved:
            return os.fsencode(each), isinstance(each, Path)
        return () if each is dataclasses.MISSING else None  # a copy would pass for a default

    def reducer_override(self, each: object) -> Any:
        """cloudpickle does not yet know the annotations and imports that Python puts off."""
        if isinstance(each, ForwardRef):  # it holds all of its module's globals
            return ForwardRef, (each.__forward_arg__,)
        if isinstance(each, TypeAliasType) and each.__module__ == "__main__":
            return TypeAliasType, (each.__name__, each.__value__)
        if isinstance(each, FunctionType) and each.__module__ == "__main__":
            try:
                get_annotations(each)
            except NameError:
                each.__annotations__ = get_annotations(each, format=Format.STRING)
        if (imported := lazy.resolved(each)) is not each:
            return operator.getitem, ([imported], 0)
        return super().reducer_override(each)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, root: str) -> None:
        super().__init__(io.BytesIO(pickled))
        self._root = root

    def persistent_load(self, moved: tuple[bytes, bool] | tuple[()]) -> object:
        if not moved:
            return dataclasses.MISSING
        name = self._root + os.fsdecode(moved[0])
        return Path(name) if moved[1] else name
