"""`cmd:`, any program that reads a prompt on stdin, and prints an answer or edits a tree."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from reins import posix
from reins.backends.backend import Options
from reins.backends.programs.failures import no_answer, without_keys
from reins.backends.programs.program import ProgramBackend
from reins.processes import Program, split
from reins.turn.log import Reply, Request

_RUNS_A_SCRIPT = re.compile(r"python[\d.]*|node|sh|bash|zsh|run")  # the last as in `uv run`
# In a tree stdout is no answer, so it joins stderr, of which there may be any amount.
_WITHOUT_STDOUT = (*posix.SHELL, 'exec "$@" >&2', "sh")


class Cmd(ProgramBackend):
    takes_options = False
    can_edit = True

    def __init__(self, name: str, options: Options) -> None:
        super().__init__(name, options)
        self._words = split(name)

    async def open(self) -> None:
        self.label = without_keys(self.label)  # the ledger keeps it, and a command may hold one

    async def ask(self, request: Request) -> Reply:
        words = [word.replace("{quest}", str(self.folder.absolute())) for word in self._words]
        if request.tree:
            words = [*_WITHOUT_STDOUT, *_anchored(words, self.folder.absolute())]
        folder = Path(request.tree or self.folder)
        program = Program(words, folder, os.environ, str(request).encode())
        ending = await self.run(program)
        if ending.code != 0:
            raise no_answer(ending)
        # Bytes that are not UTF-8 stay broken, for the gate to refuse.
        return Reply(ending.stdout.decode("utf-8-sig", "surrogateescape"))


def _anchored(words: list[str], quest: Path) -> Iterator[str]:
    """Find the program and its script in the quest's folder.

    Other names stay relative: a file to edit may have a namesake there, in the user's checkout.
    """
    is_run = "/" in words[0]
    for word in words:
        # Unlike `is_file`, this takes the long text of `python -c` for no file.
        yield str(quest / word) if is_run and os.path.isfile(quest / word) else word  # noqa: PTH113
        if not word.startswith("-"):
            is_run = bool(_RUNS_A_SCRIPT.fullmatch(Path(word).name))
