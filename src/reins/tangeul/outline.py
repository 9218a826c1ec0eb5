"""From Markdown to the nested list items that are a document's code."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from reins.tangeul.syntax import TangeulError

if TYPE_CHECKING:
    from markdown_it.token import Token

MAX_CHARACTERS = 2_000_000
MAX_DEPTH = 20
_SECTION = re.compile(r"tang(?:l|eul)\s*:\s*(.*)", re.IGNORECASE | re.DOTALL)


class Entry(Struct):
    """A section's heading or a list item, with the items beneath it."""

    line: int
    text: str = ""
    children: list[Entry] = []


def outline(source: str, file: str) -> list[Entry]:
    """Return the `tangl:` sections of a document, without any commentary."""
    from markdown_it import MarkdownIt

    if len(source) > MAX_CHARACTERS:
        raise TangeulError(file, 1, f"longer than {MAX_CHARACTERS:,} characters; split it")
    # Without the `code` rule, a list indented by a tab is still a list. The parser drops what
    # lies deeper than maxNesting without a word, so our own limit must be met first.
    markdown = MarkdownIt("commonmark", {"maxNesting": 4 * MAX_DEPTH}).disable(["code", "inline"])
    tokens = markdown.parse(source.removeprefix("\ufeff"))
    return [_without_struck(section) for section in _sections(tokens, file)]


def _sections(tokens: Sequence[Token], file: str) -> list[Entry]:
    sections: list[Entry] = []
    open_entries: list[Entry] = []  # the section, then each list item that is still open
    last_number: dict[int, int] = {}  # by the line of the list's parent
    quoted = 0
    for index, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 0
        if token.type.startswith("blockquote"):
            quoted += token.nesting
        elif quoted:
            continue
        elif token.type == "heading_open" and token.level == 0:
            if named := _SECTION.fullmatch(tokens[index + 1].content):
                if token.tag != "h2":
                    raise TangeulError(file, line, f"expected `## tangl:{named[1]}`, with two #")
                sections.append(Entry(line, named[1]))
                open_entries = [sections[-1]]
            elif token.tag in ("h1", "h2"):
                open_entries = []
        elif open_entries and token.type == "list_item_open":
            parent = open_entries[-1]
            if len(open_entries) > MAX_DEPTH:
                raise TangeulError(file, line, f"nested more than {MAX_DEPTH} deep; flatten it")
            if token.info:
                expected = last_number.get(parent.line, 0) + 1
                if int(token.info) > expected:
                    raise TangeulError(file, line, f"a gap in the numbering; expected {expected}.")
                last_number[parent.line] = expected
            opening = tokens[index + 1 : index + 3]
            text = opening[1].content if opening[0].type == "paragraph_open" else ""
            parent.children.append(Entry(line, text.replace("\n", " ")))
            open_entries.append(parent.children[-1])
        elif open_entries and token.type == "list_item_close":
            open_entries.pop()
    return sections


def _without_struck(entry: Entry) -> Entry:
    kept = [_without_struck(child) for child in entry.children if not child.text.startswith("~~")]
    return Entry(entry.line, entry.text, kept)
