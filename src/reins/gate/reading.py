"""Finding the answer in what a model wrote. Nothing is mended, and nothing is guessed."""

import json
import math
import re
from typing import Any, NamedTuple

import msgspec

from reins import lazy
from reins.gate.facts import Fact
from reins.gate.paths import WHOLE, Step, write_path
from reins.gate.wrapping import (
    REASONING,
    after_reasoning,
    end_of_reasoning,
    fenced_blocks,
    unquoted_tags,
)
from reins.text import encodable

MAX_ANSWER_CHARACTERS = 10_000_000
MAX_DEPTH = 100
VALID_JSON = "complete, valid JSON"
_PLAIN_CHARACTERS = 300  # too few for an integer that a double cannot hold
MAX_MARKS = 100_000  # brackets, fences and tags in the prose around a JSON answer

_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
_FENCE = "(?:`{3,}+|~{3,}+)"
_MARK = lazy.pattern(
    rf"""(?P<fence>{_FENCE}[a-zA-Z]*+) | (?P<opens>[{{\[]) | (?P<closes>[}}\]])
        | (?<!`)(?:<(?P<thinks>{REASONING})> | (?P<thought></{REASONING}>))""",
    re.VERBOSE,
)
# A string, perhaps cut off, a number or a constant, with the rest of the reply or fence to itself.
_LONE_VALUE = lazy.pattern(
    rf"""\s*+( "(?:[^"\\\n]|\\.)*+"?+ | -?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?
        | true | false | null | NaN | -?Infinity )(?=\s*+(?:{_FENCE}|\Z))""",
    re.VERBOSE,
)
# How JSON begins, or a botched attempt at it; any other bracket is prose.
_MEANT_AS_JSON = lazy.pattern(
    r"""\{\s*+(?:["'\u201c/#}]|[\w-]++\s*+:) | \[\s*+(?:[{\["'\]\d-]|(?:true|false|null|NaN)\b)""",
    re.VERBOSE,
)
_FLAT_LIST = lazy.pattern(r'\[(?:[^\[\]{}"<]|"[^\[\]"\\]*+"){0,1000}\]')
_CLINGS = lazy.pattern(r"(?<=[\w\]])(?<!json)\[\d++\]|\[\d++\]\(")  # as in `bins[0]`, or a link
# What is left of an outer object or list whose opening is lost.
_KEY_BEFORE = lazy.pattern(r'(?:^|,)\s*+"[^"\n]*+"\s*+:\s*+\Z', re.MULTILINE)
_MORE_AFTER = lazy.pattern(r'\s*+(?:[}\]]|,\s*+["{\[])')


class Unreadable(Exception):
    def __init__(self, where: str, expected: str, actual: Any) -> None:
        self.fact = Fact(where, expected, actual)


class Answer(msgspec.Struct, frozen=True):
    value: Any
    json: str  # compact, with every number as it was written


def read_text(raw: str) -> Answer:
    return _as_answer(_without_reasoning(raw).strip())


def read_code(raw: str) -> Answer:
    """Read the one fenced block of a reply, or the whole reply if it has none."""
    text = _without_reasoning(raw)
    blocks = {block.code for block in fenced_blocks(text)}
    if None in blocks or (not blocks and text.lstrip().startswith("```")):
        raise Unreadable(WHOLE, "a closing fence on a line of its own", "a block that never ends")
    if len(blocks) > 1:
        raise Unreadable(WHOLE, "one fenced block of code", f"{len(blocks)} different blocks")
    return _as_answer((blocks.pop() or "") if blocks else text.lstrip("\r\n"))


def read_json(raw: str, wants_object: bool = False) -> Answer:
    """Read the whole reply as JSON or, failing that, the one JSON value that it contains."""
    if answer := _plainly(raw):
        return answer
    text = _screened(raw)
    try:
        try:
            return _strictly(text)
        except json.JSONDecodeError:
            return _strictly(_only_value(text, wants_object))
    except RecursionError:
        raise Unreadable(WHOLE, f"at most {MAX_DEPTH} levels of nesting", "more") from None


def _plainly(raw: str) -> Answer | None:
    """Read short, tidy JSON at once. None means only that a closer look is needed."""
    if len(raw) > _PLAIN_CHARACTERS or raw.count("[") + raw.count("{") >= MAX_DEPTH:
        return None
    try:
        value, written = _decode(raw), msgspec.json.format(raw, indent=-1)
    except ValueError:
        return None
    # What is written back the same has no repeated key, and no number that has changed.
    return Answer(value, written) if _encode(value).decode() == written else None


def _screened(raw: str) -> str:
    if len(raw) > MAX_ANSWER_CHARACTERS:
        raise Unreadable(WHOLE, f"at most {MAX_ANSWER_CHARACTERS:,} characters", len(raw))
    _inspect(raw, ())
    return raw.removeprefix("\ufeff")


def _without_reasoning(raw: str) -> str:
    if (text := after_reasoning(_screened(raw))) is None:
        raise _still_reasoning()
    return text


def _still_reasoning() -> Unreadable:
    return Unreadable(WHOLE, "an answer after the reasoning", "reasoning that never ends")


def _as_answer(text: str) -> Answer:
    if not text.strip():
        raise Unreadable(WHOLE, "an answer", "")
    return Answer(text, msgspec.json.encode(text).decode())


class _RepeatedKey(Exception):
    pass


