"""Who holds the copyright in each installed Python package, and for which years?

quest.toml has the prompt and the ready-made rules. This file adds the items, and the rules that
know what a copyright line is. `reins scan 100` takes a hundred packages instead of twenty.
"""

import re
from collections.abc import Iterator
from importlib.metadata import distributions

from reins import Fact, Quest

NOT_STATED = "not stated"
OPENING_LINES = 5
LICENCE_FILE = re.compile(r"licen[cs]e|copying", re.IGNORECASE)

YEAR = r"(?:19|20)\d\d"
YEARS = rf"{YEAR}(?:[-,] ?(?:{YEAR}|present))*"
# The word or the sign, followed by a year or a name; not "the above copyright notice".
NOTICE = re.compile(r"(?:Copyright|COPYRIGHT|©)(?! (?i:notice|holder|owner|and|licen)).*")
FORMULA = re.compile(
    rf"copyright|\(c\)|©|{YEARS}(?:-\d\d\b)?|\b(?:to|present|by|all rights reserved)\b|\W", re.I
)


def installed_licences(count: str = "20") -> Iterator[dict[str, str]]:
    texts = {}
    for package in distributions():
        files = [file for file in package.files or () if LICENCE_FILE.match(file.name)]
        if own := [file for file in files if file.parts[0].endswith("-info")]:
            text = min(own, key=lambda file: len(str(file))).read_binary().decode(errors="replace")
            lines = [line.strip()[:200] for line in text.splitlines() if line.strip()]
            texts[package.name.lower()] = "\n".join(lines[:OPENING_LINES])
    for name in sorted(texts)[: int(count)]:
        yield {"id": name, "text": texts[name]}


quest = Quest(items=installed_licences)


@quest.rule(
    coaching='This text has no copyright line, so both years and holder are "not stated".',
    supersedes=[
        "years-invented",
        "holder-invented",
        "years-not-the-notices",
        "holder-not-the-notices",
    ],
)
def no_notice(item, answer):
    """A text without a copyright line states nothing."""
    if not NOTICE.search(item["text"]):
        yield from (
            Fact(name, NOT_STATED, value) for name, value in answer.items() if value != NOT_STATED
        )


@quest.rule(coaching='Use the years of the copyright line. If there are none, write "not stated".')
def years_not_the_notices(item, answer):
    """The years are those of a copyright line, and "not stated" is true."""
    stated = [years for line in NOTICE.findall(item["text"]) for years in re.findall(YEARS, line)]
    if answer["years"] not in (stated or [NOT_STATED]):
        expected = "all the years of the copyright line" if stated else NOT_STATED
        yield Fact("years", expected, answer["years"])


@quest.rule(coaching='Use the name on the copyright line. If there is none, write "not stated".')
def holder_not_the_notices(item, answer):
    """The holder is the whole first name on a copyright line, and "not stated" is true."""
    lines = [line for line in NOTICE.findall(item["text"]) if FORMULA.sub("", line)]
    holder = answer["holder"]
    if not lines and holder != NOT_STATED:
        yield Fact("holder", NOT_STATED, holder)
    if lines and not any(is_whole_name(holder, line) for line in lines):
        yield Fact("holder", "the whole name on the copyright line", holder)


def is_whole_name(name: str, line: str) -> bool:
    if not FORMULA.sub("", name) or name not in line:
        return False
    before, _, after = line.partition(name)
    goes_on = re.match(r"\.? ?[\w-]", after) and not re.match(r"\W*(and |All rights)", after)
    return FORMULA.sub("", before).lower() in ("", "the") and not goes_on


if __name__ == "__main__":
    quest.main()
