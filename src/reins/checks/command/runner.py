"""What the checks that run a program share: its settings, and running it."""

import hashlib
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from reins.checks.check import Check, Files, as_text
from reins.checks.command.output import (
    MAX_FACTS,
    Case,
    Fault,
    junit_cases,
    last_words,
    messages,
    missing_program,
)
from reins.checks.command.scratch import Scratch, fields_in, refuse_fields_in_code, scripts_in
from reins.checks.references import Place, Ref, resolve
from reins.errors import QuestError
from reins.gate.change import Checkout
from reins.gate.facts import Fact
from reins.gate.paths import parse_path, write_path
from reins.gate.rules import CannotJudge, Trial
from reins.processes import CannotStart, Ending, Program, run, split
from reins.redact import is_secret

_NO_PLACEHOLDER = re.compile(r"\{\{|\{+(answer|key|path)[\w.]*\}+|\{\{+item[\w.]*\}+")
_NEVER_STARTED = Ending(127, b"", b"", False)


class Ran(Struct, frozen=True):
    """One run, with keys and the names of its folders taken out of what it printed."""

    ending: Ending
    output: list[str]  # the lines of stdout, then those of stderr
    cases: list[Case] | str  # of its JUnit report, or what is wrong with that
    obstacle: str | None  # why it seems never to have got going

    def faults(self) -> list[Fault]:
        """Say why it failed."""
        said = self.obstacle or f"{self.ending}{last_words(self.output)}"
        return messages(self.output) or [Fault("", "", said)]


