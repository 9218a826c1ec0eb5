"""What an audit found."""

from msgspec import Struct

from reins.ledger.record import Decision
from reins.text import clip

_MAX_PROBLEM_CHARACTERS = 1000


class Discrepancy(Struct):
    key: str | None  # None if it concerns no one item
    round: int | None
    turn: int | None
    problem: str


class Audit(Struct):
    """The lists hold the first `limit` entries, and every amendment. The counts cover all."""

    limit: int
    verified: bool = False  # nothing was found, and nothing went unjudged
    judged: int = 0
    unjudged: int = 0
    found: int = 0
    findings: list[Discrepancy] = []
    notes: list[str] = []
    decided: dict[str, int] = {}
    decisions: list[Decision] = []

    def find(self, key: str | None, round: int | None, turn: int | None, problem: str) -> None:
        self.found += 1
        if self.found <= self.limit:
            shown = clip(problem, _MAX_PROBLEM_CHARACTERS)
            self.findings.append(Discrepancy(key, round, turn, shown))

    def absorb(self, part: Audit) -> None:
        self.judged += part.judged
        self.found += part.found
        self.findings += part.findings[: self.limit - len(self.findings)]

    def mention(self, decision: Decision) -> None:
        self.decided[decision.kind] = self.decided.get(decision.kind, 0) + 1
        if decision.kind == "amend" or len(self.decisions) < self.limit:
            self.decisions.append(decision)

    def concluded(self) -> Audit:
        self.verified = not (self.found or self.unjudged)
        return self
