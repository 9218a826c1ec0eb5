"""A code quest's commits, for workers that share no disk with the loop.

They lie in Ray's object store as a chain of git packs, the newest first. A worker follows it back
to a commit that it has, so it fetches each pack once, and nobody keeps track of who has what.
"""

from typing import Any

import ray
from msgspec import Struct

from reins.drivers.cluster.connection import Connection
from reins.threads import Lock
from reins.workspace.store import Store


class Link(Struct, frozen=True):
    commit: str
    rest: Any  # a reference to a pack with all that the link before lacks, and to that link


class Commits:
    def __init__(self, store: Store, connection: Connection) -> None:
        self._store, self._connection = store, connection
        self._links: dict[str, Link] = {}
        self._newest: Link | None = None
        self._packing = Lock()

    def up_to(self, commit: str) -> Link:
        with self._packing:
            if commit not in self._links:
                before = self._newest
                wanted = f"{commit}\n^{before.commit}\n" if before else f"{commit}\n"
                pack = self._store.git(
                    "pack-objects", "--quiet", "--revs", "--thin", "--stdout", stdin=wanted.encode()
                )
                rest = self._connection.call(ray.put, (pack, before))
                self._links[commit] = self._newest = Link(commit, rest)
            return self._links[commit]


def fetched(reference: Any) -> Any:
    """Unlike `ray.get`, this keeps hold of the task's resources, and suits an actor's threads."""
    return reference.future().result()


def catch_up(store: Store, link: Link | None) -> None:
    """Packs go in whole and oldest first, so a commit that is there has all that it needs."""
    packs = []
    while link and not store.git.commit_named(link.commit):
        pack, link = fetched(link.rest)
        packs.append(pack)
    for pack in reversed(packs):
        store.git("index-pack", "--stdin", "--fix-thin", stdin=pack)
