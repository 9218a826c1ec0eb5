"""Telling a user's own code from Python's, from installed packages' and from reins's."""

import os
from functools import cache
from pathlib import Path


def is_user_code(file: str) -> bool:
    """Say whether the file of a module or a frame is the user's. A notebook's cell is."""
    return not file.startswith("<frozen") and not os.path.realpath(file).startswith(_installed())


@cache
def _installed() -> tuple[str, ...]:
    import site
    import sysconfig

    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(f"{Path(each).resolve()}/" for each in [*libraries, Path(__file__).parent])
