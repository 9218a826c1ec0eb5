"""Linking a document to functions, and judging and running its cases."""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from reins.errors import ReinsError, nearest
from reins.tangeul.conditions import decide
from reins.tangeul.graph import Graph, is_active, sources_by_target
from reins.tangeul.kinds import field_of, satisfies
from reins.tangeul.syntax import Call, Case, Do, Document, Name, Node, Requirement

Test = Callable[[Any], object]
Mix = int  # which nodes of a case hold: the first has the lowest bit
_CERTAINTY = {
    "at least": operator.ge,
    "above": operator.gt,
    "less than": operator.lt,
    "at most": operator.le,
}


class ActionFailed(ReinsError):
    """An action raised. `undo_error` is set if an `undo` then raised as well."""

    def __init__(self, action: Action, cause: Exception, undo_error: Exception | None) -> None:
        aftermath = f"; undoing then failed too: {undo_error!r}" if undo_error else ""
        super().__init__(f"`{action.statement.function}` failed: {cause!r}{aftermath}")
        self.cause = cause
        self.undo_error = undo_error


class Action(Struct, frozen=True):
    """A `do` or `undo`, with whatever its function's name was linked to."""

    case: str
    statement: Do
    function: Any


class Standing(Struct, frozen=True):
    """How one node ended, and why."""

    holds: bool
    strength: float
    attacked_by: tuple[str, ...]
    superseded_by: tuple[str, ...]

    @property
    def verdict(self) -> float:
        return 2 * self.strength - 1

    @property
    def active(self) -> bool:
        return is_active(self.strength)

    @property
    def reason(self) -> str:
        if not self.holds:
            return "its test is false"
        if self.superseded_by:
            return f"superseded by {', '.join(self.superseded_by)}"
        if not self.attacked_by:
            return "its test holds, unopposed"
        return f"{'withstands' if self.active else 'defeated by'} {', '.join(self.attacked_by)}"


Trace = dict[str, Standing]


class _LinkedCase:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.tests: list[tuple[int, Test]] = []  # each with its node's bit in a Mix
        self.checked = [node.checking for node in case.nodes if node.checking]
        self.steps: list[tuple[Do | Call, Action | _LinkedCase]] = []
        self._graph = Graph({node.name: node.weight for node in case.nodes}, case.attacks)
        self._superseders = sources_by_target(self._graph.weights, case.supersedes)
        self.is_simple = not (self.checked or case.requires)
        # What fires depends only on which tests hold, so the arithmetic is done once for each mix.
        self.firing = lru_cache(maxsize=256)(self._firing)

    def trace(self, mix: Mix) -> Trace:
        names = [node.name for node in self.case.nodes]
        holding = {name for place, name in enumerate(names) if mix >> place & 1}
        above = {name: tuple(s for s in self._superseders[name] if s in holding) for name in names}
        strength = self._graph.strengths({name for name in holding if not above[name]})
        return {
            name: Standing(
                name in holding,
                strength[name],
                tuple(attacker for attacker in self._graph.attackers[name] if strength[attacker]),
                above[name],
            )
            for name in names
        }

    def _firing(self, mix: Mix) -> tuple[Action | _LinkedCase, ...]:
        """Return the steps that fire, last first, ready to be pushed on a stack."""
        trace = self.trace(mix)
        return tuple(
            linked
            for statement, linked in reversed(self.steps)
            if _fires(statement, trace[statement.node or ""])
        )


def _fires(statement: Do | Call, node: Standing) -> bool:
    threshold = statement.threshold if isinstance(statement, Do) else None
    if threshold is None or not node.active:
        return node.active
    return bool(_CERTAINTY[threshold.operator](round(100 * node.strength, 9), threshold.percent))


