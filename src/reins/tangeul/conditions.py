"""The conditions of inline rules: reading them, and deciding them.

A comparison with a value that is missing, or of a kind that cannot be compared, is neither true
nor false but None. The caller decides which way that doubt falls.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sized
from decimal import Decimal
from typing import Any, Literal

from reins.tangeul.kinds import is_number
from reins.tangeul.outline import Entry
from reins.tangeul.syntax import Comparison, Condition, Junction, Name
from reins.tangeul.words import Words

_ORDERINGS = {
    "is greater than": operator.gt,
    "is less than": operator.lt,
    "is at most": operator.le,
    "is at least": operator.ge,
}
EMPTINESS = ("is empty", "is not empty")
_OPERATORS = (*EMPTINESS, "equals", "is in", *_ORDERINGS)
_NUMERAL = re.compile(r"[+-]?\d+(\.\d+)?")
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")

Joined = list[tuple[str, Condition]]  # each term with the word before it


def parse_condition(text: str, file: str) -> Condition:
    """Read a condition that stands alone, outside any document."""
    return read_condition(Words(Entry(1, text), file))


def read_condition(words: Words) -> Condition:
    """Read the rest of a line as a condition or, if the line ends here, the list beneath it."""
    if words.peek():
        return _join(_line(words, "and"))
    first, *others = words.nested()
    terms = _line(first, "and")
    for line in others:
        terms += _line(line, line.choose("and", "or"))
    return _join(terms)


def _line(words: Words, joiner: str) -> Joined:
    terms: Joined = []
    while True:
        negated = words.accept("not")
        grouped = words.accept("either") or (negated and not words.peek())
        if grouped and words.peek():
            raise words.expected("the terms of `either` in a list beneath it")
        term = read_condition(words) if grouped else _comparison(words)
        terms.append((joiner, Junction("not", (term,)) if negated else term))
        if grouped:
            return terms
        if words.peek() in ("", "."):
            words.end()
            return terms
        joiner = words.choose("and", "or")


def _comparison(words: Words) -> Comparison:
    start = words.position
    field = words.dotted()
    chosen = words.choose(*_OPERATORS)
    values = (
        () if chosen in EMPTINESS else words.values() if chosen == "is in" else (words.value(),)
    )
    return Comparison(words.line, field, chosen, values, words.since(start))


def _join(terms: Joined) -> Condition:
    """Group terms so that `and` binds tighter than `or`."""
    groups: list[list[Condition]] = [[]]
    for joiner, term in terms:
        if joiner == "or":
            groups.append([])
        groups[-1].append(term)

    def joined(word: Literal["and", "or"], parts: list[Condition]) -> Condition:
        return parts[0] if len(parts) == 1 else Junction(word, tuple(parts))

    return joined("or", [joined("and", group) for group in groups])


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for term in condition.terms:
            yield from comparisons(term)


def describe(condition: Condition) -> str:
    """Write a condition on one line."""
    if isinstance(condition, Comparison):
        return condition.text
    terms = [
        describe(term) if isinstance(term, Comparison) else f"({describe(term)})"
        for term in condition.terms
    ]
    return f"not {terms[0]}" if condition.word == "not" else f" {condition.word} ".join(terms)


def decide(condition: Condition, look_up: Callable[[Name], Any]) -> bool | None:
    if isinstance(condition, Comparison):
        values = [look_up(v) if isinstance(v, Name) else v for v in condition.values]
        return _compare(look_up(condition.field), condition.operator, values)
    outcomes = [decide(term, look_up) for term in condition.terms]
    if condition.word == "not":
        return None if outcomes[0] is None else not outcomes[0]
    decisive = condition.word == "or"
    return decisive if decisive in outcomes else None if None in outcomes else not decisive


def _compare(left: Any, how: str, values: list[Any]) -> bool | None:
    if how in EMPTINESS:
        content = left.strip() if isinstance(left, str) else left
        empty = content is None or (isinstance(content, Sized) and not content)
        return empty == (how == "is empty")
    if left is None or None in values:
        return None
    right = values[0]
    if isinstance(left, list | dict) and not any(isinstance(each, list | dict) for each in values):
        return None
    if how == "equals":
        return _equal(left, right)
    if how == "is in":
        members = right if len(values) == 1 and isinstance(right, list | tuple) else values
        return any(_equal(left, member) for member in members)
    pair: tuple[Any, Any] = (_number(left), _number(right))
    if all(isinstance(side, str) and _ISO_MOMENT.match(side) for side in (left, right)):
        pair = (left, right)
    return None if None in pair else bool(_ORDERINGS[how](*pair))


def _equal(left: Any, right: Any) -> bool:
    if isinstance(left, bool) or isinstance(right, bool):
        return str(left).lower() == str(right).lower()
    if isinstance(left, str) == isinstance(right, str):
        return bool(left == right)
    return _number(left) is not None and _number(left) == _number(right)


def _number(value: Any) -> Decimal | None:
    # A spreadsheet's cells arrive as text, and "650" is meant as a number.
    if is_number(value) or (isinstance(value, str) and _NUMERAL.fullmatch(value.strip())):
        number = Decimal(str(value))
        return None if number.is_nan() else number
    return None
