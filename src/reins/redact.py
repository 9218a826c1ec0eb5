"""Keeping keys out of whatever is shown or stored."""

import os
import re
from collections.abc import Iterable

from reins import lazy

_SECRET_NAME = lazy.pattern(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(AUTH|PASS|PAT)(_|$)", re.I)
_PASSWORD_IN_URL = lazy.pattern(r"(?<=://)[^/\s@:]{0,200}:[^/\s@]{1,500}(?=@)")
# Anything shorter is a placeholder such as "none", and hiding it would mangle ordinary words.
SHORTEST_KEY = 8
SHORTEST_REAL_KEY = 16
HIDDEN = "[hidden]"


def is_secret(name: str, value: str) -> bool:
    """Say whether an environment variable holds, or may hold, a credential."""
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value))


def hide(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, HIDDEN)
    return text


def redact(text: str) -> str:
    """Hide every credential of the environment, and passwords in URLs."""
    keys = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    return _PASSWORD_IN_URL.sub(HIDDEN, hide(text, sorted(keys, key=len, reverse=True)))


def real_keys() -> list[str]:
    secrets = (value.strip() for name, value in os.environ.items() if is_secret(name, value))
    # A short value, or a path, may be a setting that an honest answer contains.
    return [key for key in secrets if len(key) >= SHORTEST_REAL_KEY and key[0] != "/"]


def hide_real_keys(text: str) -> str:
    """Hide only what is surely a key, for text that must otherwise stay as it is."""
    return hide(text, real_keys())
