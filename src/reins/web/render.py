"""Filling the templates. Every value is escaped, so other people's text stays text."""

import threading
import time
from pathlib import Path

import minijinja

from reins.text import clip, inert, money, plural

STATIC = Path(__file__).with_name("static")
_TEMPLATES = Path(__file__).with_name("templates")


def _percent(part: float, whole: float) -> str:
    """Never round a share to all or nothing."""
    share = part / whole if whole else 0
    return f"{min(max(share, 0.001), 0.999):.1%}" if 0 < share < 1 else f"{share:.0%}"


_environment = minijinja.Environment(
    loader=lambda name: (_TEMPLATES / name).read_text(encoding="utf-8"),
    auto_escape_callback=lambda name: "html",
    undefined_behavior="strict",
    trim_blocks=True,
    lstrip_blocks=True,
    filters={
        "clip": clip,
        "clock": lambda at: time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)),
        "grouped": lambda number: "unknown" if number is None else f"{number:,.0f}",
        "money": money,
        "of": _percent,
        "plural": plural,
    },
)
# The environment holds a lock of its own while it calls a filter, which needs Python's.
_one_at_a_time = threading.Lock()


def render(template: str, **values: object) -> str:
    with _one_at_a_time:
        return inert(_environment.render_template(f"{template}.html", **values))
