"""The one renderer of a judgement, for `submit` and for the next prompt alike."""

import json
import re
from itertools import groupby
from typing import Any

from reins.gate.facts import Fact, Judgement
from reins.text import clip, inert, one_line

MAX_VALUE_CHARACTERS = 300
MAX_FACTS_FOR_A_RULE = 8
MAX_RULES = 8
_json = json.JSONEncoder(ensure_ascii=False).encode
_PLAIN_PLACE = re.compile(r"[\w.\[\]*:/-]+")


def render(judgement: Judgement) -> str:
    if judgement.verdict == "PASS":
        return "PASS"
    by_rule = [list(facts) for _, facts in groupby(judgement.facts, key=lambda fact: fact.rule)]
    lines: list[str] = []
    for facts in by_rule[:MAX_RULES]:
        name = one_line(facts[0].rule)
        if lines:
            lines.append(
                f"  Also{'' if facts[0].level == 'fail' else f' ({facts[0].level})'}: {name}"
            )
        elif judgement.root_cause:
            lines.append(f"{judgement.verdict}. root cause = {name}")
        else:
            lines.append(f"{judgement.verdict}. rule = {name}")
        lines += map(_fact, facts[:MAX_FACTS_FOR_A_RULE])
        if len(facts) > MAX_FACTS_FOR_A_RULE:
            lines.append(f"  … and {len(facts) - MAX_FACTS_FOR_A_RULE} more facts")
    if len(by_rule) > MAX_RULES:
        lines.append(f"  … and {len(by_rule) - MAX_RULES} more rules")
    for aside in judgement.set_aside[:MAX_RULES]:
        lines.append(one_line(f"  Set aside: {aside.rule}, {aside.how} by {', '.join(aside.by)}"))
    if judgement.set_aside:
        deciding = [facts[0].rule for facts in by_rule if facts[0].level == by_rule[0][0].level]
        names = clip(one_line(", ".join(deciding)), MAX_VALUE_CHARACTERS)
        lines.append(f"  To change the verdict, clear: {names}")
    return "\n".join(lines)


def _fact(fact: Fact) -> str:
    plain = len(fact.where) <= MAX_VALUE_CHARACTERS and _PLAIN_PLACE.fullmatch(fact.where)
    where = fact.where if plain else _value(fact.where)
    return f"  Fact: where={where} expected={_value(fact.expected)} actual={_value(fact.actual)}"


def _value(value: Any) -> str:
    if isinstance(value, str):
        return inert(_json(clip(value, MAX_VALUE_CHARACTERS)))
    return inert(clip(_json(value), MAX_VALUE_CHARACTERS))
