"""A Python function as a rule, or as an exception to one."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from reins.errors import QuestError, explain
from reins.gate.facts import Fact
from reins.gate.rules import CannotJudge, Trial
from reins.redact import hide_real_keys
from reins.threads import time_limit


def _call(function: Callable[..., Any], arguments: int, seconds: float, trial: Trial) -> Any:
    """The function takes the item, then perhaps the answer, then perhaps `grounds`."""
    try:
        with time_limit(seconds):
            outcome = function(*(*trial.copies(), trial.consult)[:arguments])
            several = isinstance(outcome, Iterable) and not isinstance(outcome, str | bytes | dict)
            return list(outcome) if several and not inspect.isawaitable(outcome) else outcome
    except FileNotFoundError as error:
        if not _lies_beside(function, name := str(error.filename)):
            raise
        raise CannotJudge(
            f"{explain(error)}; that path starts at the working directory, so write"
            f" `Path(__file__).parent / {name!r}`"
        ) from error


def _lies_beside(function: Callable[..., Any], name: str) -> bool:
    module_file = getattr(function, "__globals__", {}).get("__file__", "")
    return bool(module_file) and (Path(module_file).parent / name).exists()


def as_test(
    function: Callable[..., Any], arguments: int, seconds: float
) -> Callable[[Trial], list[Fact]]:
    def test(trial: Trial) -> list[Fact]:
        outcome = _call(function, arguments, seconds, trial)
        facts = [] if outcome is None else outcome if isinstance(outcome, list) else [outcome]
        for fact in facts:
            # Were `return False` taken for silence, a rule that meant "no" would pass the answer.
            if not isinstance(fact, Fact):
                raise CannotJudge(
                    f"it gave {fact!r:.60}; a rule yields a Fact for each fault, or nothing"
                )
        return [_without_keys(fact) for fact in facts]

    return test


def as_condition(
    function: Callable[..., Any], arguments: int, seconds: float
) -> Callable[[Trial], bool]:
    def holds(trial: Trial) -> bool:
        outcome = _call(function, arguments, seconds, trial)
        # A check's facts would count as true just when the check is not met.
        if isinstance(outcome, Fact) or (isinstance(outcome, list) and Fact in map(type, outcome)):
            raise CannotJudge("it gave facts; an exception returns true or false")
        return bool(outcome)

    return holds


def refuse_dropped_facts(function: Callable[..., Any]) -> None:
    """A rule with a forgotten `yield` would pass every answer."""
    try:
        lines, first = inspect.getsourcelines(function)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except OSError, TypeError, SyntaxError:
        return  # it has no source of its own
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Call(func=ast.Name("Fact") | ast.Attribute(attr="Fact"))):
                line = first + node.lineno - 1
                raise QuestError(f"line {line} makes a Fact and drops it; put `yield` before it")


def _without_keys(fact: Fact) -> Fact:
    given = {name: getattr(fact, name) for name in ("where", "expected", "actual", "must_be")}
    shown = {name: value for name, value in given.items() if value is not msgspec.UNSET}
    written = msgspec.json.encode(shown, enc_hook=str).decode()
    hidden = hide_real_keys(written)
    return fact if hidden == written else type(fact)(**msgspec.json.decode(hidden))
