"""What reins adds to a turn of a code quest, with an agent and a gate that take no time."""

import json
import subprocess
import tempfile
from pathlib import Path

from harness import REINS, measure

ITEMS = 20
QUEST = """
name = "large"
task = "{{ path }}"
model = "cmd:sh -c 'echo changed >> \\"$(grep -x package.*)\\"'"
items = { from = "items.jsonl", key = "path" }
workspace = { repo = "repo", editable = "{{ path }}" }
rules = [{ id = "runs", check = "command", run = "true" }]
"""


def turn_seconds(folder: Path, files: int) -> tuple[float, float, float]:
    """Time the first turn, which fills the pool, then one in a loop and one by hand."""
    paths = [f"package{n // 100}/module{n}.py" for n in range(files)]
    for path in paths:
        (folder / "repo" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "repo" / path).write_text(f"# {path}\n" + "value = 1\n" * 100)
    git = ["git", "-C", folder / "repo", "-c", "user.name=B", "-c", "user.email=b@mill.example"]
    for words in (["init"], ["add", "."], ["-c", "gc.auto=0", "commit", "-m", "Start"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    (folder / "quest.toml").write_text(QUEST)
    items = (json.dumps({"path": path}) for path in paths[: ITEMS + 2])
    (folder / "items.jsonl").write_text("\n".join(items))

    def reins(*words: object):
        return measure([*REINS, "-C", folder, *map(str, words)], REINS_CACHE=str(folder / "cache"))

    first = reins("loop", "--jobs", 1, "--max-items", 1).seconds
    looped = reins("loop", "--jobs", 1, "--max-items", ITEMS).seconds / ITEMS
    lent = reins("next", "--claim", "b", "--json")
    turn = json.loads(lent.out)
    Path(turn["tree"], turn["key"]).write_text("changed\n")
    return (
        first,
        looped,
        lent.seconds + reins("submit", "--key", turn["key"], "--claim", "b").seconds,
    )


def run(quick: bool) -> list[tuple[str, str]]:
    rows = []
    for files in (100, 1000 if quick else 10_000):
        with tempfile.TemporaryDirectory() as name:
            first, looped, by_hand = turn_seconds(Path(name), files)
        figure = f"{looped:.2f} s in a loop; {by_hand:.2f} s for `next` and `submit`"
        figure += f"; {first:.1f} s the first"
        rows.append((f"a turn in a repository of {files:,} files", figure))
    return rows
