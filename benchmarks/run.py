"""Run the benchmarks, and print the tables of docs/benchmarks.md."""

import argparse
import compileall
import importlib.util
from concurrent.futures import ProcessPoolExecutor

ALL = [
    "loop",
    "commands",
    "interpreter",
    "readers",
    "quoted",
    "answers",
    "workspace",
    "agents",
    "audit",
    "pages",
    "interfaces",
    "soak",
    "cluster",
]
WHEN_NAMED = ["peers"]  # it installs other libraries


def rows_of(name: str, quick: bool) -> list[tuple[str, str]]:
    return importlib.import_module(name).run(quick)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    choices = f"some of: {' '.join(ALL)}; and only when named: {' '.join(WHEN_NAMED)}"
    parser.add_argument("names", nargs="*", default=ALL, help=choices)
    parser.add_argument("--quick", action="store_true", help="use small inputs")
    options = parser.parse_args()
    # As an installed package is, and whatever PYTHONDONTWRITEBYTECODE says.
    compileall.compile_dir(importlib.util.find_spec("reins").submodule_search_locations[0], quiet=1)
    for name in options.names:
        print(f"\n## {name}\n\n| Measured | Result |\n|---|---|", flush=True)
        # A child's peak memory starts at its parent's, so one benchmark would swell the next's.
        with ProcessPoolExecutor(1) as apart:
            for measured, result in apart.submit(rows_of, name, options.quick).result():
                print(f"| {measured} | {result} |", flush=True)
