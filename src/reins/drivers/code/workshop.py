"""Judging patches on the tip, and landing what passes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from reins import posix
from reins.drivers.code.examining import Examiner, Patched
from reins.drivers.code.lending import Lender
from reins.drivers.hearing import Away, Case, Conflict
from reins.errors import QuestError, ReinsError
from reins.gate.facts import Fact, Findings, Judgement
from reins.gate.files import read_files
from reins.gate.gate import FORMAT, refusal
from reins.gate.paths import WHOLE
from reins.gate.reading import Unreadable
from reins.gate.rules import CannotJudge
from reins.ledger import landings
from reins.ledger.database import Ledger
from reins.quest.definition import Definition
from reins.turn.feedback import render
from reins.turn.log import Item
from reins.workspace.git import GitError
from reins.workspace.store import Unapplied
from reins.workspace.trees import Pool
from reins.workspace.workspace import SetupFailed


class Workshop:
    """Safe to use from several threads. A rehearsal's does not touch the user's branch."""

    def __init__(self, quest: Definition, folder: Path, is_rehearsal: bool = False) -> None:
        assert quest.workspace
        self._quest, self._workspace, self._folder = quest, quest.workspace, folder
        self._is_rehearsal = is_rehearsal
        with self._ledger() as ledger:
            if not (start := ledger.note(landings.START)):
                raise QuestError("this ledger was begun without a [workspace]; use a new folder")
            self._start = start
            self.store = self._workspace.store(ledger.note("ledger") or "", Ledger.path_in(folder))
        editing = Pool(self.store, "edit", self._is_open)
        self.lender = Lender(self._workspace, self.store, editing, self.tip)
        self._examiner = Examiner(quest, self.store)
        self._landing_lock = self.store.home / "landing.lock"

    def open(self, revision: int) -> None:
        """See that the shared rules hold before any work, and repair the branch from the ledger."""
        self._restore_commits()
        with self._ledger() as ledger:
            if ledger.note(landings.SOUND) != str(revision):
                self.check_shared_rules()
                with ledger.writing():
                    ledger.set_note(landings.SOUND, str(revision))
        # Whoever holds the lock has done this already, and may be judging for a long time.
        with posix.locked_if_free(self._landing_lock) as is_free:
            if is_free:
                self.publish()

    def check_shared_rules(self) -> None:
        judgement = self._examiner.judge_shared(tip := self.tip())
        if judgement.verdict == "FAIL":
            raise QuestError(
                f"a shared rule fails at {tip[:12]}, before any work; mend the repository, commit"
                f" and run `reins scan --update`, or take `shared` off\n{render(judgement)}"
            )

    def tip(self) -> str:
        with self._ledger() as ledger:
            return landings.tip(ledger) or self._start

    def publish(self) -> None:
        """Move the user's branch to the ledger's tip. The caller holds the landing lock."""
        if not self._is_rehearsal:
            with self._ledger() as ledger:
                self._workspace.origin.move_branch(
                    self.store.path, self.tip(), lambda commit: landings.is_ours(ledger, commit)
                )

    def branch_faults(self) -> list[str]:
        """Say where the commits or the branch differ from the ledger; a deleted branch does not."""
        faults, expected = [], self._start
        with self._ledger() as ledger:
            for landing in landings.all_landings(ledger):
                if landing.base != expected or self._made_again(landing) != landing.commit:
                    faults.append(
                        f"{landing.key!r}: its patch does not give the commit {landing.commit[:12]}"
                    )
                expected = landing.commit
        origin = self._workspace.origin
        if (found := origin.branch_tip()) not in (None, expected):
            faults.append(f"the branch {origin.branch} is at {found}, and not at {expected}")
        return faults

    def judge(self, item: Item, raw: str, held: ExitStack, away: Away | None = None) -> Judgement:
        """Judge on the tip. A PASS comes with its commit; `held` then keeps others from landing."""
        try:
            judgement = self.judge_on(item, raw, self.tip(), away=away)
            if judgement.verdict != "PASS":
                return judgement
            held.enter_context(posix.locked(self._landing_lock))
            if (tip := self.tip()) != judgement.base:
                judgement = self.judge_on(item, raw, tip, away=away)
            if judgement.verdict != "PASS":
                return judgement
            now = int(time.time())
            landing = landings.Landing(item.key, tip, "", now, judgement.answer or "")
            if not (commit := self._made_again(landing)):
                raise CannotJudge("the patch that passed could not be committed")
            return replace(judgement, landed=commit, landed_at=now)
        except (GitError, SetupFailed) as error:
            raise CannotJudge(str(error)) from error

    def judge_on(
        self,
        item: Item,
        raw: str,
        base: str,
        findings: Findings | None = None,
        away: Away | None = None,
    ) -> Judgement:
        """Judge a reply on a given commit, and change nothing."""
        editable = self._workspace.editable(msgspec.json.decode(item.json))
        try:
            tree = self.store.applied(self._patch_in(raw, item, editable), base)
        except Unreadable as unreadable:
            return replace(refusal(FORMAT, [unreadable.fact]), base=base)
        except Unapplied as error:
            if error.clashes and base != self._start:
                raise Conflict(str(error)) from None
            fact = Fact(WHOLE, "a patch that applies", str(error))
            return replace(refusal(FORMAT, [fact]), base=base)
        patch = self.store.patch(base, tree)
        patched = Patched(base, patch, tree, editable, self._passed_under(item, base, tree))
        if away:
            judgement = away(Case(item.json, patched))
            assert judgement
        else:
            judgement = self._examiner.judge(item.json, patched, findings)
        return replace(judgement, answer=msgspec.json.encode(patch).decode(), base=base)

    def _passed_under(self, judged: Item, base: str, tree: str) -> list[Item]:
        """Return the passed items whose files a patch touches."""
        if base == self._start:
            return []
        paths = [entry.path for entry in self.store.entries(base, tree)]
        commits = self.store.commits_touching(paths, self._start, base) if paths else []
        with self._ledger() as ledger:
            passed = (landings.passed_with(ledger, commit, base) for commit in commits)
            return [item for item in passed if item and item.id != judged.id]

    def _patch_in(self, raw: str, item: Item, editable: list[str]) -> str:
        if self._quest.gate.shape.edits_trees:
            return raw
        # The model saw the files as they were scanned, so its change is merged from there.
        with self._ledger() as ledger:
            seen = landings.earlier_landing(ledger, item) or self._start
        only = editable[0] if len(editable) == 1 and not set("*?[\\") & set(editable[0]) else None
        return self.store.patch(seen, self.store.with_files(read_files(raw, only), seen))

    def _restore_commits(self) -> None:
        if self.store.git.commit_named(self.tip()):
            return
        with self._ledger() as ledger:
            for landing in landings.all_landings(ledger):
                if self._made_again(landing) != landing.commit:
                    break
        if not self.store.git.commit_named(self.tip()):
            raise ReinsError(
                f"{self._workspace.origin.folder} lacks the commit {self._start[:12]}, from which"
                " this quest began; fetch it, or mend workspace.repo"
            )

    def _made_again(self, landing: landings.Landing) -> str | None:
        try:
            tree = self.store.applied(msgspec.json.decode(landing.answer), landing.base)
            return self.store.commit(tree, landing.base, landing.key, landing.at)
        except Unapplied, GitError:
            return None

    def _is_open(self, round_id: int) -> bool:
        with self._ledger() as ledger:
            return landings.is_open(ledger, round_id)

    @contextmanager
    def _ledger(self) -> Iterator[Ledger]:
        with closing(Ledger(self._folder)) as ledger:
            yield ledger
