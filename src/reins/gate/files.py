"""Reading a reply that gives whole files: each a fenced block under a line with its path."""

import re

from reins import lazy
from reins.gate.paths import WHOLE
from reins.gate.reading import Unreadable, read_text
from reins.gate.wrapping import fenced_blocks

INSTRUCTION = (
    "Reply with the whole new text of each file that you change: its path alone on a line, then"
    " the text in one fenced block."
)
_PATH_LINE = lazy.pattern(
    r"[#*`\s]*(?:(?i:file|path):[*`\s]*)?(?:\./)?([^\s`*\0]*[^\s`*:.\0])[*`:\s]*"
)


def read_files(raw: str, only: str | None) -> dict[str, str]:
    """Return each file's text by its path. A lone block needs none if `only` one may be edited."""
    text = read_text(raw).value
    blocks = list(fenced_blocks(text))
    files: dict[str, str] = {}
    for block, after in zip(blocks, [0, *(each.end for each in blocks)], strict=False):
        line = text[after : block.start].rstrip().rpartition("\n")[2][-1000:]
        named = _PATH_LINE.fullmatch(line)
        path = named[1] if named else None
        if only and len(blocks) == 1 and not (path and re.search(r"[./]", path)):
            path = only
        if block.code is None:
            raise Unreadable(WHOLE, "a closing fence", "a fenced block that never ends")
        if path is None:
            raise Unreadable(WHOLE, "a file's path on the line above each fenced block", line)
        if files.setdefault(path, block.code) != block.code:
            raise Unreadable(path, "each file once", "two different texts")
    if not files:
        raise Unreadable(WHOLE, "a path, then the file's text in a fenced block", text)
    return files
