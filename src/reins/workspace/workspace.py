"""The `[workspace]` table, and getting a checkout ready for work."""

import os
import re
import shutil
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from msgspec import Meta, Struct

from reins import processes
from reins.errors import QuestError, ReinsError
from reins.gate.change import Checkout
from reins.redact import redact
from reins.workspace.origin import Origin
from reins.workspace.store import Store
from reins.workspace.trees import Tree

KEPT_SECONDS = 7 * 86_400
Words = str | list[str]


class WorkspaceSettings(Struct, frozen=True, kw_only=True):
    repo: Any  # a path
    editable: Annotated[list[str], Meta(min_length=1)] | str
    base: str = "HEAD"
    branch: str | None = None
    setup: Words | None = None
    setup_timeout: Annotated[float, Meta(gt=0, le=86_400)] = 600
    share: list[str] = []
    wrapper: Words = []


class SetupFailed(ReinsError):
    def __init__(self, said: str) -> None:
        super().__init__(f"workspace.setup failed: {said}")
        self.said = said


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("REINS_CACHE") or caches / "reins")


def words_of(command: Words | None) -> list[str]:
    return processes.split(command) if isinstance(command, str) else command or []


class Workspace:
    def __init__(
        self,
        settings: WorkspaceSettings,
        quest_folder: Path,
        quest_name: str,
        globs: Sequence[Callable[[dict[str, Any]], str]],
    ) -> None:
        self.settings = settings
        self.setup = words_of(settings.setup)
        self._wrapper = words_of(settings.wrapper)
        self._globs = globs
        self._quest_folder = quest_folder
        repo = (quest_folder / Path(str(settings.repo)).expanduser()).resolve()
        self.origin = Origin(
            repo, settings.branch or f"reins/{re.sub(r'[ ~^:?*]+', '-', quest_name)}"
        )
        for name in settings.share:
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                raise QuestError(
                    f"workspace.share: `{name}` must be a folder inside the repository"
                )

    def editable(self, item: dict[str, Any]) -> list[str]:
        """Return an item's globs. Its own text is a name in them, never a pattern."""
        lines = (line.strip() for glob in self._globs for line in glob(_escaped(item)).splitlines())
        tidied = (os.path.normpath(line) for line in lines if line)
        return [glob for glob in tidied if glob != "." and not glob.startswith(("/", "../"))]

    def store(self, identity: str, owner: Path) -> Store:
        """Open the private repository of a ledger, and clear away those whose ledger is gone.

        It lies outside the user's repository, or tools would find that one's settings above them.
        """
        cache = cache_folder() / "workspaces"
        # A copy of a quest has the same identity, and must not have the same trees.
        home = cache / f"{identity}-{zlib.crc32(os.fsencode(owner)):08x}"
        for other in (path.parent for path in cache.glob("*/store.git") if path.parent != home):
            with suppress(OSError):
                if _is_stale(other, owner):
                    shutil.rmtree(other)
        store = Store(self.origin, home.resolve())
        (store.home / "owner").write_text(str(owner))
        return store

    def prepare(self, tree: Tree, files: str, head: str) -> Checkout:
        """Reset a tree to `files`, link the shared folders in, and run the setup command."""
        tree.reset(files, head)
        for name in self.settings.share:
            source, link = self.origin.folder / name, tree.folder / name
            if not source.is_dir():
                raise QuestError(f"workspace.share: there is no folder {source}; make it first")
            if link.parent.resolve().is_relative_to(tree.folder) and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)
        places = {
            "{tree}": tree.folder,
            "{repo}": self.origin.folder,
            "{quest}": self._quest_folder,
        }

        def expanded(words: list[str]) -> tuple[str, ...]:
            return tuple(
                re.sub(r"\{\w+\}", lambda it: str(places.get(it[0], it[0])), w) for w in words
            )

        checkout = Checkout(str(tree.folder), expanded(self._wrapper))
        if self.setup:
            self._set_up(checkout, expanded(self.setup))
        return checkout

    def _set_up(self, checkout: Checkout, words: Sequence[str]) -> None:
        program = processes.Program(
            [*checkout.wrapper, *words], Path(checkout.folder), processes.environment_without_keys()
        )
        ending = processes.run(program, self.settings.setup_timeout)
        if ending.code != 0:
            output = processes.readable(ending.stderr or ending.stdout).replace(
                f"{checkout.folder}/", ""
            )
            raise SetupFailed(f"{ending}: {' '.join(redact(output).splitlines()[-5:])[-1000:]}")


def _is_stale(home: Path, opening: Path) -> bool:
    if (owner := Path((home / "owner").read_text())) == opening:
        return True  # another ledger stands in its place
    # The quest may only have moved, with edits in a lent tree that were never handed in.
    loans = (path.stat() for path in home.glob("*/*/loan") if path.read_bytes() != b"null")
    return not owner.exists() and all(time.time() - loan.st_mtime > KEPT_SECONDS for loan in loans)


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return re.sub(r"[*?\[\\]", r"\\\g<0>", value).replace("\n", "?")
    if isinstance(value, dict):
        return {name: _escaped(member) for name, member in value.items()}
    return [_escaped(member) for member in value] if isinstance(value, list) else value
