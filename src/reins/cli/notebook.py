"""Showing results in IPython and Jupyter in the words that the commands use."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from reins.cli.viewing import describe_log
from reins.drivers.viewing import Logged
from reins.lazy import load
from reins.text import inert

# By a result's class, the function that describes it. Each is imported when first shown.
_DESCRIBED = {
    "ledger.reports.Status": "viewing.describe_status",
    "drivers.trying.items.Tried": "trying.describe_tried",
    "drivers.trying.comparison.Comparison": "comparing.describe_comparison",
    "drivers.inspecting.Checked": "describing.describe_checked",
    "drivers.probe.run.Probed": "trust.describe_probe",
    "drivers.viewing.Logged": "notebook.describe_turn",
}


def register() -> None:
    """Teach the running IPython, if there is one, how to show a cell's result."""
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        formatter = shell.display_formatter.formatters["text/plain"]
        for kind, describer in _DESCRIBED.items():
            formatter.for_type(f"reins.{kind}", partial(_show, describer))


def describe_turn(turn: Logged) -> str:
    return describe_log([turn], prompts=False)


def _show(describer: str, value: Any, printer: Any, _: bool) -> None:
    describe: Callable[[Any], str] = load("reins.cli", describer)
    printer.text(inert(describe(value)))
