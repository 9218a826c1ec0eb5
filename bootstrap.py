"""Set up `.venv` in this checkout, using nothing but Python, and do one thing in it.

python3 bootstrap.py demo      run examples/licenses on a small local model
python3 bootstrap.py test      run the tests; further arguments go to pytest
python3 bootstrap.py install   install everything, for work on reins itself

REINS_VENV names another folder than `.venv`, such as one for each version of Python.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / (os.environ.get("REINS_VENV") or ".venv")
PYTHON = str(HOME / "bin" / "python")


def install(*requirements: str) -> None:
    wanted = repr(requirements).encode() + (ROOT / "pyproject.toml").read_bytes()
    done = HOME / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not done.exists():
        print(f"Installing into {HOME} ...", file=sys.stderr, flush=True)
        if not (HOME / "bin" / "pip").exists():
            venv.create(HOME, with_pip=True, symlinks=True)
        if python("-m", "pip", "install", "--quiet", "--editable", *requirements):
            sys.exit("The installation failed; pip's message above says why.")
        done.touch()


def python(*arguments: str) -> int:
    with subprocess.Popen([PYTHON, *arguments], cwd=ROOT) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue  # the child got it too, and may have work to put away


def main(job: str = "", *arguments: str) -> int:
    if sys.version_info < (3, 14):  # noqa: UP036
        sys.exit("reins needs Python 3.14 or later.")
    if job == "demo":
        install(".[local]")
        code = python("-m", "reins", "-C", "examples/licenses", "loop", *arguments)
        print("\nResults: examples/licenses/results.jsonl", file=sys.stderr)
        reins = os.path.relpath(HOME / "bin" / "reins", ROOT)
        print(f"One item's turns: {reins} -C examples/licenses log click", file=sys.stderr)
        return code
    if job == "test":
        install(".[dev]")
        return python("-m", "pytest", "-q", "-n", "auto", *arguments)
    if job == "install":
        install(".[dev,local]")
        return 0
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
