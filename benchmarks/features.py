"""What interfaces.py times, in its order, and the worked quest that it is timed on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from harness import QUEST, REINS, measure, serving, write_quest

NEEDS_A_PERSON = """
[[rules]]
id = "ends-in-seven"
level = "review"
check = "avoids"
field = "email"
pattern = "7@"
"""
MESSAGE = '\nmsgid "Write to user{n}@mill.example."\nmsgstr ""\n'
CATALOGUE = 'msgid ""\nmsgstr "Language: de\\n"\n'
ANSWER = '{"email": "user1@mill.example"}'
MODELS = ["openai:a", "openai:b"]


class Feature(NamedTuple):
    """`n` counts the repeats from 1, so that each can act on an item of its own."""

    name: str
    command: str | None
    python: Callable[[Any, int], object] | None = None
    web: Callable[[int], str] | None = None  # a path and, after a space, a form to post
    mcp: str | None = None
    reads_all: bool = False
    prepare: Callable[[], object] = lambda: None
    stdin: str = ""
    codes: tuple[int, ...] = (0,)


def build(folder: Path, count: int) -> Path:
    """Work a quest to its end: 70% PASS, 20% DONE and 10% REVIEW. Its catalogue is a quest too."""
    write_quest(folder, count)
    (folder / "quest.toml").write_text(f"tries = 1\n{QUEST}{NEEDS_A_PERSON}")
    (catalogue := folder / "catalogue").mkdir()
    settings = QUEST.replace('"items.jsonl", key = "id"', '"de.po"')
    (catalogue / "quest.toml").write_text(
        settings.replace('"text"', '"source"').replace("{{ text", "{{ source")
    )
    with (catalogue / "de.po").open("w") as file:
        file.write(CATALOGUE)
        file.writelines(MESSAGE.format(n=n) for n in range(count // 10))
    for each in (folder, catalogue):
        with serving() as url:  # a new one, since it slips only once for each item
            measure([*REINS, "-C", each, "loop", "--jobs", "64"], OPENAI_BASE_URL=url)
    return folder


def edit_the_manual() -> None:
    path = Path("quest.toml")
    path.write_text(path.read_text().replace("You extract", "Please. You extract"))


def edit_a_tenth_of_the_items() -> None:
    with Path("items.jsonl").open() as old, Path("edited").open("w") as new:
        for n, item in enumerate(map(json.loads, old)):
            item["text"] += " Thank you." * (n % 10 == 3)
            print(json.dumps(item), file=new)
    Path("edited").replace("items.jsonl")


def export_as(kind: str) -> Feature:
    command, name = f"export --out out.{kind}", f"out.{kind}"
    return Feature(f"`export`, {kind}", command, lambda q, n: q.export(name), reads_all=True)


def export_the_catalogue(quest: Any, n: int) -> None:
    quest.load("catalogue").export("out.po")


def take_a_turn(quest: Any, n: int) -> None:
    quest.submit(quest.next().key, ANSWER)


FEATURES = [
    Feature("`status`", "status", lambda q, n: q.status(), lambda n: "?", "status"),
    Feature("`list`, 50", "list --limit 50", lambda q, n: q.list(limit=50), lambda n: "items"),
    Feature("`log`", "log k5", lambda q, n: q.log("k5"), lambda n: "item?id=6"),
    Feature("`rules`", "rules", lambda q, n: q.rules(), lambda n: "gate", "rules"),
    Feature("`check`", "check", lambda q, n: q.check()),
    Feature("`explain`", "explain", lambda q, n: q.explain()),
    Feature("`doctor`", "doctor"),
    Feature("`init`", "init contacts new{n}"),
    Feature("`report`", "report --out report{n}.html"),
    Feature("`probe`", "probe", lambda q, n: q.probe(), codes=(0, 1)),
    Feature(
        "`try`, an answer",
        "try --key k1",
        lambda q, n: q.try_answer(ANSWER, "k1"),
        stdin=ANSWER,
    ),
    Feature("`try`, 3 items", "try", lambda q, n: q.try_items(), codes=(0, 1)),
    Feature("`loop`, nothing left", "loop", lambda q, n: q.loop(progress=False)),
    Feature("`review --sample 50`", "review --sample 50", lambda q, n: q.sample(50)),
    Feature(
        "`review`, a decision",
        "review k{n}7 --accept",
        lambda q, n: q.review(f"k{n}7", accept=True),
        lambda n: f"decide id={n}8&round=1&decision=accept",
    ),
    Feature("`list`, all", "list", lambda q, n: q.list(), reads_all=True),
    Feature("`review`, the queue", "review", reads_all=True),
    Feature("`results()`", None, lambda q, n: q.results(), reads_all=True),
    *map(export_as, ["jsonl", "json", "csv", "xlsx"]),
    Feature(
        "`export`, po, a tenth as many",
        "-C catalogue export --out out.po",
        export_the_catalogue,
        reads_all=True,
    ),
    Feature("`audit`", "audit --strict", lambda q, n: q.audit(), reads_all=True),
    Feature(
        "`audit --current`", "audit --current", lambda q, n: q.audit(current=True), reads_all=True
    ),
    Feature(
        "`try`, 2 models",
        "try --model openai:a --model openai:b",
        lambda q, n: q.try_models(MODELS),
        reads_all=True,
        codes=(0, 1),
    ),
    Feature(
        "mending a lost results.jsonl",
        "status",
        lambda q, n: q.status(),
        reads_all=True,
        prepare=lambda: Path("results.jsonl").unlink(),
    ),
    Feature("`scan`, again", "scan", lambda q, n: q.scan(), reads_all=True),
    Feature(
        "`scan --update`, a tenth",
        "scan --update",
        lambda q, n: q.scan(update=True),
        reads_all=True,
        prepare=edit_a_tenth_of_the_items,
    ),
    Feature("`retry`, a fifth", "retry", lambda q, n: q.retry(), reads_all=True),
    Feature("`skip`", "skip k{n}0", lambda q, n: q.skip(f"k{n}0")),
    Feature("`next` and `submit`", None, take_a_turn),
    Feature("`amend`", "amend --why test", lambda q, n: q.amend("test"), prepare=edit_the_manual),
]
