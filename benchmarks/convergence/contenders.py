"""Each contender takes a match, and returns the answer that it accepted for each item, or None."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from recorder import Recorder, sampling, serving

from reins.quest.draft import draft_in

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "peers"))
LOOPBACK = os.environ | {"no_proxy": "127.0.0.1"}

Answers = list[dict | None]


class Match:
    """One model on the items of one task."""

    def __init__(self, recorder: Recorder, model: str, task: str, items: list[dict]) -> None:
        self.recorder, self.model, self.folder = recorder, model, HERE / "quests" / task
        self.quest = draft_in(self.folder).define()
        self.items = {item["id"]: json.dumps(item) for item in items}
        self.system = self.quest.composer.system
        self.tasks = {key: self.quest.composer.task(item) for key, item in self.items.items()}

    def complaint(self, key: str, reply: str) -> str:
        """Return the gate's facts and coaching as a validator's message; empty for a PASS."""
        gate = self.quest.gate
        judgement = gate.judge(self.items[key], reply)
        if judgement.verdict == "PASS":
            return ""
        facts = (
            f"{f.where}: expected {f.expected}, got {json.dumps(f.actual)}."
            for f in judgement.facts
        )
        return " ".join([*facts, gate.rules[judgement.root_cause].coaching])


def resampling(match: Match) -> Answers:
    def solve(key: str, task: str) -> dict | None:
        messages = [{"role": "system", "content": match.system}, {"role": "user", "content": task}]
        for retries in range(match.quest.tries):
            schema = match.quest.gate.shape.schema
            reply = match.recorder.ask(match.model, messages, schema, sampling(retries))
            if not match.complaint(key, reply["message"]["content"]):
                return json.loads(reply["message"]["content"])
        return None

    return [solve(key, task) for key, task in match.tasks.items()]


def library(name: str, match: Match) -> Answers:
    from environments import python_with

    routes = {
        "/v1/chat/completions": match.recorder.completion,
        "/complaint": lambda body: match.complaint(**body),
    }
    with serving(routes) as url:
        job = {
            "url": url,
            "model": match.model,
            "system": match.system,
            "tasks": match.tasks,
            "fields": [*match.quest.gate.shape.schema["properties"]],
            "tries": match.quest.tries,
        }
        command = [python_with(name), HERE / "reask.py", name]
        return json.loads(
            subprocess.check_output(command, input=json.dumps(job).encode(), env=LOOPBACK)
        )


def reins(match: Match, options: str = "") -> Answers:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving({"/api/chat": match.recorder.chat}) as url,
    ):
        shutil.copytree(match.folder, folder, dirs_exist_ok=True)
        Path(folder, "items.jsonl").write_text("\n".join(match.items.values()))
        model = f"ollama:{match.model}{options}"
        for words in (["loop", "--model", model, "--jobs", "1"], ["audit"]):
            command = [sys.executable, "-m", "reins", "-C", folder, *words]
            ran = subprocess.run(
                command, env=LOOPBACK | {"OLLAMA_HOST": url}, capture_output=True, text=True
            )
            if ran.returncode:
                raise SystemExit(f"reins {words[0]} failed: {ran.stdout}{ran.stderr}")
        rows = map(json.loads, Path(folder, "results.jsonl").read_text().splitlines())
        answers = {row["key"]: row["answer"] for row in rows}
    return [answers[key] for key in match.items]


CONTENDERS = {
    "resampling": resampling,
    "instructor": partial(library, "instructor"),
    "pydantic-ai": partial(library, "pydantic-ai"),
    "reins": reins,
    "reins-unnarrowed": partial(reins, options="?narrow=false"),
}
