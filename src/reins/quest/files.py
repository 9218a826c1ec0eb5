"""The files that make up a quest. Each is noted as it is read, and together they are a revision."""

import hashlib
import os
import sys
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from reins.errors import QuestError, ReinsError, explain, nearest
from reins.quest import imports
from reins.quest.substance import substance_of
from reins.text import decode_unicode
from reins.user_code import is_user_code

LOADING = "__reins_loading__"  # true in a module's globals while reins runs its top level
_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp"}  # written by merely using a package
MAX_FILE_BYTES = 200_000_000


class QuestFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.parts: dict[str, bytes] = {}
        self.paths: dict[Path, object] = {}  # each with its stamp when it was read
        self._folders: dict[str, Path] = {}
        self._modules: dict[Path, types.ModuleType] = {}

    def name_of(self, path: Path) -> str:
        inside = path.is_relative_to(self.folder)
        return (
            path.relative_to(self.folder).as_posix()
            if inside
            else f"…/{path.parent.name}/{path.name}"
        )

    def note(self, name: str | Path) -> bytes:
        path = self.folder / name
        self.paths[path] = stamp_of(path)
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise QuestError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes; is it items?")
            content = path.read_bytes()
        except OSError as error:
            raise QuestError(f"cannot read {path}: {error.strerror}") from None
        self.parts[self.name_of(path)] = _plain(content)
        return content

    def exists(self, name: str) -> bool:
        """Look for a file that a quest may have, and mind whether it comes or goes."""
        path = self.folder / name
        if path.is_file():
            return True
        self.paths[path] = None
        return False

    def note_folder(self, name: str, path: Path) -> None:
        """Note a folder that is too large to read, by the sizes and times of its files."""
        self._folders[name] = path
        self.parts[name] = _digest_of(path)

    def are_stale(self) -> bool:
        """Say whether a file other than code has changed; loaded code stays as it was loaded."""
        if self._folders or any(part.endswith("()") for part in self.parts):
            return True  # these, like the data that a notebook's functions read, have no one stamp
        return any(p.suffix != ".py" and stamp_of(p) != stamp for p, stamp in self.paths.items())

    def edited(self) -> list[str]:
        """Name the files whose content is no longer what was read."""
        touched = (path for path, stamp in self.paths.items() if stamp_of(path) != stamp)
        folders = [
            name for name, path in self._folders.items() if _digest_of(path) != self.parts[name]
        ]
        return folders + [
            name
            for path in touched
            if self.parts.get(name := self.name_of(path))
            != (_plain(path.read_bytes()) if path.is_file() else None)
        ]

    def text(self, name: str) -> str:
        try:
            return decode_unicode(self.note(name)).replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise QuestError(f"{name}:{line}: not UTF-8 text; save the file as UTF-8") from None

    def module(self, name: str) -> types.ModuleType:
        """Run a Python file of the quest, from its source: a cached .pyc could be out of date."""
        path = self.folder / name
        if path not in self._modules:
            source = self.note(name)
            module = types.ModuleType(f"reins_quest_{abs(hash(path)):x}")
            module.__dict__.update({"__file__": str(path), LOADING: True})
            sys.modules[module.__name__] = module  # dataclasses and Pydantic look themselves up
            imports.prefer(path.parent)
            try:
                exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
            except ReinsError:
                raise
            except (Exception, SystemExit) as error:
                raise QuestError(f"{name} cannot be loaded: {explain(error)}") from error
            module.__dict__[LOADING] = False
            self._note_imports(path, path.parent)
            self._modules[path] = module
        return self._modules[path]

    def lookup(self, reference: str) -> Any:
        """Return what `file.py:name` refers to."""
        file, _, name = reference.rpartition(":")
        if not file.endswith(".py"):
            raise QuestError(f"expected FILE.py:NAME, found `{reference}`")
        names = vars(self.module(file))
        if name not in names:
            public = [each for each in names if not each.startswith("_")]
            raise QuestError(f"{file} has no `{name}`{nearest(name, public)}")
        try:
            return getattr(self.module(file), name)  # which carries out a `lazy import`
        except Exception as error:
            raise QuestError(f"{file} cannot be loaded: {explain(error)}") from error

    def note_code(self, code: Callable[..., Any]) -> None:
        """Note the file that a function or class comes from or, in a notebook, its substance."""
        if isinstance(code, partial):
            self._note_substance(code.func, [code.args, code.keywords])
            code = code.func
        code = getattr(code, "__wrapped__", code)
        module = sys.modules.get(getattr(code, "__module__", ""))
        file = getattr(code, "__globals__", vars(module) if module else {}).get("__file__")
        if not file or not Path(file).is_file():
            self._note_substance(code, code)
        elif is_user_code(file):
            self.note_python(Path(file).resolve())

    def _note_substance(self, code: object, substance: object) -> None:
        name = f"{getattr(code, '__qualname__', type(code).__name__)}()"
        self.parts[name] = self.parts.get(name, b"") + substance_of(substance)

    def note_python(self, path: Path) -> None:
        if path not in self.paths:
            self.note(path)
            self._note_imports(path, path.parent)

    def _note_imports(self, path: Path, root: Path) -> None:
        """Note the modules beside a file that it imports, since rules may live in those too."""
        for imported in imports.files_imported_by(path, root):
            if imported not in self.paths and imported.is_file():
                self.note(imported)
                imports.refuse_if_outdated(imported, self.paths[imported])
                self._note_imports(imported, root)


def _plain(content: bytes) -> bytes:
    # An editor or git may change these without changing the quest.
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


def _digest_of(path: Path) -> bytes:
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(set(folders) - _CACHES)
        for name in sorted(files):
            digest.update(ascii((folder, name, stamp_of(Path(folder, name)))).encode())
    return digest.digest()


def stamp_of(path: Path) -> object:
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
