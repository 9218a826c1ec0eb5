"""The placeholders found in one text, whatever their syntax, and how two such sets differ."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from reins.gate.paths import MISSING

Fault = tuple[str, str]  # what was expected, and what was there


class Marks(Struct):
    # Each as it was written, by a spelling that names its argument: `%s` may be `%2$s`.
    written: dict[str, str] = {}
    faults: list[Fault] = []
    ordered: bool = False  # some get their argument by their place in the text
    keeps_numbers: bool = False  # `{0}` may not become `{}`, which few formatters know
    has_gap: bool = False  # it uses an argument, but not one before it
    exhaustive: bool = False  # the program fails if an argument goes unused
    in_every_branch: set[str] = set()

    def can_stand_for(self, plural: Marks) -> bool:
        """Say whether a singular like this is safe to format with the plural's arguments."""
        mine, theirs = self.written.keys(), plural.written.keys()
        fits = mine == theirs if plural.exhaustive or self.has_gap else mine <= theirs
        return fits and not self.faults


Reader = Callable[[str], Marks]


def differences(wanted: Marks, found: Marks) -> Iterator[Fault]:
    tolerated = {expected for expected, _ in wanted.faults}  # the message has them too
    yield from (fault for fault in found.faults if fault[0] not in tolerated)
    lost = [name for name in wanted.written if name not in found.written]
    added = [name for name in found.written if name not in wanted.written]
    if (lost or added) and wanted.ordered and found.ordered:
        # Which of several `%s` went missing cannot be told, so show them all.
        yield f"{_listed(wanted)}, in this order", _listed(found)
        return
    if wanted.keeps_numbers and found.ordered:
        yield _listed(wanted), _listed(found)
        return
    for name in lost:
        yield f"the placeholder {name if found.written else wanted.written[name]}", MISSING
    for name in added:
        yield "only the message's own placeholders", found.written[name]
    for name in sorted(wanted.in_every_branch - found.in_every_branch):
        if name in found.written:
            yield f"{wanted.written[name]} in every branch", "a branch without it"


def _listed(marks: Marks) -> str:
    return " ".join(marks.written.values())
