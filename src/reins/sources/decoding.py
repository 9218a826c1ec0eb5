"""From a file's bytes to its text: Unicode or Excel's Western code page, and else a refusal."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

import chardet

from reins.errors import SourceError
from reins.sources.records import MAX_ITEM_CHARACTERS, Reading, too_large

_WESTERN = "cp1252"
_UNICODE = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be"
# chardet often mistakes these for one another. It is offered them only lest they pass for Western.
_OTHERS = (
    "ascii cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 cp874 cp932 gb18030 cp949 big5"
    " mac_roman cp850"
)
_HEAD_BYTES = 200_000
_BLOCK_BYTES = 65_536


@contextmanager
def opened_as_text(reading: Reading, newline: str | None = None) -> Iterator[TextIO]:
    """Open a file as seekable text. A byte that does not belong is an error naming its line."""
    file = reading.file
    encoding = reading.encoding or _encoding_of(file, reading.name)
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline=newline)
    except LookupError:
        raise SourceError(f"items.encoding: unknown encoding `{encoding}`; try `cp1252`") from None
    try:
        yield text
    except UnicodeDecodeError as error:
        line = _line_at(file, file.tell() - len(error.object) + error.start)
        raise SourceError(
            f"{reading.name}:{line}: not {encoding} text; save it as UTF-8, or set `encoding` under"
            ' [items], such as "cp1252" for a file from a Western European or American Windows'
        ) from None
    finally:
        if not file.closed:
            text.detach()


def lines_of(text: TextIO, name: str) -> Iterator[str]:
    """Yield lines, never holding one that is past the limit on an item's size."""
    number = 0
    while line := text.readline(MAX_ITEM_CHARACTERS + 3):
        number += 1
        if len(line) > MAX_ITEM_CHARACTERS + 2:
            raise too_large(f"{name}:{number}")
        yield line if number > 1 else line.removeprefix("\ufeff")


def _encoding_of(file: BinaryIO, name: str) -> str:
    """Where chardet's answer cannot be trusted, return UTF-8, which fails at the first bad line."""
    file.seek(0)
    head = file.read(_HEAD_BYTES + 1)  # the extra byte tells chardet that the file goes on
    found = chardet.detect(
        head,
        max_bytes=_HEAD_BYTES,
        include_encodings=f"{_UNICODE} {_WESTERN} {_OTHERS}".split(),
        no_match_encoding=None,
        compat_names=False,
    )
    encoding, kind = found["encoding"], found["mime_type"]
    # "octet-stream" is also its word for a log with colours.
    if not encoding and kind not in (None, "text/plain", "application/octet-stream"):
        raise SourceError(
            f"{name}: not text, but {kind}; convert it to text, leave it out,"
            " or set `format` under [items]"
        )
    # It calls UTF-8 with one stray byte Western too, and that reading would garble every accent.
    is_western = encoding == _WESTERN and head.decode(errors="ignore").isascii()
    return encoding if encoding and (encoding in _UNICODE.split() or is_western) else "utf-8"


def _line_at(file: BinaryIO, offset: int) -> int:
    file.seek(0)
    sizes = (min(_BLOCK_BYTES, offset - start) for start in range(0, offset, _BLOCK_BYTES))
    return 1 + sum(file.read(size).count(b"\n") for size in sizes)
