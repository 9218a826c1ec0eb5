"""`doctor`."""

from typing import TYPE_CHECKING

from reins.cli.app import App, command
from reins.cli.output import table

if TYPE_CHECKING:
    from reins.drivers.doctor import Diagnosis


@command()
def doctor(app: App) -> None:
    """Show which backends are usable here, and the fix for the rest."""
    from reins.drivers.doctor import diagnose

    app.out.show(diagnose(), _describe)


def _describe(diagnoses: list[Diagnosis]) -> str:
    return table(
        (f"{each.backend}:", "usable" if each.usable else "not usable", each.fix or "")
        for each in diagnoses
    )
