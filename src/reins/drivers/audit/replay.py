"""Walking `turn.md` again for each recorded turn, and comparing the attempt that it leads to."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from glob import escape
from itertools import batched

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reins.drivers.audit.past import OutOfReach, rebuild
from reins.drivers.audit.report import Audit
from reins.drivers.plan import TURN
from reins.drivers.retrial import Retrial
from reins.drivers.session import Session
from reins.gate.facts import Fact, Judgement, verdict_of
from reins.gate.gate import FORMAT
from reins.gate.reading import VALID_JSON
from reins.gate.rules import CannotJudge
from reins.ledger import attempts, record
from reins.redact import HIDDEN
from reins.tangeul import parse
from reins.text import clip, one_line
from reins.turn.log import Attempt, Item, Log, Reply, Request, state_of, tries_spent
from reins.turn.plan import Plan
from reins.turn.turn import Effect, Terms, Turn

_MAX_SHOWN_CHARACTERS = 300
_READ_AHEAD = 32  # rounds; going back and forth between SQLite and the gate is a tenth slower


class Replayed(Struct):
    report: Audit
    unjudged: Counter[tuple[int, str]]  # turns, by revision and why that is out of reach


class Replay:
    def __init__(self, session: Session, limit: int) -> None:
        self._session = session
        self._limit = limit
        # The cached outline is one more file that could have been tampered with.
        self._plan = Plan(parse(TURN.read_text(encoding="utf-8"), TURN.name))
        self._bench = cache(self._set_up)

    def run(self, round_ids: range) -> Replayed:
        done = Replayed(Audit(self._limit), Counter())
        logs = self._logs(round_ids, done.report)
        for ahead in batched(logs, _READ_AHEAD, strict=False):
            for item, log in ahead:
                try:
                    self._round(item, log, done)
                except msgspec.DecodeError as error:
                    done.report.find(item.key, item.round, None, f"it cannot be read: {error}")
        return done

    def _logs(self, round_ids: range, report: Audit) -> Iterator[tuple[Item, Log]]:
        ledger = self._session.ledger
        for item in record.rounds(ledger, round_ids):
            try:
                yield item, attempts.read_log(ledger, item.round_id)
            except msgspec.DecodeError as error:
                report.find(item.key, item.round, None, f"its Log cannot be read: {error}")

    def _set_up(self, revision: int) -> tuple[Terms, Retrial] | OutOfReach:
        try:
            quest = rebuild(record.revision(self._session.ledger, revision), self._session.quest)
        except OutOfReach as reason:
            return reason
        return Terms(revision, quest.tries, quest.composer), Retrial(quest)

    def _round(self, item: Item, log: Log, done: Replayed) -> None:
        before: list[Attempt] = []
        for number, recorded in enumerate(log, 1):
            if recorded.turn != number:
                done.report.find(item.key, item.round, number, "it is missing from the Log")
                return  # every later turn would differ for that reason alone
            for problem in self._problems(item, before, recorded, done):
                done.report.find(item.key, item.round, number, problem)
            before.append(recorded)

    def _problems(
        self, item: Item, before: Log, recorded: Attempt, done: Replayed
    ) -> Iterator[str]:
        if state_of(before) != "TODO":
            yield f"it follows a turn that locked the item as {state_of(before)}"
        elif before and recorded.revision < before[-1].revision:
            yield f"it goes back to revision {recorded.revision}"
        elif isinstance(recorded.raw, bytes):
            yield "its reply is not text"
        elif recorded.driver == "operator":
            done.report.judged += 1
            if recorded.state not in ("SKIPPED", "BLOCKED"):
                yield f"an operator cannot give {recorded.state}"
            yield from _inconsistencies(before, recorded)
        elif isinstance(bench := self._bench(recorded.revision), OutOfReach):
            done.unjudged[recorded.revision, str(bench)] += 1
            yield from _inconsistencies(before, recorded)
        else:
            done.report.judged += 1
            terms, retrial = bench
            turn = Turn(terms, item, before, recorded.driver)
            try:
                again = self._take(turn, retrial, recorded)
            except CannotJudge as error:
                yield f"it cannot be judged again: {attempts.shown_error(str(error))}"
            else:
                if again and not _was_asked(recorded.request, turn, retrial):
                    yield "the prompt is not the one that the quest composes"
                yield from _differences(recorded, again)

    def _take(self, turn: Turn, retrial: Retrial, recorded: Attempt) -> Attempt | None:
        """Drive a turn with the recorded reply. An error cannot be had again, so it is believed."""
        reply = None if recorded.raw is None else Reply(recorded.raw)
        if turn.driver == "submit":
            turn.reply = reply
        for effect in self._plan.walk(turn):
            if effect is Effect.SCREEN:
                if recorded.error and not recorded.request:
                    turn.error = recorded.error
                else:
                    turn.judgement = retrial.screen(turn.item)
            elif effect is Effect.GENERATE:
                turn.reply = reply
                turn.error = None if reply else recorded.error
            elif effect is Effect.JUDGE:
                assert turn.reply
                if recorded.judgement:
                    turn.judgement = retrial.judge(turn.item, turn.reply.text, recorded.judgement)
                else:
                    turn.error = recorded.error
        return turn.attempt


def _inconsistencies(before: Log, recorded: Attempt) -> Iterator[str]:
    """Check what can be checked of an attempt without its gate."""
    judgement = recorded.judgement
    verdict = judgement.verdict if judgement else None
    if judgement and verdict != verdict_of(judgement.facts):
        yield f"its facts do not give the verdict {verdict}"
    if recorded.state not in {None: ["TODO"], "FAIL": ["TODO", "DONE"]}.get(verdict, [verdict]):
        yield f"its verdict does not give the state {recorded.state}"
    if recorded.tries != tries_spent(before) + (verdict == "FAIL"):
        yield f"its Log does not give {recorded.tries} as the tries spent"


def _was_asked(recorded: Request | None, turn: Turn, retrial: Retrial) -> bool:
    composed = turn.request
    if not (recorded and composed) or recorded == composed:
        return recorded == composed
    return recorded == replace(retrial.narrowed(composed, turn), warm=False)


def _differences(recorded: Attempt, again: Attempt | None) -> Iterator[str]:
    if again is None:
        yield "it has no answer to judge, and the item is not ruled out"
        return
    if again.judgement != recorded.judgement and not _alike(recorded.judgement, again.judgement):
        if not (again.judgement and recorded.judgement):
            yield _contrast("judgement", recorded.judgement, again.judgement)
            return
        yield _first_difference(recorded.judgement, again.judgement)
        if again.judgement.verdict != recorded.judgement.verdict:
            return  # the state and the tries follow from the verdict
    for name in ("state", "tries", "recalled", "raw"):
        if getattr(recorded, name) != getattr(again, name):
            yield _contrast(name, getattr(recorded, name), getattr(again, name))


def _alike(one: Judgement | None, other: Judgement | None) -> bool:
    """Say whether they differ only in what depends on the environment, such as what was hidden."""
    if not (one and other) or len(one.facts) != len(other.facts):
        return False
    pairs = zip(one.facts, other.facts, strict=True)
    return replace(one, facts=other.facts) == other and all(
        _covers(a, b) or _covers(b, a) for a, b in pairs
    )


def _covers(hiding: Fact, plain: Fact) -> bool:
    if (hiding.rule, hiding.expected) == (FORMAT.id, VALID_JSON):  # each Python has its own words
        return replace(hiding, actual=plain.actual) == plain
    pattern, text = (msgspec.json.encode(fact).decode() for fact in (hiding, plain))
    if HIDDEN not in pattern:
        return hiding == plain
    return fnmatchcase(text, "*".join(map(escape, pattern.split(HIDDEN))))


def _first_difference(recorded: Judgement, again: Judgement) -> str:
    name = next(n for n in Judgement.__struct_fields__ if getattr(recorded, n) != getattr(again, n))
    return _contrast(name, getattr(recorded, name), getattr(again, name))


def _contrast(name: str, recorded: object, again: object) -> str:
    def shown(value: object) -> str:
        text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        return one_line(clip(text, _MAX_SHOWN_CHARACTERS))

    return f"{name.replace('_', ' ')}: recorded {shown(recorded)}, replayed {shown(again)}"
