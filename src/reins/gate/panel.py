"""The one evaluator: which rules' facts stand, once exceptions and `supersedes` are weighed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NoReturn

import msgspec
from msgspec import Struct

from reins.errors import explain
from reins.gate.facts import Fact, Judgement, SetAside, verdict_of
from reins.gate.rules import CannotJudge, Excuse, NeedsTime, Rule, Trial
from reins.tangeul.diagram import Flowchart
from reins.tangeul.graph import Graph, is_active, sources_by_target
from reins.tangeul.syntax import Edge

_encode = msgspec.json.Encoder(enc_hook=str, order="deterministic").encode
_decode_facts = msgspec.json.Decoder(list[Fact]).decode


class Argument(Struct):
    """Rules and the relations between them, wherever each was written. Flat if there are none."""

    rules: list[Rule] = []
    excuses: list[Excuse] = []
    attacks: list[Edge] = []  # from an excuse, to a rule or another excuse
    supersedes: list[Edge] = []  # from a rule to a rule
    # Bare names that were taken for optional fields of the item, and may be misspelt:
    presumed: set[str] = set()


def facts_of(rule: Rule, trial: Trial) -> list[Fact]:
    if (facts := trial.reported.get(rule.id)) is None:
        try:
            facts = trial.reported[rule.id] = [*rule.test(trial)]
        except (Exception, SystemExit) as error:
            _blame(rule.id, error)
    return facts


def _holds(excuse: Excuse, trial: Trial) -> object:
    try:
        return excuse.holds(trial)
    except (Exception, SystemExit) as error:
        _blame(excuse.id, error)


def _blame(name: str, error: BaseException) -> NoReturn:
    if isinstance(error, NeedsTime):
        raise error
    raise CannotJudge(f"rule `{name}` could not judge: {explain(error)}") from error


def stamped(facts: Iterable[Fact], rule: Rule) -> list[Fact]:
    """Put a rule's name on its facts, and give them the form in which the ledger returns them.

    Feedback must read the same whether its facts come from memory or from disk.
    """
    named = [
        Fact(str(f.where), f.expected, f.actual, rule.id, rule.level, f.must_be) for f in facts
    ]
    try:
        return _decode_facts(_encode(named))
    except (Exception, SystemExit) as error:
        _blame(rule.id, error)


class Panel:
    def __init__(self, argument: Argument) -> None:
        self.argument = argument
        self.rules = {rule.id: rule for rule in argument.rules}
        self.waits = any(rule.waits for rule in argument.rules) or any(
            excuse.waits for excuse in argument.excuses
        )
        superseders = sources_by_target(self.rules, argument.supersedes)
        self._order = [(self.rules[name], above) for name, above in superseders.items()]
        self._has_grounded = any(rule.grounded for rule in argument.rules)
        # A rule's own weight never softens it. An exception must prevail both with the weights
        # and without them, or a weight on one of its attackers could excuse a violation.
        level = dict.fromkeys([*self.rules, *(excuse.id for excuse in argument.excuses)], 1.0)
        weighted = level | {excuse.id: excuse.weight for excuse in argument.excuses}
        self._graph = Graph(weighted, argument.attacks)
        self._unweighted = self._graph if weighted == level else Graph(level, argument.attacks)

    def judge(self, trial: Trial) -> Judgement:
        judgement = self._weigh(trial, with_grounded=False)
        if self._has_grounded and judgement.verdict != "FAIL":
            judgement = self._weigh(trial, with_grounded=True)
        return judgement

    def _weigh(self, trial: Trial, with_grounded: bool) -> Judgement:
        standing: dict[str, list[Fact]] = {}
        set_aside: list[SetAside] = []
        # Only a rule that fired and has no excuse can supersede, so the top of every chain
        # stands and superseding alone never yields PASS.
        upheld: set[str] = set()
        excused: dict[str, tuple[str, ...]] | None = None
        for rule, superseders in self._order:
            above = tuple([name for name in superseders if name in upheld]) if upheld else ()
            if rule.grounded and not (with_grounded or above):
                continue
            try:
                facts = _facts_if_cheap(rule, trial) if above else facts_of(rule, trial)
            except CannotJudge:
                if self._graph.attackers[rule.id] and rule.id in self._excused(trial):
                    continue  # whatever it might have found would not count
                raise
            if facts == []:
                continue
            if facts and self._graph.attackers[rule.id]:
                excused = self._excused(trial) if excused is None else excused
                if rule.id in excused:
                    set_aside.append(SetAside(rule.id, "excepted", excused[rule.id]))
                    continue
            if facts:
                upheld.add(rule.id)
            if above:
                set_aside.append(SetAside(rule.id, "superseded", above))
            elif facts:
                standing[rule.id] = facts
        return self._conclude(trial, standing, set_aside)

    def _excused(self, trial: Trial) -> dict[str, tuple[str, ...]]:
        """Return the rules that exceptions would defeat, each with those that do it."""
        holding = {excuse.id for excuse in self.argument.excuses if _holds(excuse, trial)}
        holding.update(self.rules)
        weighted, level = self._graph.strengths(holding), self._unweighted.strengths(holding)
        return {
            name: tuple(excuse for excuse in self._graph.attackers[name] if weighted[excuse])
            for name in self.rules
            if not is_active(max(weighted[name], level[name]))
        }

    def _conclude(
        self, trial: Trial, standing: dict[str, list[Fact]], set_aside: Sequence[SetAside]
    ) -> Judgement:
        root_cause, facts = self._ranked(standing, set_aside) if standing else (None, ())
        return Judgement(
            verdict_of(facts),
            root_cause,
            facts,
            tuple(set_aside),
            trial.answer_json,
            tuple(trial.spans),
            trial.findings,
        )

    def _ranked(
        self, standing: dict[str, list[Fact]], set_aside: Sequence[SetAside]
    ) -> tuple[str | None, tuple[Fact, ...]]:
        """Return the root cause, and all the facts with its own first."""
        fired = [rule for rule in self.rules.values() if rule.id in standing]
        failed = [rule.id for rule in fired if rule.level == "fail"]
        if set_aside:  # the one that supersedes most comes first, or on a tie the first declared
            reach = Counter(n for aside in set_aside if aside.how == "superseded" for n in aside.by)
            failed.sort(key=reach.__getitem__, reverse=True)
        cause = failed[0] if failed else None
        facts = stamped(standing[cause], self.rules[cause]) if cause else []
        for rule in fired:
            if rule.id != cause:
                facts += stamped(standing[rule.id], rule)
        return cause, tuple(facts)

    def lowerings(self) -> list[Edge]:
        """Return each `supersedes` by which a review-level rule hides a fail-level one."""
        return [
            edge
            for edge in self.argument.supersedes
            if (self.rules[edge.source].level, self.rules[edge.target].level) == ("review", "fail")
        ]

    def draw(self, chart: Flowchart, claim: str) -> None:
        chart.node(self, "general", claim)
        for rule in self.argument.rules:
            chart.node(rule.id, "counter", f"{rule.id} ({rule.level})")
            chart.edge(rule.id, self, "attacks")
        for excuse in self.argument.excuses:
            chart.node(excuse.id, "except", excuse.id)
        for edge in self.argument.attacks:
            chart.edge(edge.source, edge.target, "excepts")
        for edge in self.argument.supersedes:
            chart.edge(edge.source, edge.target, "supersedes")


def _facts_if_cheap(rule: Rule, trial: Trial) -> list[Fact] | None:
    """Ask a superseded rule only so as to report it. None means that it was not heard."""
    try:
        return None if rule.costly or rule.grounded else facts_of(rule, trial)
    except CannotJudge:
        return None  # it may well rely on the very thing that its superseder found wrong