class _Conflict(NamedTuple):
    """Stands in for a key's value when an object gives that key two different ones."""

    first: Any
    second: Any


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return members


def _with_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        first = members.setdefault(key, value)
        if first is not value and not isinstance(first, _Conflict) and first != value:
            members[key] = _Conflict(first, value)
    return members


def _integer(digits: str) -> int | float:
    return int(digits) if math.isfinite(double := float(digits)) else double


_VALUES = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_int=_integer)
# For comparing: numbers stay digits, since == takes true for 1, and two long fractions for one.
_AS_WRITTEN = json.JSONDecoder(
    object_pairs_hook=_with_repeats,
    parse_int=msgspec.Raw,
    parse_float=msgspec.Raw,
    parse_constant=msgspec.Raw,
)


def _strictly(text: str) -> Answer:
    try:
        value = _VALUES.decode(text)
    except _RepeatedKey:
        _inspect(each_key_once := _AS_WRITTEN.decode(text), ())
        return _strictly(msgspec.json.encode(each_key_once).decode())
    _inspect(value, ())
    return Answer(value, msgspec.json.format(text, indent=-1))


def _inspect(value: Any, steps: tuple[Step, ...]) -> None:
    """Refuse what Python's parser lets through but no other program would read the same way."""
    kind = type(value)
    if kind is str:
        if (spelled := encodable(value)) != value:
            raise Unreadable(write_path(steps), "valid Unicode", spelled)
    elif kind is dict or kind is list:
        if len(steps) >= MAX_DEPTH:
            raise RecursionError
        for step, member in value.items() if kind is dict else enumerate(value):
            if isinstance(step, str) and not step.isascii():
                _inspect(step, steps)
            if type(member) is not int:
                _inspect(member, (*steps, step))
    elif kind is float and not math.isfinite(value):
        raise Unreadable(write_path(steps), "a finite number", json.dumps(value))
    elif kind is _Conflict:
        for member in value:
            _inspect(member, steps)
        given = " and ".join(msgspec.json.encode(member).decode() for member in value)
        raise Unreadable(write_path(steps), "this key once", f"two values: {given}")


def _only_value(text: str, wants_object: bool) -> str:
    """Return the text of the JSON value that stands among prose, fences and reasoning."""
    try:
        found = _values_from(text, 0, wants_object)
    except _Broken as broken:
        # A draft within reasoning may be broken; the answer may not.
        tags = unquoted_tags(text, broken.start, len(text))
        closing = next((tag for tag in tags if tag["closes"] and tag.start() >= broken.end), None)
        if not closing:
            raise
        found = _values_from(text, closing.start(), wants_object)
    if not found:
        raise Unreadable(WHOLE, "a JSON object" if wants_object else "JSON", text.strip())
    if any(other.as_written != found[0].as_written for other in found[1:]):
        raise Unreadable(WHOLE, "one JSON value", f"{len(found)} values that differ")
    return found[0].text


class _Found(NamedTuple):
    text: str
    as_written: Any


class _Broken(Unreadable):
    def __init__(self, problem: str, start: int, end: int) -> None:
        super().__init__(WHOLE, VALID_JSON, problem)
        self.start, self.end = start, end


def _values_from(text: str, at: int, wants_object: bool) -> list[_Found]:
    """Walk the reply once, left to right, and collect the values that follow its reasoning."""
    found: list[_Found] = []
    unclosed = 0  # brackets of prose, or of something too broken to look like JSON
    may_stand_alone = True
    for _ in range(MAX_MARKS):
        if may_stand_alone and (lone := _LONE_VALUE.match(text, at)):
            found.append(_value_at(text, lone.start(1)))
            at = lone.end()
        if not (mark := _MARK.search(text, at)):
            return found
        (start, at), kind = mark.span(), mark.lastgroup
        may_stand_alone = kind not in ("opens", "closes")
        if kind == "thinks":
            if (end := end_of_reasoning(text, mark[kind], at)) is None:
                raise _still_reasoning()
            at = end
        elif kind == "thought":
            found, unclosed = [], 0
        elif kind == "fence":
            unclosed = 0
        elif kind == "closes":
            unclosed = max(0, unclosed - 1)
        elif (wants_object or _CLINGS.match(text, start)) and (
            aside := _FLAT_LIST.match(text, start)
        ):
            at = aside.end()  # a footnote mark, a link or a subscript
        elif not _MEANT_AS_JSON.match(text, start):
            unclosed += 1
        else:
            found.append(_value_at(text, start))
            at = start + len(found[-1].text)
            before = text[max(0, start - 200) : start]
            if unclosed or _KEY_BEFORE.search(before) or _MORE_AFTER.match(text, at):
                raise _Broken("a part of a broken object or list", start, at)
    raise Unreadable(WHOLE, f"at most {MAX_MARKS:,} brackets, fences and tags around JSON", "more")


def _value_at(text: str, start: int) -> _Found:
    try:
        value, end = _AS_WRITTEN.raw_decode(text, start)
    except json.JSONDecodeError as error:
        there = text[error.pos : error.pos + 30]
        place = f"at {there!r}" if there.strip() else "at the end"
        # A string that never ends takes in any tag that follows.
        end = len(text) if error.msg.startswith("Unterminated") else error.pos
        raise _Broken(f"{error.msg.removesuffix(' at')} {place}", start, end) from None
    return _Found(text[start:end], value)
