"""Gathering answers that pass, judging their mutants, and saying what got through."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from random import Random
from typing import Any

from msgspec import Struct

from reins.drivers.probe import mutants
from reins.drivers.probe.fields import Field, Specimen, survey
from reins.drivers.probe.mutants import Mutant
from reins.drivers.probe.remedies import Remedies
from reins.drivers.retrial import Retrial
from reins.drivers.session import Session
from reins.errors import ReinsError
from reins.gate.facts import Judgement
from reins.gate.rules import CannotJudge
from reins.ledger import attempts, record, sampling
from reins.plain import encode
from reins.quest.definition import as_reply
from reins.text import clip, plural
from reins.turn.log import Item

_MAX_SHOWN_CHARACTERS = 2000
_CONSTANTS_TRIED = 5
_USUAL_ANSWERS = 20
_USUAL_PATCHES = 3  # each of their mutants may run a whole test suite


class Hole(Struct):
    trick: str
    field: str
    key: str  # of the first item on which it passed
    reply: str
    rule: str | None  # TOML that closes it, if a ready-made check can


class Probed(Struct):
    answers: int = 0
    mutants: int = 0  # that were judged
    unjudged: int = 0
    holes: list[Hole] = []
    notes: list[str] = []


def probe(
    session: Session, answers: int | None, watch: Callable[[int], None] = lambda judged: None
) -> Probed:
    """Attack the quest as it stands, from its examples and up to `answers` of its PASSes."""
    usual = _USUAL_PATCHES if session.quest.workspace else _USUAL_ANSWERS
    return _Probe(session, watch).run(usual if answers is None else answers)


def _about_outliers(field: Field) -> str:
    keys = ", ".join(repr(each.item.key) for each in field.outliers)
    return (
        f"`{field.path}` stands in `{field.source}` in most answers, but not for {keys}."
        " Look at those: they may be wrong, and a `quoted` rule would refuse them"
    )


class _Probe:
    def __init__(self, session: Session, watch: Callable[[int], None]) -> None:
        self._watch = watch
        self._session = session
        self._quest = session.quest
        self._retrial = Retrial(session.quest)
        self._found = Probed()
        self._fired = record.rules_that_fired(session.ledger) if session.has_items else set()
        self._obstacle = ""

    def run(self, answers: int) -> Probed:
        found, specimens = self._found, list(self._specimens(answers))
        if not specimens:
            obstacle = f" ({self._obstacle})" if self._obstacle else ""
            # An example has no record of what a ground returned, and nothing is fetched here.
            no_use = self._quest.composer.examples or self._quest.gate.grounds
            raise ReinsError(
                f"there is no passing answer to start from{obstacle};"
                f" {'' if no_use else 'add [[examples]] to the quest, or '}pass a few items first"
            )
        found.answers = len(specimens)
        if self._quest.workspace:
            from reins.drivers.probe.patches import ADVICE, Patches

            self._try(chain(*map(Patches(self._session).spoil, specimens)), specimens, [])
            unclosed = {hole.trick for hole in found.holes if not hole.rule}
            found.notes += (f"against {t}: {ADVICE[t]}" for t in ADVICE if t in unclosed)
        else:
            fields = survey(self._quest, specimens)
            spoiled = (mutant for field in fields for mutant in mutants.spoil(field, specimens))
            wholes = chain(mutants.swaps(fields, self._passes), mutants.blanks(fields, specimens))
            self._try(chain(spoiled, wholes), specimens, fields)
            self._try_constants(specimens, fields)
            found.notes += (_about_outliers(field) for field in fields if field.outliers)
        self._add_notes()
        return found

    def _try(
        self, spoiled: Iterable[Mutant], specimens: Sequence[Specimen], fields: Sequence[Field]
    ) -> None:
        """Report each trick once for each field."""
        remedies = Remedies(self._quest, specimens, fields)
        known: set[tuple[str, str]] = set()
        for mutant in spoiled:
            trick, field, specimen = mutant.trick, mutant.field, mutant.specimen
            if (trick, field) not in known and self._passes(specimen, mutant.answer):
                known.add((trick, field))
                raw = self._reply(mutant.answer)
                rule = remedies.against(mutant, raw)
                self._report(trick, field, specimen, raw, rule)

    def _specimens(self, count: int) -> Iterator[Specimen]:
        for item, raw, earlier in self._passed(count):
            judgement = self._judge(item, raw, earlier)
            if judgement and judgement.verdict == "PASS":
                yield Specimen(item, self._quest.composer.task(item.json), raw, judgement)

    def _passed(self, count: int) -> Iterator[tuple[Item, str, Judgement]]:
        for number, example in enumerate(self._quest.composer.examples, 1):
            yield Item(0, 0, f"example {number}", 0, example.item), example.reply, Judgement("PASS")
        if self._session.has_items:
            ledger = self._session.ledger
            # Seeded, so that the same ledger gives the same findings.
            for item in sorted(
                sampling.passes(ledger, count, Random(0), confirmed=True), key=lambda each: each.id
            ):
                yield item, *record.final_answer(ledger, item)

    def _try_constants(self, specimens: Sequence[Specimen], fields: Sequence[Field]) -> None:
        """Look for one answer that suits every item, though the items were answered variously."""
        if len({each.judgement.answer for each in specimens}) < 2:
            return
        for donor in specimens[:_CONSTANTS_TRIED]:
            others = [each for each in specimens if each.answer != donor.answer]
            if all(self._passes(each, donor.answer) for each in others):
                break
        else:
            return
        varied = next((f for f in fields if mutants.is_open_text(f, self._passes)), None)
        if varied and not all(other.mentions(varied.stated[0].value) for other in others):
            swapped = (hole for hole in self._found.holes if hole.trick == mutants.SWAPPED)
            rule = next((hole.rule for hole in swapped), None)
            self._report("one answer for all", varied.path, others[0], donor.raw, rule)
        elif fields:
            self._found.notes.append(
                f"the answer to {donor.item.key!r} passes for every item tried. A gate cannot tell"
                " which of several allowed values is right; ask for a quote as evidence, or"
                " measure with `reins review --sample`"
            )

    def _report(self, trick: str, field: str, on: Specimen, raw: str, rule: str | None) -> None:
        reply = clip(raw, _MAX_SHOWN_CHARACTERS)
        self._found.holes.append(Hole(trick, field, on.item.key, reply, rule))

    def _reply(self, answer: Any) -> str:
        shape = self._quest.gate.shape
        if shape.format == "json":
            return encode(answer).decode()
        return str(answer) if self._quest.workspace else as_reply(answer, shape)

    def _passes(self, specimen: Specimen, answer: Any) -> bool:
        judgement = self._judge(specimen.item, self._reply(answer), specimen.judgement)
        self._found.mutants += judgement is not None
        self._watch(self._found.mutants)
        return judgement is not None and judgement.verdict == "PASS"

    def _judge(self, item: Item, raw: str, earlier: Judgement) -> Judgement | None:
        try:
            judgement = self._retrial.judge(item, raw, earlier)
        except CannotJudge as error:
            self._found.unjudged += 1
            self._obstacle = self._obstacle or attempts.shown_error(str(error))
            return None
        self._fired.update(each.rule for each in judgement.facts)
        self._fired.update(each.rule for each in judgement.set_aside)
        return judgement

    def _add_notes(self) -> None:
        notes = self._found.notes
        if silent := [rule for rule in self._quest.gate.judging.rules if rule not in self._fired]:
            notes.append(f"never fired, here or in the ledger: {', '.join(silent)}")
        if self._found.unjudged:
            count = plural(self._found.unjudged, "answer")
            notes.append(f"{count} could not be judged, such as: {self._obstacle}")
        if self._found.answers < 3 and not self._quest.workspace:
            notes.append("with fewer than three answers to start from, some tricks were not tried")
