"""Lending checkouts of a code quest to whoever edits, and taking patches from them."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reins.backends.backend import BackendError, Trouble
from reins.errors import ReinsError
from reins.gate.reading import MAX_ANSWER_CHARACTERS
from reins.redact import real_keys
from reins.threads import Threads
from reins.turn.log import Item, Log, Reply, Request
from reins.workspace.store import Store, Unapplied
from reins.workspace.trees import Loan, Pool, Tree
from reins.workspace.workspace import Workspace


class Outset(Struct, frozen=True):
    """What a turn's editing begins with."""

    tip: str
    patch: str | None  # the last that was judged, as JSON


class Lender:
    def __init__(
        self, workspace: Workspace, store: Store, pool: Pool, tip: Callable[[], str]
    ) -> None:
        self._workspace, self._store, self._pool, self._tip = workspace, store, pool, tip

    def outset(self, log: Log) -> Outset:
        patches = (a.judgement.answer for a in reversed(log) if a.judgement and a.judgement.answer)
        return Outset(self._tip(), next(patches, None))

    async def edit(
        self,
        request: Request,
        outset: Outset,
        generate: Callable[[Request], Awaitable[Reply]],
        threads: Threads,
    ) -> Reply:
        """Let a generator work in a tree, and take the patch that it leaves as its reply."""
        said = Reply("")
        with self._pool.free_tree() as tree:
            try:
                start = await threads.wait_for(lambda: self._rebuild(tree, outset))
                said = await generate(replace(request, tree=str(tree.folder)))
                patch: Reply = await threads.wait_for(lambda: self.collect(tree, start, said))
            except BackendError:
                raise
            except ReinsError as error:
                raise BackendError(Trouble.PASSING, str(error), usage=said.usage) from error
        return patch

    def collect(self, tree: Tree, start: str, reply: Reply) -> Reply:
        """Put the patch in the place of whatever the generator said about it."""
        patch = self._store.patch(start, tree.snapshot())
        # Hiding it would change the code, and recording it would put it in the ledger.
        if any(key in patch and not self._store.holds(start, key) for key in real_keys()):
            raise ReinsError("the edits hold a key from the environment; take it out")
        if len(patch) > MAX_ANSWER_CHARACTERS:
            limit = f"the limit of {MAX_ANSWER_CHARACTERS:,} characters on a patch"
            return Reply(patch[:10_000], limit, reply.usage)
        return Reply(patch, None, reply.usage)

    def lend_by_hand(self, item: Item, log: Log, claim: str) -> Path:
        """Return the tree of a claim. Asking again in the same turn leaves its edits alone."""
        with ExitStack() as held:
            tree = held.enter_context(self._pool.lent_tree(item.round_id))
            tree = tree or held.enter_context(self._pool.free_tree())
            loan, turn = tree.loan, len(log) + 1
            if not loan or (loan.turn, loan.claim) != (turn, claim):
                tree.loan = Loan(item.round_id, turn, claim, self._rebuild(tree, self.outset(log)))
            return tree.folder

    def collect_by_hand(self, item: Item, claim: str | None) -> tuple[Reply, str]:
        """Return the patch in an item's lent tree, and the claim that it was lent under."""
        with self._pool.lent_tree(item.round_id) as tree:
            if not tree or not (loan := tree.loan) or claim not in (None, loan.claim):
                raise ReinsError(
                    f"no tree is lent to you for {item.key!r}; get one with"
                    " `reins next --claim NAME`, or give a patch with --in"
                )
            return self.collect(tree, loan.start, Reply("")), loan.claim

    def carry_over(self, item: Item, log: Log, claim: str, conflicted: bool) -> None:
        """Ready a lent tree for the next turn. Edits that the Log cannot give back stay in it."""
        judgement = log[-1].judgement
        if not conflicted and not (judgement and judgement.answer):
            with self._pool.lent_tree(item.round_id) as tree:
                if tree and tree.loan:
                    tree.loan = replace(tree.loan, turn=len(log) + 1)
        self.lend_by_hand(item, log, claim)

    def _rebuild(self, tree: Tree, outset: Outset) -> str:
        """Make a tree the tip plus the last judged patch, and return what a patch starts from."""
        start = outset.tip
        self._workspace.prepare(tree, start, start)
        if self._workspace.setup or self._workspace.settings.share:
            tree.ignore_what_is_new()
            start = tree.snapshot()
        with suppress(Unapplied):  # it conflicts with what has landed since, so work starts afresh
            if outset.patch:
                tree.move_to(self._store.applied(msgspec.json.decode(outset.patch), start))
        return start
