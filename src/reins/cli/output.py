"""Results to stdout, and everything else to stderr."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO, TextIO

import msgspec

from reins.text import encodable, inert, one_line


def tell(message: str) -> None:
    print(inert(message), file=sys.stderr, flush=True)


class Output:
    """Always UTF-8, whatever the locale, so that a prompt has the same bytes everywhere."""

    def __init__(self, stream: TextIO) -> None:
        self.as_json = False
        self._stream = stream

    @property
    def binary(self) -> BinaryIO:
        return self._stream.buffer

    def show[T](self, value: T, as_text: Callable[[T], str], verbatim: bool = False) -> None:
        """Print a result. `verbatim` text keeps its control characters, except on a terminal."""
        if self.as_json:
            self.binary.write(msgspec.json.encode(value) + b"\n")
        else:
            text = as_text(value)
            self.line(encodable(text) if verbatim and not self._stream.isatty() else inert(text))

    def line(self, text: str) -> None:
        self.binary.write(f"{text}\n".encode())

    def flush(self) -> None:
        self._stream.flush()


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)
