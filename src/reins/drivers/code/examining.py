"""Putting a patched tree to the gate. This needs the commits, but not the ledger."""

from collections.abc import Iterator

from msgspec import Struct

from reins.drivers.hearing import hear
from reins.gate.facts import Fact, Findings, Judgement
from reins.gate.gate import BREAKS_EARLIER, EDITABLE, EMPTY_PATCH, SETUP, refusal
from reins.gate.paths import WHOLE
from reins.quest.definition import Definition
from reins.turn.log import Item
from reins.workspace.change import TreeChange
from reins.workspace.store import Store
from reins.workspace.trees import Pool
from reins.workspace.workspace import SetupFailed


class Patched(Struct, frozen=True):
    """A patch that applies, and what the ledger has to say about it."""

    base: str
    patch: str
    tree: str  # what the patch makes of `base`
    editable: list[str]
    passed: list[Item]  # those whose files it touches


class Examiner:
    def __init__(self, quest: Definition, store: Store) -> None:
        assert quest.workspace
        self._gate, self._workspace, self._store = quest.gate, quest.workspace, store
        self._trees = Pool(store, "judge", is_open=lambda _: False)  # none is ever lent

    def judge(self, item: str, patched: Patched, findings: Findings | None = None) -> Judgement:
        with self._change(patched.base, patched.tree) as change:
            if not change.files:
                return refusal(EMPTY_PATCH, [Fact(WHOLE, "a change to the files", "no change")])
            if trespasses := list(change.trespasses(patched.editable)):
                return refusal(EDITABLE, trespasses)
            try:
                self._set_up(change)
            except SetupFailed as failed:
                fact = Fact("setup", "it to succeed, as before the patch", failed.said)
                return refusal(SETUP, [fact])
            judgement = self._gate.judge_change(item, change, findings=findings)
            if judgement.verdict != "FAIL" and (broken := [*self._broken(patched.passed, change)]):
                return refusal(BREAKS_EARLIER, broken)
            return judgement

    def judge_shared(self, commit: str) -> Judgement:
        """Put a commit, with no patch, to the setup command and the shared rules."""
        with self._change(commit, self._store.tree_of(commit)) as change:
            change.is_recheck = True
            self._set_up(change)
            return hear(lambda _: self._gate.judge_change("{}", change, shared=True))

    def _broken(self, passed: list[Item], change: TreeChange) -> Iterator[Fact]:
        change.is_recheck = True
        for item in passed:
            for fact in self._gate.judge_change(item.json, change, shared=False).facts:
                if fact.level == "fail":
                    expected = f"{fact.expected} (rule {fact.rule} of the passed item {item.key})"
                    yield Fact(fact.where, expected, fact.actual)

    def _set_up(self, change: TreeChange) -> None:
        if self._workspace.setup:
            change.checkout  # noqa: B018

    def _change(self, base: str, tree: str) -> TreeChange:
        return TreeChange(self._workspace, self._store, self._trees, base, tree)
