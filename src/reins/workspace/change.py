"""The difference between the branch's tip and a patched tree, as rules see it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import PurePosixPath

import msgspec

from reins import posix
from reins.gate.change import ChangedFile, Checkout
from reins.gate.facts import Fact
from reins.text import encodable
from reins.workspace.store import ABSENT, LINK, SUBMODULE, Store
from reins.workspace.trees import Pool
from reins.workspace.workspace import Workspace


class TreeChange(ExitStack):
    """Checkouts are made when a rule first asks for one, and are given back on exit."""

    def __init__(
        self, workspace: Workspace, store: Store, pool: Pool, base: str, tree: str
    ) -> None:
        super().__init__()
        self.base, self.tree = base, tree
        self.patch = store.patch(base, tree)
        self.is_recheck = False
        self._workspace, self._store, self._pool = workspace, store, pool
        self._entries = store.entries(base, tree)
        self._checkout: Checkout | None = None
        self.files: Sequence[ChangedFile] = [
            ChangedFile(each.path, each.old_mode == ABSENT, each.mode == ABSENT)
            for each in self._entries
        ]

    def before(self, path: str) -> bytes | None:
        return self._store.content(self.base, path)

    def after(self, path: str) -> bytes | None:
        return self._store.content(self.tree, path)

    def added_lines(self) -> Iterator[tuple[str, int, str]]:
        for file in self.files:
            for number, text in self._store.added_lines(self.base, self.tree, file.path):
                yield file.path, number, text

    @property
    def checkout(self) -> Checkout:
        if self._checkout is None:
            tree = self.enter_context(self._pool.free_tree())
            self._checkout = self._workspace.prepare(tree, self.tree, self.base)
        return self._checkout

    def measured[T](self, name: str, measure: Callable[[Checkout], T], before: bool = False) -> T:
        # A patch that lands becomes the next tip, so its measure serves as the next one's `before`.
        tree = self._store.tree_of(self.base) if before else self.tree
        depends_on = ascii((tree, name, self._workspace.settings))
        path = self._store.home / "measures" / hashlib.sha256(depends_on.encode()).hexdigest()
        result: T
        if before:
            with suppress(OSError, ValueError):
                result = msgspec.json.decode(path.read_bytes())
                return result
            with self._pool.free_tree() as bare:
                data = msgspec.json.encode(measure(self._workspace.prepare(bare, tree, self.base)))
        else:
            data = msgspec.json.encode(measure(self.checkout))
        path.parent.mkdir(exist_ok=True)
        with posix.replacing(path) as file:
            file.write(data)
        result = msgspec.json.decode(data)
        return result

    def trespasses(self, editable: Sequence[str]) -> Iterator[Fact]:
        """Report changes outside the globs, and any that would lead a reader out of the tree."""
        allowed = f"changes only to {', '.join(editable) or 'nothing'}"
        for entry in self._store.entries(self.base, self.tree, editable):
            how = (
                "added"
                if entry.old_mode == ABSENT
                else "deleted"
                if entry.mode == ABSENT
                else "changed"
            )
            yield Fact(encodable(entry.path), allowed, how)
        for path, _, mode in self._entries:
            if path != encodable(path):
                yield Fact(encodable(path), "a name in UTF-8", "other bytes")
            elif mode == SUBMODULE:
                yield Fact(path, "a file", "another repository")
            elif mode == LINK:
                target = (self.after(path) or b"").decode(errors="replace")
                if not _stays_inside(path, target):
                    yield Fact(path, "a link that stays inside the repository", target)


def _stays_inside(link: str, target: str) -> bool:
    """A `..` after a name is refused, since that name may be a link itself."""
    parts = PurePosixPath(target).parts
    ups = parts.count("..")
    plain = not target.startswith("/") and ".." not in parts[ups:] and ".git" not in parts
    return plain and ups < len(PurePosixPath(link).parts)
