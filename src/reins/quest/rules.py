"""The `[[rules]]` tables, Python rules and `gate.md` as one gate."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from reins.checks import CHECKS, Ref, check_named
from reins.checks.check import Check
from reins.checks.function import as_condition, as_test, refuse_dropped_facts
from reins.errors import QuestError, nearest
from reins.gate.facts import Fact, Level
from reins.gate.gate import SCHEMA, Gate, built_in
from reins.gate.inline import Fields, Inline
from reins.gate.panel import Argument, Panel
from reins.gate.rules import Excuse, Ground, Rule, Trial
from reins.gate.shape import Shape
from reins.plain import encode
from reins.quest.answer import refuse_unknown_field
from reins.quest.files import QuestFiles
from reins.quest.folder import GATE
from reins.settings import read_table
from reins.tangeul import TangeulError, parse
from reins.tangeul.conditions import parse_condition
from reins.tangeul.syntax import Edge
from reins.tangeul.validate import describe_cycle, find_cycle

PYTHON_SECONDS = 60.0


class RuleSettings(Struct, frozen=True, kw_only=True):
    """What any rule may say. A check adds settings of its own."""

    id: Annotated[str, Meta(min_length=1, max_length=200)]
    check: Any = None  # a check's name, `file.py:name`, a Check or a function
    when: str | None = None
    level: Level = "fail"
    description: str | None = None
    coaching: str | None = None
    supersedes: list[str] | str = []
    shared: bool = False
    unless: Any = ()  # conditions or functions

    @property
    def screens(self) -> bool:
        return self.level in ("skip", "block")


class FunctionRuleSettings(Struct, frozen=True):
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = PYTHON_SECONDS
    costly: bool = False


class _NoSettings(Struct, frozen=True):
    pass


def gate_of(
    tables: Sequence[Any], shape: Shape, grounds: Mapping[str, Ground], files: QuestFiles, file: str
) -> Gate:
    builder = _Builder(shape, grounds, files)
    for number, table in enumerate(tables, 1):
        name = table.get("id") if isinstance(table, dict) else None
        builder.add(table, f"{file}: rule {f'`{name}`' if name else number}")
    screening, judging = builder.screening, builder.judging
    if files.exists(GATE):
        from reins.gate.document import merge_document

        merge_document(parse(files.text(GATE), GATE), judging, shape)
    elif misnamed := [
        n for n in ("Gate.md", "GATE.md", f"{GATE}.txt") if (files.folder / n).exists()
    ]:
        raise QuestError(f"{misnamed[0]} would be ignored; rename it {GATE}")
    if not judging.rules and not shape.asserts_something:
        raise QuestError(
            f"{file}: nothing judges the answer; add a rule, or a schema with a `type`"
        )
    names = [rule.id for rule in (*{*built_in(shape), SCHEMA}, *screening.rules, *judging.rules)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise QuestError(f"{file}: the rule id `{twice}` is taken; choose another")
    for argument in (screening, judging):
        _check_relations(argument, file)
    return Gate(shape, Panel(screening), Panel(judging), grounds)


def _check_relations(argument: Argument, file: str) -> None:
    names = dict.fromkeys(rule.id for rule in argument.rules)
    for edge in argument.supersedes:
        if edge.target not in names:
            problem = (
                f"`{edge.target}` is no rule that it can supersede{nearest(edge.target, names)}"
            )
            raise QuestError(f"{file}: rule `{edge.source}`: {problem}")
    for edge in argument.attacks:
        if edge.target not in names and all(edge.target != e.id for e in argument.excuses):
            raise QuestError(
                f"{file}: rule `{edge.target}` is an exception in {GATE}; drop `unless`"
            )
    if cycle := find_cycle(argument.supersedes):
        raise QuestError(f"{file}: a cycle of `supersedes`: {describe_cycle(cycle)}; remove a link")


class _Builder:
    def __init__(self, shape: Shape, grounds: Mapping[str, Ground], files: QuestFiles) -> None:
        self.grounds = grounds
        self.shape = shape
        self.files = files
        self.screening = Argument()
        self.judging = Argument()

    def add(self, table: Any, place: str) -> None:
        if of_item := _item_path(table, place):
            table = table | {"field": of_item}
        kind = _settings_of(table.get("check") if isinstance(table, dict) else None, place)
        settings = read_table(table, RuleSettings, place, kind.__struct_encode_fields__)
        if (settings.check is None) == (settings.when is None):
            raise QuestError(f"{place}: give it either `check` or `when`")
        own = read_table(table, kind, place, RuleSettings.__struct_fields__)
        argument = self.screening if settings.screens else self.judging
        try:
            if of_item and isinstance(own, Check):
                rule = self._item_check(own, settings)
            else:
                rule = self._rule(settings, own)
            unless = (
                settings.unless if isinstance(settings.unless, list | tuple) else [settings.unless]
            )
            excuses = [self._excuse(each, settings) for each in unless]
        except TangeulError as error:
            raise QuestError(f"{place}: {error.problem}") from None
        except QuestError as error:
            raise QuestError(f"{place}: {error}") from None
        if settings.shared and (not self.shape.is_patch or rule.item_fields):
            raise QuestError(f"{place}: a `shared` rule needs a [workspace], and sees no item")
        argument.rules.append(
            replace(
                rule,
                shared=settings.shared,
                description=settings.description or rule.description,
                coaching=rule.coaching if settings.coaching is None else settings.coaching,
            )
        )
        for excuse in excuses:
            taken = {each.id for each in argument.excuses}
            name = f"{excuse.id} ({len(taken) + 1})" if excuse.id in taken else excuse.id
            argument.excuses.append(replace(excuse, id=name))
            argument.attacks.append(Edge(0, name, rule.id))
        above = (
            [settings.supersedes] if isinstance(settings.supersedes, str) else settings.supersedes
        )
        argument.supersedes += [Edge(0, rule.id, other) for other in above]

    def _rule(self, settings: RuleSettings, own: Any) -> Rule:
        if settings.when is not None:
            return self._condition(settings.when, settings).as_rule(settings.id, settings.level)
        if isinstance(own, Check) or isinstance(settings.check, Check):
            return self._check(own if isinstance(own, Check) else settings.check, settings)
        function = self._function(settings.check, settings, may_be_grounded=True)
        parameters = _parameters(function, settings, may_be_grounded=True)
        return Rule(
            id=settings.id,
            test=as_test(function, len(parameters), own.timeout),
            level=settings.level,
            description=(inspect.getdoc(function) or "").partition("\n\n")[0].replace("\n", " "),
            waits=True,
            costly=own.costly,
            grounded="grounds" in parameters,
        )

    def _check(self, check: Check, settings: RuleSettings) -> Rule:
        if check.needs_change and not self.shape.is_patch:
            raise QuestError("its check judges a patch, so the quest needs a [workspace]")
        if check.needs_change and settings.screens:
            raise QuestError("its check judges a patch, so its level is `fail` or `review`")
        check.prepare(self.files)
        check.know_schema(self.shape.schema)
        self._know_grounds(check.ground_names(), settings)
        item_fields = [*check.item_fields()]
        for path in check.answer_fields():
            if settings.screens:
                item_fields += [path] if path and not check.optional else []
            else:
                refuse_unknown_field(self.shape, path, "field")
        subject = (
            f"`{check.field}`" if check.field else "the item" if settings.screens else "the answer"
        )
        return Rule(
            id=settings.id,
            test=check.test,
            level=settings.level,
            description=f"Of {subject}, expects {check.expected or check.wants()}.",
            coaching=check.coaching,
            waits=check.costly or bool(check.ground_names()),
            costly=check.costly,
            grounded=bool(check.ground_names()),
            item_fields=tuple(item_fields),
            check=check,
        )

    def _item_check(self, check: Check, settings: RuleSettings) -> Rule:
        """Make a rule of a check that looks at the item, as one that screens does."""
        if settings.level == "fail":
            raise QuestError(
                "no answer can mend a field of the item, so its level is `review`, `skip` or"
                " `block`"
            )

        def test(trial: Trial) -> Iterable[Fact]:
            return check.test(
                Trial(trial.item, trial.item, encode(trial.item).decode(), trial.hurried)
            )

        screening = self._check(check, replace(settings, level="skip"))
        return replace(screening, level=settings.level, test=test, check=None)

    def _know_grounds(self, grounds: Iterable[str], settings: RuleSettings) -> None:
        for name in grounds:
            if settings.screens:
                raise QuestError("a rule that screens items sees no answer, so it has no grounds")
            if name not in self.grounds:
                hint = nearest(name, self.grounds) or f"; declare it as [grounds.{name}]"
                raise QuestError(f"unknown ground `{name}`{hint}")

    def _condition(self, text: str, settings: RuleSettings) -> Inline:
        argument = self.screening if settings.screens else self.judging
        fields = Fields(None if settings.screens else self.shape, {}, argument.presumed)
        return Inline(parse_condition(text, ""), fields, "")

    def _function(
        self, given: Any, settings: RuleSettings, may_be_grounded: bool = False
    ) -> Callable[..., Any]:
        function: Callable[..., Any] = self.files.lookup(given) if isinstance(given, str) else given
        _parameters(function, settings, may_be_grounded)
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise QuestError("a rule is a plain function; drop `async`")
        refuse_dropped_facts(function)
        self.files.note_code(function)
        return function

    def _excuse(self, given: Any, settings: RuleSettings) -> Excuse:
        if isinstance(given, str) and "`" in given:
            return self._condition(given, settings).as_excuse(given)
        if isinstance(given, Check) or (isinstance(given, str) and ".py:" not in given):
            raise QuestError(
                '`unless` takes a condition, such as "`kind` is empty", or FILE.py:NAME'
            )
        function = self._function(given, settings)
        if inspect.isgeneratorfunction(function):
            raise QuestError("a function in `unless` returns true or false; it does not yield")
        return Excuse(
            f"{getattr(function, '__name__', 'exception').strip('<>')}()",
            as_condition(function, 1 if settings.screens else 2, PYTHON_SECONDS),
            waits=True,
        )


def _item_path(table: Any, place: str) -> str | None:
    """Return the path in `field = { item = "notes" }`, if the table has that."""
    field = table.get("field") if isinstance(table, dict) else None
    if not isinstance(field, dict | Ref):
        return None
    reference = field if isinstance(field, Ref) else read_table(field, Ref, f"{place}: `field`")
    if reference.item is None:
        raise QuestError(f'{place}: `field` is a path in the answer, or {{ item = "PATH" }}')
    return reference.item


def _parameters(function: Any, settings: RuleSettings, may_be_grounded: bool) -> list[str]:
    wanted = ["item"] if settings.screens else ["item", "answer"]
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        if may_be_grounded and not settings.screens and "grounds" in signature.parameters:
            wanted.append("grounds")
        signature.bind(*wanted)
    except TypeError, ValueError:
        raise QuestError(f"expected a function of ({', '.join(wanted)})") from None
    return wanted


def _settings_of(check: Any, place: str) -> type[Struct]:
    if check is None or isinstance(check, Check):
        return _NoSettings
    if not isinstance(check, str) or ".py:" in check:
        return FunctionRuleSettings
    if check not in CHECKS:
        raise QuestError(f"{place}: unknown check `{check}`{nearest(check, CHECKS)}")
    return check_named(check)
