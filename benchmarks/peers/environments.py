"""Each peer library in a virtual environment of its own, because their requirements conflict."""

import os
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reins-peers"
REQUIREMENTS = {
    "instructor": ["instructor==1.18.0", "openai[aiohttp]", "uvloop"],
    "pydantic-ai": ["pydantic-ai-slim[openai]==2.85.0", "openai[aiohttp]", "uvloop"],
    "curator": ["bespokelabs-curator==0.1.31"],
    "inspect": ["inspect-ai==0.3.299", "openai[aiohttp]"],
}
# Curator pins releases of these that do not run on Python 3.14.
OVERRIDES = {"curator": ["pandas>=2.3.3,<3", "datasets>=4.4"]}


def python_with(name: str) -> Path:
    """Return the Python that has this peer, installing it unless that was done before."""
    folder, wanted = HOME / name, " ".join(REQUIREMENTS[name])
    python, receipt = folder / "bin/python", folder / "installed.txt"
    if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        (overrides := folder / "overrides.txt").write_text("\n".join(OVERRIDES.get(name, [])))
        install = [*uv, "pip", "install", "--python", python, "--overrides", overrides]
        subprocess.run([*install, *REQUIREMENTS[name]], check=True)
        receipt.write_text(wanted)
    return python


if __name__ == "__main__":
    for name in sys.argv[1:] or REQUIREMENTS:
        print(python_with(name), flush=True)
