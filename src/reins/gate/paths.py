"""Paths such as `people[*].name`, which say where in an answer or an item a value lies."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Final

from reins.errors import QuestError

MISSING: Final = "(missing)"
WHOLE: Final = "answer"
EACH: Final = slice(None)

Step = str | int | slice
_STEP = re.compile(r'(?:^|(?<=.)\.)([^.\[\]]+)|\[(\*|\d{1,9})\]|\[("(?:[^"\\]|\\["\\])*")\]')
_PLAIN_NAME = re.compile(r'[^.\[\]"\x00-\x1f]+')


@lru_cache(maxsize=1024)
def parse_path(path: str) -> tuple[Step, ...]:
    steps: list[Step] = []
    at = 0
    while at < len(path):
        found = _STEP.match(path, at)
        if not found:
            raise QuestError(f'`{path}` is not a path; write it like people[*].name or ["a.b"][0]')
        name, index, quoted = found.groups()
        steps.append(
            name or (json.loads(quoted) if quoted else EACH if index == "*" else int(index))
        )
        at = found.end()
    return tuple(steps)


def write_path(steps: Iterable[Step]) -> str:
    written = ""
    for step in steps:
        if not isinstance(step, str):
            written += f"[{step if isinstance(step, int) else '*'}]"
        elif _PLAIN_NAME.fullmatch(step):
            written += f".{step}"
        else:
            written += f"[{json.dumps(step, ensure_ascii=False)}]"
    return written.removeprefix(".") or WHOLE


def select(root: Any, path: str | tuple[Step, ...]) -> list[tuple[tuple[Step, ...], Any]]:
    """Return each place that a path names, with its value, or with MISSING itself."""
    route = parse_path(path) if isinstance(path, str) else path
    if len(route) == 1 and type(root) is dict and type(name := route[0]) is str:
        return [(route, root.get(name, MISSING))]  # by far the commonest path
    places: list[tuple[tuple[Step, ...], Any]] = [((), root)]
    for step in route:
        deeper: list[tuple[tuple[Step, ...], Any]] = []
        for steps, value in places:
            if step is EACH and isinstance(value, list):
                deeper += [((*steps, index), element) for index, element in enumerate(value)]
            else:
                deeper.append(((*steps, step), _child(value, step)))
        places = deeper
    return places


def _child(value: Any, step: Step) -> Any:
    if isinstance(step, str) and isinstance(value, Mapping):
        return value.get(step, MISSING)
    if isinstance(step, int) and isinstance(value, list) and step < len(value):
        return value[step]
    return MISSING