class Runner(Check, kw_only=True):
    """`uses` names more of the quest's files that the verdict depends on.

    `env` sets variables, and `keep_env` lets more of ours through.
    """

    run: str | list[str]
    shell: bool = False
    uses: list[str] = []  # noqa: RUF012
    env: dict[str, str] = {}  # noqa: RUF012
    keep_env: list[str] = []  # noqa: RUF012
    timeout: Annotated[float, Meta(gt=0, le=86_400)] | None = None

    costly = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._folder: Path | None = None
        self._revision = ""
        if not self.run or "\0" in "".join([*self.run, *self.env, *self.env.values()]):
            raise QuestError("`run` must name a program, and no setting may hold a NUL")
        if self.shell and not isinstance(self.run, str):
            raise QuestError("with `shell = true`, write `run` as one string")
        if isinstance(self.run, list):
            self._words = self.run
        else:
            self._words = [self.run] if self.shell else split(self.run)
        for word in filter(_NO_PLACEHOLDER.fullmatch, self._words):
            raise QuestError(f"`{word}` is no placeholder; use stdin, {{file}} or {{item.NAME}}")
        refuse_fields_in_code(self._words, self.shell)
        self._fields = fields_in([*self._words, *self.env.values()])
        for path in self._fields:
            parse_path(path)
        for name in (*self.env, *self.keep_env):
            if not name.isidentifier():
                raise QuestError(f"`{name}` is not the name of a variable")
            if name in self.keep_env and is_secret(name, os.environ.get(name, "")):
                raise QuestError(f"`{name}` may hold a key, which no command gets; leave it out")

    def __call__(self, item: Any, answer: Any) -> list[Fact]:
        """Called from a Python rule, it takes the folder of that rule's file for the quest's."""
        if self._folder is None and (caller := sys._getframe(1).f_globals.get("__file__")):
            self._folder = Path(caller).absolute().parent
        return super().__call__(item, answer)

    def prepare(self, files: Files) -> None:
        self._folder = files.folder
        for script in (*scripts_in(self._words, files.folder), *self.uses):
            if script.endswith(".py"):
                files.note_python(files.folder / script)  # with the modules that it imports
            else:
                files.note(script)
        self._revision = hashlib.sha256(b"\0".join(files.parts.values())).hexdigest()

    def item_fields(self) -> Iterable[str]:
        return [*super().item_fields(), *self._fields]

    @property
    def shown(self) -> str:
        return f"`{self.run if isinstance(self.run, str) else shlex.join(self.run)}`"

    def mentions(self, placeholder: str) -> bool:
        return any(placeholder in each for each in (*self._words, *self.env.values()))

    def identity(self, trial: Trial) -> str:
        """Name all that a run depends on, apart from the checkout."""
        item = trial.item if self.mentions("{item}") else self._values(trial)
        return ascii((self, self._revision, item))

    def time_allowed(self, trial: Trial) -> float:
        return self.timeout or (600 if trial.change else 30)

    def late(self, trial: Trial) -> Fault:
        return Fault("", f"an end within {self.time_allowed(trial):g} s", "still running")

    def facts(self, faults: list[Fault], place: Place = ()) -> list[Fact]:
        prefix = f"{write_path(place)}: " if "[*]" in self.field else ""
        return [
            Fact(prefix + where, self.expected or expected, actual)
            if where
            else self.fact(place, actual, expected)
            for where, expected, actual in faults[:MAX_FACTS]
        ]

    def execute(
        self,
        trial: Trial,
        checkout: Checkout | None,
        seconds: float | None = None,
        answer: tuple[str, str] = ("answer.txt", ""),
        beside: Mapping[str, str] = {},
    ) -> Ran:
        """Run it in a checkout, or the quest's folder. `answer` is a file's name and text."""
        quest = self._folder or Path.cwd()
        home, wrapper = (Path(checkout.folder), checkout.wrapper) if checkout else (quest, ())
        file, text = answer
        with _temporary_folder(home if wrapper else None) as name:
            scratch = Scratch(Path(name).resolve(), file, quest, home, self._values(trial))
            scratch.fill({**beside, file: text}, trial.item)
            if self.shell:
                words = scratch.for_shell(self._words[0])
            else:
                words = [scratch.argument(word) for word in self._words]
            own = {name: scratch.expand(value) for name, value in self.env.items()}
            environment = scratch.environment(self.keep_env)
            if checkout:
                # Or the tests would import an installed copy, and pass whatever the patch did.
                places = (str(home), str(home / "src"), environment.get("PYTHONPATH"))
                environment["PYTHONPATH"] = os.pathsep.join(filter(None, places))
            program = Program([*wrapper, *words], home, environment | own, text.encode())
            try:
                ending = run(program, seconds or self.time_allowed(trial))
            except CannotStart as error:
                return Ran(_NEVER_STARTED, [], "none", scratch.scrub(str(error)))
            errors = scratch.lines_of(ending.stderr)
            return Ran(
                ending,
                [*scratch.lines_of(ending.stdout), *errors],
                junit_cases(scratch.paths["junit"], scratch.scrub),
                self._obstacle(errors, wrapper, trial, text) if ending.code else None,
            )

    def _obstacle(
        self, errors: list[str], wrapper: tuple[str, ...], trial: Trial, answer: str
    ) -> str | None:
        if wrapper and errors[0].startswith(f"{Path(wrapper[0]).name}: "):
            return f"the wrapper could not run the command: {errors[0]}"
        missing = missing_program(errors)
        if not missing or (trial.change and missing in self._values(trial).values()):
            return None  # the item's own file is for the patch to supply
        # An answer may be a script itself, and then what it calls is its own affair.
        if not trial.change and missing in answer and missing not in " ".join(self._words):
            return None
        return f"the command needs `{missing}`, which is not there; install it"

    def refuse_if_hindered(self, ran: Ran, trial: Trial) -> None:
        """Raise CannotJudge for an obstacle, unless it is gone when the patch is taken away."""
        if (obstacle := ran.obstacle) and trial.change:
            # Under a fresh name, since what is installed may change while the tip does not.
            obstacle = trial.change.measured(
                os.urandom(8).hex(), lambda tip: self._obstacle_on(tip, trial), before=True
            )
        if obstacle:
            raise CannotJudge(obstacle)

    def _obstacle_on(self, tip: Checkout, trial: Trial) -> str | None:
        ran = self.execute(trial, tip)
        for script in scripts_in(self._words, self._folder or Path.cwd()):
            if ran.obstacle and script in self._words and not Path(tip.folder, script).exists():
                return (
                    f"the command runs in a checkout, which has no `{script}`;"
                    f" write `{{quest}}/{script}` for the one in the quest's folder"
                )
        return ran.obstacle

    def _values(self, trial: Trial) -> dict[str, str]:
        return {path: as_text(resolve(Ref(item=path), (), trial)) for path in self._fields}


def _temporary_folder(confined_to: Path | None) -> tempfile.TemporaryDirectory[str]:
    """A wrapper may show the program nothing but the checkout, where no tool looks into `.git`."""
    if confined_to and not (hidden := confined_to / ".git").is_symlink():
        with suppress(OSError):  # an earlier command spoilt it, which must not count as an outage
            return tempfile.TemporaryDirectory("", "reins-", hidden, ignore_cleanup_errors=True)
    return tempfile.TemporaryDirectory(prefix="reins-", ignore_cleanup_errors=True)
