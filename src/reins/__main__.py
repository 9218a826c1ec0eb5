"""The `reins` program."""

import atexit
import gc
import warnings
from typing import NoReturn


def main() -> NoReturn:
    # Turns and imports make many objects and hardly any cycles, so collecting often is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Code that is parsed only to be compared has no file name, and its style is not our concern.
    warnings.filterwarnings("ignore", category=SyntaxWarning, module="<unknown>")
    from reins import cli

    cli.main()


if __name__ == "__main__":
    main()
