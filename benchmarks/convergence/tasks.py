"""Synthetic items whose right answers are known by construction, and never shown to the gate.

The part to tune on and the part to report share no sentence, name or word list.
"""

import json
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import NamedTuple

WORDS = json.loads((Path(__file__).parent / "words.json").read_text(encoding="utf-8"))
ONE_WITHOUT_AN_ANSWER_IN = 4
ONE_UNUSUAL_NAME_IN = 11  # which the quest's pattern for a full name refuses


class Case(NamedTuple):
    item: dict
    truth: dict


def _has_an_answer(number: int) -> bool:
    return bool(number % ONE_WITHOUT_AN_ANSWER_IN)


def contact(words: dict, random: Random, number: int) -> Case:
    """A note that names a person and an address, or lacks one of them or both."""
    name = f"{random.choice(words['first'])} {random.choice(words['last'])}"
    if number % ONE_UNUSUAL_NAME_IN == 1:
        name = random.choice(words["unusual"])
    first, last = name.split()[0], name.split()[-1].replace("'", "")
    host = f"{random.choice(words['hosts'])}.example"
    local = random.choice([first, f"{first[0]}.{last}", f"{last}{random.randint(2, 99)}", "desk"])
    blanks = {"name": name, "email": f"{local.lower()}@{host}"}
    note = random.choice(words["whole" if _has_an_answer(number) else "lacking"])
    truth = {field: value if f"{{{field}}}" in note else None for field, value in blanks.items()}
    other = f"{random.choice(words['first'])} {random.choice(words['last'])}"
    phone = f"555 01{random.randint(10, 99)}"
    spare = f"{random.choice(['info', 'office', 'mail', other.split()[0].lower()])}@{host}"
    text = note.format(**blanks, other=other, host=host, phone=phone, spare=spare)
    return Case({"text": text}, truth)


def kind(words: dict, random: Random, number: int) -> Case:
    """A thing and four kinds, among which its own may be missing."""
    own, *others = random.sample([*words], 5)
    kinds = random.sample([own, *others[:3]] if _has_an_answer(number) else others, 4)
    thing = random.choice(words[own].split())
    return Case({"kinds": kinds, "thing": thing}, {"kind": own if _has_an_answer(number) else None})


def edit(words: dict, random: Random, number: int) -> Case:
    """A message in which a word is to be replaced or removed, if it is there."""
    (text, *changes), (_, *strays) = random.sample(words["messages"], 2)
    old, _, new = random.choice(changes if _has_an_answer(number) else strays).partition(">")
    instruction = random.choice(words["replace" if new else "remove"]).format(old=old, new=new)
    edited = text.replace(old, new) if new else text.replace(f" {old}", "")
    item = {"text": text, "instruction": instruction, "old": old, "new": new}
    return Case(item, {"edited": edited if old in text else None})


TASKS: dict[str, Callable[[dict, Random, int], Case]] = {
    "contacts": contact,
    "kinds": kind,
    "edits": edit,
}


def cases(task: str, part: str, size: int) -> list[Case]:
    """Return different cases. A larger size begins with the cases of a smaller one."""
    return [*islice(_different_cases(task, part), size)]


def _different_cases(task: str, part: str) -> Iterator[Case]:
    random, seen = Random(f"{task} {part}"), []
    for number in count(1):
        draws = (TASKS[task](WORDS[task][part], random, number) for _ in range(1000))
        case = next((case for case in draws if case not in seen), None)
        if case is None:
            raise SystemExit(f"`{task}` has only {len(seen)} different items; ask for fewer")
        seen.append(case)
        yield Case({"id": f"k{number}", **case.item}, case.truth)
