"""What models put around an answer: reasoning before it, and fences round it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reins import lazy

REASONING = "(?i:think|thinking|thought|reasoning)"

_OPENING_TAG = lazy.pattern(rf"\s*+<({REASONING})>")
_CLOSING_TAG = lazy.pattern(rf"</{REASONING}>")
_TAG_OR_QUOTATION = lazy.pattern(
    rf"""<(?P<closes>/?)(?P<tag>{REASONING})>
        | (?<!\\)"(?:[^"\\\n]|\\.)*+" | `[^`\n]++` | (?<!\w)[bfr]{{0,2}}'[^'\n]*+'""",
    re.VERBOSE,
)
# A tag that ends its line, or else is not placed like a word in a sentence.
_SETS_APART = lazy.pattern(r"</\w++>[ \t]*+\r?\n\s*+\S|(?<![\w,:] )(?<!\()<")
_FENCE = lazy.pattern(r"^([ \t]*+)(`{3,}+|~{3,}+)([^`\n]*+)$", re.MULTILINE)
_CODE_INDENT = 4  # as in Markdown, a fence indented this far is part of the code


class Block(NamedTuple):
    start: int
    end: int
    code: str | None  # None if the fence never closes


def after_reasoning(text: str) -> str | None:
    """Return what follows the reasoning, if any; None if the reasoning never ends."""
    at = 0 if _OPENING_TAG.match(text) else _end_of_untagged_reasoning(text)
    while opening := _OPENING_TAG.match(text, at):
        if (end := end_of_reasoning(text, opening[1], opening.end())) is None:
            return None
        at = end
    return text[at:]


def end_of_reasoning(text: str, tag: str, start: int) -> int | None:
    found = text.find(closing := f"</{tag}>", start)
    return None if found < 0 else found + len(closing)


def unquoted_tags(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    return (mark for mark in _TAG_OR_QUOTATION.finditer(text, start, end) if mark["tag"])


def _end_of_untagged_reasoning(text: str) -> int:
    """Find the closing tag of a chat template's opening one, as against one in the answer."""
    if not _CLOSING_TAG.search(text):
        return 0
    opened = set()
    for start, end in _outside_fences(text):
        for mark in unquoted_tags(text, start, end):
            if not mark["closes"]:
                opened.add(mark["tag"])
            elif mark["tag"] not in opened and _SETS_APART.match(text, mark.start()):
                return mark.end()
    return 0


def _outside_fences(text: str) -> Iterator[tuple[int, int]]:
    at = 0
    for block in fenced_blocks(text):
        if block.code is not None:
            yield at, block.start
            at = block.end
    yield at, len(text)


def fenced_blocks(text: str) -> Iterator[Block]:
    """Yield the outermost blocks. Within one, a fence that names a language opens another."""
    opening: re.Match[str] | None = None
    depth = at = quotes_before = 0
    quotes_pair_up = not _triple_quotes(text) % 2
    for fence in _FENCE.finditer(text):
        indent, marks, language = len(fence[1].expandtabs(_CODE_INDENT)), fence[2], fence[3].strip()
        if opening is None:
            # Code that came without a fence may hold one in a docstring.
            quotes_before += _triple_quotes(text[at : fence.start()])
            if indent < _CODE_INDENT and not (quotes_pair_up and quotes_before % 2):
                opening, depth, margin, outer = fence, 1, indent, marks
        elif marks.startswith(outer) and indent < margin + _CODE_INDENT:
            depth += 1 if language else -1
            if not depth:
                code = text[opening.end() + 1 : fence.start()]
                code = re.sub(f"(?m)^ {{1,{margin}}}", "", code) if margin else code
                yield Block(opening.start(), fence.end(), code)
                opening = None
        at = fence.end()
    if opening:
        yield Block(opening.start(), len(text), None)


def _triple_quotes(text: str) -> int:
    return text.count('"""') + text.count("'''")
