"""What the rules of a code quest are given: a patch, and clean checkouts with and without it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from msgspec import Struct


class ChangedFile(Struct, frozen=True):
    path: str
    added: bool
    deleted: bool


class Checkout(Struct, frozen=True):
    folder: str
    wrapper: tuple[str, ...]  # words to put before a command that runs there


class Change(Protocol):
    patch: str
    files: Sequence[ChangedFile]
    # True where the patch is not this item's own work, so a rule can ask only that nothing broke.
    is_recheck: bool

    def before(self, path: str) -> bytes | None: ...
    def after(self, path: str) -> bytes | None: ...

    def added_lines(self) -> Iterator[tuple[str, int, str]]:
        """Yield the path, the number and the text of each line that the patch adds."""

    @property
    def checkout(self) -> Checkout:
        """The branch's tip with only the patch applied."""

    def measured[T](self, name: str, measure: Callable[[Checkout], T], before: bool = False) -> T:
        """Measure the checkout, or the tip without the patch. The result must be plain JSON data.

        The tip's result is remembered under `name`, which must say all that it depends on.
        """