class Program:
    """A document linked to its functions, which are keyed as `package/path.name` or `name`.

    A test is called with the context and the values of its arguments; an action with the context.
    """

    def __init__(
        self,
        document: Document,
        functions: Mapping[str, Any],
        read_field: Callable[[Any, Name], Any] = field_of,
    ) -> None:
        self.document = document
        self._functions = functions
        self._read_field = read_field
        self.values = {
            name: self._function(meaning.line, meaning.converter)(meaning.value)
            if meaning.converter
            else meaning.value
            for name, meaning in document.definitions.items()
            if not meaning.fields
        }
        self._cases = {name: _LinkedCase(case) for name, case in document.cases.items()}
        for name, linked in self._cases.items():
            tests = enumerate(map(self._test, linked.case.nodes))
            linked.tests = [(1 << place, test) for place, test in tests if test]
            linked.steps = [(step, self._step(name, step)) for step in linked.case.steps]

    def check(self, case: str, context: Any) -> Trace:
        """Judge a case, and fire nothing."""
        linked = self._cases[self._known("case", case, self._cases)]
        return linked.trace(self._mix(linked, context))

    def accepts(self, case: str, context: Any) -> bool:
        """Say whether some claim of a case is active."""
        return self._has_active_claim(case, self.check(case, context))

    def walk(self, case: str, context: Any) -> Iterator[Action]:
        """Yield the actions of a run. A later case sees what the caller did with earlier ones."""
        pending: list[Action | _LinkedCase] = [self._cases[case]]
        while pending:
            step = pending.pop()
            if not isinstance(step, _LinkedCase):
                yield step
            elif step.is_simple:
                mix = 0
                for bit, test in step.tests:  # a generator would cost every turn a call a node
                    if test(context):
                        mix |= bit
                pending += step.firing(mix)
            else:
                pending += step.firing(self._mix(step, context))

    def call(self, endpoint: str, context: Any, done: set[Do] | None = None) -> dict[str, Trace]:
        """Perform an endpoint, and return the trace of each case that it checks.

        `done` remembers the `once` actions of this context; pass the same set with it each time.
        """
        entry = self.document.endpoints[self._known("endpoint", endpoint, self.document.endpoints)]
        self._require(entry.requires, context)
        done = set() if done is None else done
        armed: list[Action] = []
        traces = {}
        for call in entry.calls:
            if call.kind == "check":
                traces[call.case] = self.check(call.case, context)
            else:
                self._run(call.case, context, done, armed)
        return traces

    def _run(self, case: str, context: Any, done: set[Do], armed: list[Action]) -> None:
        acted: set[tuple[str, str]] = set()
        for action in self.walk(case, context):
            statement = action.statement
            if statement.kind == "undo":
                # An `undo` answers for what this pass did, not for a `once` of an earlier one.
                if (action.case, statement.node) in acted:
                    armed.append(action)
            elif statement not in done:
                try:
                    action.function(context)
                except Exception as error:
                    raise ActionFailed(action, error, self._undo(armed, context, done)) from error
                acted.add((action.case, statement.node))
                if statement.once:
                    done.add(statement)

    def _undo(self, armed: list[Action], context: Any, done: set[Do]) -> Exception | None:
        for action in reversed(armed):
            try:
                action.function(context)
            except Exception as error:
                return error
            # What has been undone did not succeed, so a later pass must do it again.
            steps = self.document.cases[action.case].steps
            done.difference_update(step for step in steps if step.node == action.statement.node)
        return None

    def _mix(self, top: _LinkedCase, context: Any) -> Mix:
        """Judge each case that `top` checks once, deepest first, however often it is named."""
        accepted: dict[str, bool] = {}
        pending = [top]
        while True:
            linked = pending.pop()
            if linked.case.name in accepted:
                continue
            if waiting := [self._cases[name] for name in linked.checked if name not in accepted]:
                pending += [linked, *waiting]
                continue
            self._require(linked.case.requires, context)
            mix = sum(bit for bit, test in linked.tests if test(context))
            nodes = enumerate(linked.case.nodes)
            mix |= sum(1 << place for place, node in nodes if accepted.get(node.checking or ""))
            if linked is top:
                return mix
            name = linked.case.name
            accepted[name] = self._has_active_claim(name, linked.trace(mix))

    def _has_active_claim(self, case: str, trace: Trace) -> bool:
        nodes = self.document.cases[case].nodes
        return any(node.role == "general" and trace[node.name].active for node in nodes)

    def _require(self, requirements: tuple[Requirement, ...], context: Any) -> None:
        for required in requirements:
            value = self._read_field(context, Name((required.name,)))
            if not satisfies(self.document, required, value):
                kind = f" as {required.type}" if required.type else ""
                problem = f"`{required.name}` is required{kind}, found {value!r}"
                raise self.document.error(required.line, problem)

    def look_up(self, context: Any, name: Name) -> Any:
        """Return the value of a definition or, failing that, of a field."""
        return (
            self.values[str(name)] if str(name) in self.values else self._read_field(context, name)
        )

    def _test(self, node: Node) -> Test | None:
        if node.test is None:
            return None
        if rule := self.document.rules.get(self.document.qualified(node.test)):
            return lambda context: decide(rule.condition, lambda n: self.look_up(context, n))
        function: Callable[..., object] = self._function(node.line, node.test)
        arguments = [self.values.get(str(argument)) for argument in node.arguments]
        return (lambda context: function(context, *arguments)) if arguments else function

    def _step(self, case: str, step: Do | Call) -> Action | _LinkedCase:
        if isinstance(step, Call):
            return self._cases[step.case]
        return Action(case, step, self._function(step.line, step.function))

    def _function(self, line: int, name: Name) -> Any:
        key = self.document.qualified(name)
        if key not in self._functions:
            package = key.removesuffix(name.parts[-1])
            known = [k.removeprefix(package) for k in self._functions if k.startswith(package)]
            hint = nearest(name.parts[-1], known if package else [*self.document.rules, *known])
            raise self.document.error(line, f"unknown rule or function `{name}`{hint}")
        return self._functions[key]

    def _known(self, kind: str, name: str, known: Mapping[str, object]) -> str:
        if name not in known:
            raise ReinsError(f"{self.document.file} has no {kind} `{name}`{nearest(name, known)}")
        return name
