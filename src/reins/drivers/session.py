"""One command's hold on a quest: its definition and its ledger, each opened only if needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from reins.ledger import reports
from reins.ledger.database import Ledger, NoLedger, storage_errors

if TYPE_CHECKING:
    from reins.drivers.code.workshop import Workshop
    from reins.quest.definition import Definition


class Session:
    def __init__(self, folder: Path, define: Callable[[], Definition] | None = None) -> None:
        self.folder = folder
        self._define = define
        self._ledger: Ledger | None = None
        self.is_rehearsal = False

    @cached_property
    def quest(self) -> Definition:
        if self._define:
            return self._define()
        from reins.quest.draft import draft_in

        return draft_in(self.folder).define()

    @cached_property
    def workshop(self) -> Workshop | None:
        if self.quest.workspace is None:
            return None
        from reins.drivers.code.workshop import Workshop

        return Workshop(self.quest, self.folder, self.is_rehearsal)

    @property
    def has_items(self) -> bool:
        return Ledger.path_in(self.folder).exists() and reports.total(self.any_ledger) > 0

    @property
    def any_ledger(self) -> Ledger:
        """The ledger, made if there is none yet."""
        if self._ledger is None:
            self._ledger = Ledger(self.folder)
        return self._ledger

    @cached_property
    def ledger(self) -> Ledger:
        """The ledger, which must have items: an empty quest is never a finished one."""
        if not self.has_items:
            raise NoLedger(self.folder)
        return self.any_ledger

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()


@contextmanager
def opened(folder: Path, define: Callable[[], Definition] | None = None) -> Iterator[Session]:
    session = Session(folder, define)
    with storage_errors(folder):
        try:
            yield session
        finally:
            session.close()
