"""Files in the place of those that were kept from a worker, to tell whether the quest needs one.

A rule that found no list of banned words, or a linter no settings, would give wrong verdicts and
not errors. A file's access time shows a read by any program, whatever it made of the content.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from reins.drivers.cluster.parcel import Refused


class StandIns:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._paths = {name: folder / name for name in names}
        for path in self._paths.values():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("reins did not send this file to the workers\n")
            os.utime(path, (0, path.stat().st_mtime))

    @contextmanager
    def unread(self) -> Iterator[None]:
        """Let neither the block's result nor its error count, if a stand-in has been read."""
        try:
            yield
        finally:
            for name, path in self._paths.items():
                with suppress(FileNotFoundError):
                    if path.stat().st_atime:
                        raise Refused(
                            f"the quest reads {name}, which stays behind",
                            "name it in `send` under [cluster], or in `leave` if it is not needed",
                        )
