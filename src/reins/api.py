"""The Python API: declare a quest, and do with it whatever the commands do."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, overload

import msgspec

from reins.drivers import manual, operating, reviewing, revising, scanning, viewing
from reins.drivers.code import patches
from reins.drivers.code.patches import Patch
from reins.drivers.outcomes import Narrowed, Outcome, Prompt, Scanned
from reins.drivers.session import Session, opened
from reins.errors import QuestError, nearest, own_frames
from reins.ledger import lines, reports
from reins.quest.definition import Definition, as_reply
from reins.quest.draft import Draft, HasDraft, quest_in
from reins.quest.folder import CODE, find_folder

if TYPE_CHECKING:
    import builtins

    import click

    from reins.backends.registry import Model
    from reins.drivers.audit.report import Audit
    from reins.drivers.inspecting import Checked, Explanation, RuleEntry
    from reins.drivers.probe.run import Probed
    from reins.drivers.trying.comparison import Comparison
    from reins.drivers.trying.items import Tried


class Quest(HasDraft):
    """A quest, whose ledger lives in `folder`: by default that of the file that declares it.

    The arguments are the keys of `quest.toml`, and are laid over that file if the folder has one.
    `items` may also be a function or any iterable, `task` a function of the item, `answer` a
    class, and `model` a function of a Request.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        task: str | Callable[[dict[str, Any]], str] | None = None,
        items: Any = None,
        key: str | None = None,
        answer: Any = None,
        manual: str | None = None,
        model: Model | None = None,
        tries: int | None = None,
        examples: Sequence[Mapping[str, Any]] = (),
        rules: Sequence[Mapping[str, Any]] = (),
        escalate: Sequence[Mapping[str, Any]] = (),
        grounds: Mapping[str, Mapping[str, Any]] | None = None,
        workspace: Mapping[str, Any] | None = None,
        cluster: Mapping[str, Any] | None = None,
        files: Sequence[str] = (),
        folder: str | Path | None = None,
    ) -> None:
        caller = sys._getframe(1).f_globals
        script = Path(caller.get("__file__", "./-")).resolve()
        self.folder = Path(folder).expanduser().resolve() if folder else script.parent
        if (self.folder / CODE).is_file() and script != (self.folder / CODE).resolve():
            raise QuestError(
                f"{self.folder} has a {CODE}; open it with Quest.load(), or give a `folder=`"
            )
        if not all(isinstance(rule, Mapping) for rule in rules):
            raise QuestError("`rules` is a list of dicts; add a check with `add_rule(id, check)`")
        given = {
            "name": name,
            "task": task,
            "manual": manual,
            "model": model,
            "tries": tries,
            "items": _items_table(items, key),
            "answer": _answer_table(answer),
            "examples": [*examples] or None,
            "rules": [*rules] or None,
            "escalate": [*escalate] or None,
            "grounds": grounds and dict(grounds),
            "workspace": workspace and dict(workspace),
            "cluster": cluster and dict(cluster),
            "files": [*files] or None,
        }
        self._start(Draft(self.folder, caller))
        self._draft.settings.update({k: value for k, value in given.items() if value is not None})

    def _start(self, draft: Draft) -> None:
        self.folder = draft.folder
        self._draft = draft
        self._definition: Definition | None = None
        self._commands: builtins.list[click.Command] = []
        if "IPython" in sys.modules:
            from reins.cli import notebook

            notebook.register()

    def __repr__(self) -> str:
        return f"<Quest in {self.folder}>"

    @classmethod
    def load(cls, folder: str | Path | None = None) -> Quest:
        """Open the quest that the command line would: the one in `folder`, or the nearest."""
        found = find_folder(folder)
        if isinstance(declared := quest_in(found), Quest):
            return declared
        quest = cls.__new__(cls)
        quest._start(Draft(found))
        return quest

    @overload
    def rule[Function: Callable[..., Any]](self, function: Function, /) -> Function: ...
    @overload
    def rule[Function: Callable[..., Any]](
        self, /, **settings: Any
    ) -> Callable[[Function], Function]: ...

    def rule(self, function: Any = None, /, **settings: Any) -> Any:
        """Make a function of (item, answer) a rule. It yields a Fact for each fault."""

        def register[Function: Callable[..., Any]](function: Function) -> Function:
            name = settings.pop("id", None) or function.__name__.replace("_", "-")
            self.add_rule(name, function, **settings)
            return function

        return register(function) if function else register

    def add_rule(self, id: str, check: Any = None, **settings: Any) -> None:
        """Add a rule with the keys of a `[[rules]]` table."""
        rules = self._draft.settings.setdefault("rules", [])
        table = {"id": id, "check": check, **settings}
        # Running a notebook's cell again replaces its rule. In a file, the same id is a mistake.
        in_cell = "__file__" not in getattr(check, "__globals__", sys._getframe(1).f_globals)
        earlier = [place for place, rule in enumerate(rules) if rule.get("id") == id]
        if earlier and (in_cell or rules[earlier[0]] == table):
            rules[earlier[0]] = table
        else:
            rules.append(table)
        self._definition = None

    def remove_rule(self, id: str) -> None:
        """Take back a rule that was added in Python, as deleting its cell does not."""
        rules = self._draft.settings.get("rules", [])
        names = [str(rule.get("id")) for rule in rules]
        if id not in names:
            raise QuestError(f"no rule `{id}` was added in Python{nearest(id, names)}")
        del rules[names.index(id)]
        if not rules:
            del self._draft.settings["rules"]
        self._definition = None

    def command(self, *arguments: Any, **settings: Any) -> Callable[[Callable[..., Any]], Any]:
        """Add a command to `main()`, as `click.command` would make it."""
        import click

        def register(function: Callable[..., Any]) -> Any:
            self._commands.append(click.command(*arguments, **settings)(function))
            return self._commands[-1]

        return register

    def main(self, arguments: Sequence[str] | None = None) -> NoReturn:
        """Be this quest's own command line."""
        from reins.cli import run_program

        run_program(self.folder, self._defined, self._commands, arguments)

    def scan(self, *sources: Any, update: bool = False) -> Scanned:
        """Add the quest's items or, if any are given, those of these paths and iterables."""
        with self._session() as session:
            return scanning.scan(session, sources, update)

    def next(
        self, key: str | None = None, *, claim: str | None = None, ttl: float = manual.CLAIM_SECONDS
    ) -> Prompt | None:
        """Open a turn. None means finished; if others hold all that remains, raise AllClaimed."""
        with self._session() as session:
            prompt = manual.next_turn(session, _text(key), claim, ttl)
        return prompt and _decoded(prompt)

    def submit(
        self,
        key: str,
        answer: Any = None,
        *,
        round: int | None = None,
        turn: int | None = None,
        claim: str | None = None,
    ) -> Outcome:
        """Judge and record an answer: a reply's text, or data to be written as JSON."""
        with self._session() as session:
            reply = None if answer is None and session.workshop else self._reply(answer)
            return manual.submit(session, str(key), reply, round, turn, claim)

    def loop(
        self, model: Model | None = None, *, progress: bool = True, **limits: Any
    ) -> reports.Status:
        """Run until nothing remains, or raise Stopped. `limits` are the flags of `reins loop`."""
        from reins.cli.progress import watching
        from reins.drivers.loop.start import run_loop

        with self._session() as session, watching(progress) as watch:
            return run_loop(session, model, limits, watch)

    def try_answer(self, answer: Any, key: str | None = None) -> Outcome:
        """Judge an answer for an item, the first by default, and record nothing."""
        from reins.drivers.trying.rehearsal import try_answer

        with self._session() as session:
            return try_answer(session, _text(key), self._reply(answer))

    def try_items(
        self, count: int = 3, model: Model | None = None, *, key: str | None = None, **limits: Any
    ) -> Tried:
        """Run the first few items to their end, and record nothing."""
        from reins.drivers.trying.items import try_items

        with self._session() as session:
            tried = try_items(session, _text(key), count, model, limits, lambda _: None)
        tried.logs = {key: [*map(_decoded, log)] for key, log in tried.logs.items()}
        return tried

    def try_models(self, models: Sequence[Model], count: int = 20, **limits: Any) -> Comparison:
        """Run each model on the same random items, project the whole quest, and record nothing."""
        from reins.drivers.trying.comparison import compare

        with self._session() as session:
            compared = compare(session, models, count, limits, lambda _: None, lambda _: None)
        for trial in compared.trials:
            trial.logs = {key: [*map(_decoded, log)] for key, log in trial.logs.items()}
        return compared

    def status(self) -> reports.Status:
        with self._session() as session:
            return viewing.status(session)

    def list(
        self, state: str | None = None, *, cause: str | None = None, limit: int | None = None
    ) -> Iterator[reports.Listed]:
        with self._session() as session:
            yield from viewing.listed(session, state, cause, limit)

    def log(self, key: str, round: int | None = None) -> builtins.list[viewing.Logged]:
        with self._session() as session:
            return [*map(_decoded, viewing.log(session, str(key), round))]

    def results(self, state: str | None = None) -> Iterator[dict[str, Any]]:
        """Stream what `export` writes, one dict for each key."""
        with self._session() as session:
            for line in lines.latest(session.ledger, viewing.known_state(state)):
                yield msgspec.json.decode(line)

    def table(self, state: str | None = None) -> builtins.list[dict[str, Any]]:
        """Return the flat rows of a spreadsheet export, as a data frame takes them."""
        from reins.drivers.exporting import table

        with self._session() as session:
            return table(session, state)

    def patches(self, *keys: str) -> builtins.list[Patch]:
        """Return a code quest's patches: of these items, or of all that were accepted."""
        with self._session() as session:
            return patches.patches(session, [*map(str, keys)])

    def export(self, out: str | Path, state: str | None = None, *, force: bool = False) -> int:
        from reins.drivers.exporting import export

        with self._session() as session:
            return export(session, Path(out), state, force=force)

    def rules(self) -> builtins.list[RuleEntry]:
        from reins.drivers.inspecting import rule_book

        with self._session() as session:
            return rule_book(session)

    def check(self) -> Checked:
        from reins.drivers.inspecting import check

        with self._session() as session:
            return check(session)

    def explain(self) -> Explanation:
        from reins.drivers.inspecting import explain

        with self._session() as session:
            return explain(session)

    def amend(self, why: str = "", *, by: str | None = None) -> builtins.list[str]:
        """Record the quest as it now stands, and return the parts that changed."""
        self._definition = None
        with self._session() as session:
            return revising.amend(session, operating.operator(by), why)

    def skip(self, *keys: str, why: str = "", by: str | None = None, block: bool = False) -> int:
        with self._session() as session:
            return operating.skip(session, [*map(str, keys)], operating.operator(by), why, block)

    def retry_stale(
        self, *keys: str, cause: str | None = None, why: str = "", by: str | None = None
    ) -> int:
        """Open a new round for results that today's gate, or a spot check, refuses."""
        from reins.drivers.audit.current import retry_stale

        with self._session() as session:
            return retry_stale(session, [*map(str, keys)], cause, operating.operator(by), why)[0]

    def retry(
        self, *keys: str, cause: str | None = None, why: str = "", by: str | None = None
    ) -> int:
        """Open a new round for these items or, with none, for all that are DONE or rejected."""
        with self._session() as session:
            return operating.retry(session, [*map(str, keys)], cause, operating.operator(by), why)

    def review(self, *keys: str, accept: bool, why: str = "", by: str | None = None) -> int:
        with self._session() as session:
            return operating.review(session, [*map(str, keys)], accept, operating.operator(by), why)

    def sample(self, count: int) -> builtins.list[reviewing.Case]:
        """Draw PASSes at random, for `spot_check`."""
        with self._session() as session:
            return [*map(_decoded, reviewing.sample(session, count))]

    def spot_check(
        self, *keys: str, right: bool, why: str = "", by: str | None = None
    ) -> reviewing.ErrorRate:
        """Record an opinion of these PASSes, and return what all such opinions add up to."""
        with self._session() as session:
            operating.spot_check(session, [*map(str, keys)], right, operating.operator(by), why)
            return reviewing.error_rate(session)

    def audit(self, *, current: bool = False, limit: int = 1000) -> Audit:
        from reins.drivers.audit.current import audit_current
        from reins.drivers.audit.whole import audit

        with self._session() as session:
            return (audit_current if current else audit)(session, limit)

    def probe(self, answers: int | None = None) -> Probed:
        from reins.drivers.probe.run import probe

        with self._session() as session:
            return probe(session, answers)

    @contextmanager
    def _session(self) -> Iterator[Session]:
        try:
            with opened(self.folder, self._defined) as session:
                yield session
        except KeyboardInterrupt as stop:
            for_ipython = partial(own_frames, stop, "everything recorded is safe")
            vars(stop)["_render_traceback_"] = for_ipython
            raise

    def _defined(self) -> Definition:
        if self._definition is None or self._definition.files.are_stale():
            self._definition = self._draft.define()
        return self._definition

    def _reply(self, answer: Any) -> str:
        return answer if isinstance(answer, str) else as_reply(answer, self._defined().gate.shape)


def _decoded[Result: msgspec.Struct](result: Result) -> Result:
    """Give plain data for the fields that the commands pass on as JSON."""
    for name, value in msgspec.structs.asdict(result).items():
        if isinstance(value, msgspec.Raw):
            setattr(result, name, msgspec.json.decode(value))
        elif isinstance(value, Narrowed):
            _decoded(value)
    return result


def _text(key: object) -> str | None:
    return None if key is None else str(key)


def _items_table(items: Any, key: str | None) -> dict[str, Any] | None:
    if isinstance(items, Iterator):
        from reins.sources.replay import Replay

        items = Replay(items)
    table = dict(items) if isinstance(items, dict) else {} if items is None else {"from": items}
    return (table | {"key": key} if key else table) or None


def _answer_table(answer: Any) -> dict[str, Any] | None:
    if answer is None or answer is str:
        return None
    if isinstance(answer, str) and answer in ("text", "code", "json", "files"):
        return {"format": answer}
    return {"schema": answer}
