"""Running git."""

import os
import subprocess
from pathlib import Path

from reins import posix
from reins.errors import ReinsError, StorageError

# Settings and hooks of the user's, or ones that an agent planted, must not change a verdict.
_SEALED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_QUIET = (
    f"core.hooksPath={os.devnull}",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.quotePath=false",
)
_OWN_FILES_ONLY = (f"core.excludesFile={os.devnull}", f"core.attributesFile={os.devnull}")


class GitError(ReinsError):
    def __init__(self, command: str, said: str) -> None:
        super().__init__(f"git {command} failed: {said}")
        self.said = said


class Git:
    """Git in one folder. With `variables`, it is sealed off from the user's configuration."""

    def __init__(self, folder: Path, variables: dict[str, str] | None = None) -> None:
        self._folder = folder
        self._variables = variables

    def with_variables(self, folder: Path | None = None, **more: object) -> Git:
        added = {name: str(value) for name, value in more.items()}
        return Git(folder or self._folder, (self._variables or {}) | added)

    def __call__(self, *words: str, stdin: bytes = b"", settings: tuple[str, ...] = ()) -> bytes:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        environment |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}
        if self._variables is not None:
            environment |= _SEALED | self._variables
            settings = (*_OWN_FILES_ONLY, *settings)
        options = [word for setting in (*_QUIET, *settings) for word in ("-c", setting)]
        try:
            # In a session of its own, so that Ctrl-C cannot leave one of its locks behind.
            ran: subprocess.CompletedProcess[bytes] = subprocess.run(
                ["git", "-C", self._folder, *options, *words],
                input=stdin,
                env=environment,
                capture_output=True,
                **posix.OWN_SESSION,
            )
        except FileNotFoundError:
            raise ReinsError("a code quest needs git; install it") from None
        if ran.returncode:
            said = " ".join(ran.stderr.decode(errors="replace").split())[:1000]
            if "No space left" in said:
                raise StorageError(f"git {words[0]} failed: {said}; free some space")
            raise GitError(words[0], said)
        return ran.stdout

    def text(self, *words: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*words, stdin=stdin)).removesuffix("\n")

    def commit_named(self, name: str) -> str | None:
        try:
            return self.text(
                "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
            )
        except GitError:
            return None
