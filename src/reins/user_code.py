"""Telling a user's own code from Python's, from installed packages' and from reins's."""

from functools import cache


def is_user_code(file: str) -> bool:
    """Say whether the file of a module or a frame is the user's. A notebook's cell is."""
    return not file.startswith(_installed())


@cache
def _installed() -> tuple[str, ...]:
    import site
    import sysconfig

    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return "<frozen", __file__.removesuffix("user_code.py"), *(f"{each}/" for each in libraries)
