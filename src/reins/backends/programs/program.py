"""What backends that run a program share: starting it, and keeping its keys to itself."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec

from reins.backends.backend import Backend, BackendError, Trouble
from reins.backends.programs.failures import Failed
from reins.processes import (
    MAX_OUTPUT_BYTES,
    CannotStart,
    Ending,
    Program,
    run_until_cancelled,
)
from reins.redact import hide_real_keys
from reins.turn.log import Reply, Request

Turns = Annotated[int, msgspec.Meta(ge=1)]
MAX_TURNS = 50
# The loop does the retrying, except in a tree, where one failed call would lose all before it.
RETRIES_IN_A_TREE = 3


class ProgramBackend(Backend):
    most_calls = 4  # each call is a process, often of some hundred megabytes
    finishes_on_interrupt = False  # it might still act on the world meanwhile

    async def generate(self, request: Request) -> Reply:
        try:
            reply = await self.ask(request)
        except Failed as failed:
            raise failed.classified(str(request)) from None
        return msgspec.structs.replace(reply, text=hide_real_keys(reply.text))

    async def ask(self, request: Request) -> Reply:
        """Run the program once. Raise Failed with what it said, or a BackendError."""
        raise NotImplementedError

    async def run(self, program: Program) -> Ending:
        try:
            ending = await run_until_cancelled(program)
        except CannotStart as error:
            trouble = Trouble.FATAL if error.is_lasting else Trouble.PASSING
            raise BackendError(trouble, str(error)) from None
        if ending.flooded:
            problem = f"the reply is larger than {MAX_OUTPUT_BYTES:,} bytes"
            raise BackendError(Trouble.PASSING, problem)
        return ending


class CodingProgram(ProgramBackend):
    """A maker's coding agent, without memory or customisation.

    It makes one call without tools or, given `request.tree`, edits the files there.
    """

    needs_name = False
    can_edit = True
    reads_in_a_tree: ClassVar[tuple[str, ...]] = ()  # settings that no flag makes it ignore
    executable: ClassVar[str]
    installation: ClassVar[str]

    @classmethod
    def diagnose(cls) -> str | None:
        if shutil.which(cls.executable):
            return None
        return f"`{cls.executable}` is not on PATH; {cls.installation}, and log in"

    async def open(self) -> None:
        if fix := self.diagnose():
            raise BackendError(Trouble.FATAL, fix)

    async def ask(self, request: Request) -> Reply:
        # These programs take a prompt that starts with `/` for a command, and refuse empty text.
        prompt = request.prompt if request.prompt[:1].isalnum() else f"Task:\n{request.prompt}"
        system = request.system or "Do the task."
        request = Request(system, prompt, schema=request.schema, tree=request.tree)
        try:
            with fresh_room(request.tree) as room, ExitStack() as hidden:
                for name in self.reads_in_a_tree if request.tree else ():
                    hidden.enter_context(_moved_away(room.folder / name, room.path / "hidden"))
                return await self.ask_in(room, request)
        except OSError as error:
            raise BackendError(Trouble.PASSING, f"cannot prepare the call: {error}") from None

    async def ask_in(self, room: Room, request: Request) -> Reply:
        raise NotImplementedError

    def model_flag(self) -> list[str]:
        return [f"--model={self.name}"] if self.name else []


class Room:
    """The files of one call, and the folder to work in: a tree, or else an empty one."""

    def __init__(self, path: Path, tree: str | None) -> None:
        self.path = path
        self.folder = Path(tree or tempfile.mkdtemp(dir=path))  # a name that no item can know
        self._logins: dict[Path, Path] = {}

    def write(self, name: str, content: str | bytes) -> str:
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def lend(self, name: str, login: Path) -> None:
        """Link a file of the user's, so that a token which the program renews reaches it."""
        if login.is_file():
            link = self.path / name
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(login.absolute())
            self._logins[link] = login

    def give_back(self) -> None:
        """A program may replace a link instead of writing through it, and old tokens lapse."""
        for link, login in self._logins.items():
            if link.is_file() and not link.is_symlink():
                login.write_bytes(link.read_bytes())


@contextmanager
def fresh_room(tree: str | None = None) -> Iterator[Room]:
    with tempfile.TemporaryDirectory(prefix="reins-", ignore_cleanup_errors=True) as path:
        room = Room(Path(path), tree)
        try:
            yield room
        finally:
            room.give_back()


@contextmanager
def _moved_away(path: Path, shelf: Path) -> Iterator[None]:
    """Afterwards the path is as it was, whatever has been put there meanwhile."""
    shelf.mkdir(exist_ok=True)
    kept = shutil.move(path, shelf / path.name) if os.path.lexists(path) else None
    try:
        yield
    finally:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        if kept:
            shutil.move(kept, path)


def environment_without(*prefixes: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def records[T](output: bytes, kind: type[T]) -> list[T]:
    """Read JSON Lines, passing over banners and events of other shapes."""
    found = (record(line, kind) for line in output.splitlines() if line.startswith(b"{"))
    return [each for each in found if each is not None]


def record[T](output: bytes, kind: type[T]) -> T | None:
    """Read the JSON object that ends the output, after any banner or stack trace."""
    try:
        return msgspec.json.decode(output[output.rfind(b"\n{") + 1 :], type=kind)
    except ValueError, RecursionError:
        return None
