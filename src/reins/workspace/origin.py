"""The user's repository. It is only read, apart from the quest's own branch."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from reins.errors import QuestError, ReinsError
from reins.workspace.git import Git, GitError


class Origin:
    def __init__(self, folder: Path, branch: str) -> None:
        self.folder = folder
        self.branch = branch
        self._reference = f"refs/heads/{branch}"
        self._git = Git(folder)

    @cached_property
    def layout(self) -> tuple[Path, str]:
        """Return its git folder and its kind of hash."""
        try:
            asked = ("--show-toplevel", "--git-common-dir", "--show-object-format")
            top, home, hashes = self._git.text("rev-parse", *asked).split("\n")
        except GitError as error:
            # Where git distrusts the folder's owner, its words end in a command to copy.
            way_out = "" if "safe.directory" in error.said else "; name a git repository"
            raise QuestError(f"workspace.repo: {self.folder}: {error.said}{way_out}") from None
        if Path(top).resolve() != self.folder:
            raise QuestError(
                f"workspace.repo: {self.folder} is only a part of a repository; name {top}"
            )
        try:
            self._git("check-ref-format", self._reference)
        except GitError:
            raise QuestError(
                f"`{self.branch}` cannot name a branch; set workspace.branch"
            ) from None
        return (self.folder / home).resolve(), hashes

    def commit(self, name: str) -> str:
        self.layout  # noqa: B018
        if found := self._git.commit_named(name):
            return found
        raise QuestError(
            f"{self.folder} has no commit `{name}`; commit the code, or mend workspace.base"
        )

    def branch_tip(self) -> str | None:
        return self._git.commit_named(self._reference)

    def move_branch(self, store: Path, tip: str, is_ours: Callable[[str], bool]) -> None:
        """Bring the branch to `tip`, unless that would lose a commit or change a checkout."""
        found = self.branch_tip()
        if found and not is_ours(found):
            raise ReinsError(
                f"the branch {self.branch} is at {found[:12]}, which this ledger did not land,"
                " so it is left alone; rename it, and reins will make it anew"
            )
        if self._is_checked_out():
            raise ReinsError(
                f"the branch {self.branch} is checked out, so reins cannot move it;"
                " leave it with `git switch --detach`, and run this again"
            )
        if found == tip:
            return
        quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        self._git(
            "fetch",
            *quietly,
            str(store),
            tip,
            settings=("protocol.file.allow=always", "protocol.version=2"),
        )
        self._git("update-ref", "-m", "reins", self._reference, tip, found or "")

    def _is_checked_out(self) -> bool:
        """During a rebase git lists the worktree as detached, though it will move the branch."""
        home = self.layout[0]
        rebased = (*home.glob("rebase-*/head-name"), *home.glob("worktrees/*/rebase-*/head-name"))
        listed = self._git.text("worktree", "list", "--porcelain").split("\n")
        return f"branch {self._reference}" in listed or any(
            path.read_text().strip() == self._reference for path in rebased
        )
