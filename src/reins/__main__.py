"""The `reins` program."""

import atexit
import gc
import time
import warnings
from typing import NoReturn


def main() -> NoReturn:
    # Turns and imports make many objects and hardly any cycles, so collecting often is wasted.
    gc.set_threshold(50_000)
    atexit.register(_spare_the_last_collection)
    # Code that is parsed only to be compared has no file name, and its style is not our concern.
    warnings.filterwarnings("ignore", category=SyntaxWarning, module="<unknown>")
    from reins import cli

    cli.main()


def _spare_the_last_collection() -> None:
    """Only a quick command gains by it, and one that has loaded torch would report leaks."""
    if time.process_time() < 1:
        gc.freeze()


if __name__ == "__main__":
    main()
