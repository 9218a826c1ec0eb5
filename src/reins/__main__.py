"""The `reins` program."""

import atexit
import gc
from typing import NoReturn


def main() -> NoReturn:
    # Turns and imports make many objects and hardly any cycles, so collecting often is wasted.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from reins import cli

    cli.main()


if __name__ == "__main__":
    main()
