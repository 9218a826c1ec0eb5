"""Finding a quote in a text, token for token."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import product

from reins.checks.quoting.particles import without_endings, without_prefixes
from reins.checks.quoting.sequence import WIDTH, CodeSequence, code_for
from reins.checks.quoting.tokens import BREAK, PlainText, form_of, tokens_in

Spellings = dict[str, list[str]]  # by a form in a quote, other codes that it may stand for
_MOST_NEEDLES = 256
_LONGEST_WORD_WITH_PARTICLES = 100


class Passages:
    """A text, cut into tokens once and then searched for any number of quotes."""

    def __init__(self, text: str, ignore_case: bool) -> None:
        self.ignore_case = ignore_case
        self.plain = PlainText(text)
        self.vocabulary: dict[str, str] = {}  # each form's code
        self.starts, self.ends = array("I"), array("I")
        printed: dict[str, str] = {}
        codes = []
        for token in tokens_in(self.plain.text):
            if (code := printed.get(word := token[0])) is None:
                code = printed[word] = self.vocabulary.setdefault(
                    form_of(word, ignore_case), code_for(len(self.vocabulary))
                )
            codes.append(code)
            self.starts.append(token.start())
            self.ends.append(token.end())
        self.sequence = CodeSequence("".join(codes))
        self._break = self.vocabulary.get(BREAK)

    def find(self, quote: str) -> tuple[int, int] | None:
        """Return the span, in the original text, of the quote's first occurrence."""
        forms = self.forms_in(quote)
        found = min(self._matches(self._slots(forms)), default=None) if forms else None
        if found is None:
            return None
        first, last = found
        start, end = self.starts[first], self.ends[last]
        # A particle is no part of the quote.
        if self.sequence[first] in self._with_prefixes.get(forms[0], ()):
            stop = self.ends[first]
            start = next((at for at in _cuts(start, stop) if self._is(forms[0], at, stop)), start)
        if self.sequence[last] in self._with_endings.get(forms[-1], ()):
            stem = self.starts[last]
            end = next((at for at in _cuts(stem, end) if self._is(forms[-1], stem, at)), end)
        return self.plain.original_span(start, end)

    def forms_in(self, quote: str) -> list[str]:
        forms = (form_of(token[0], self.ignore_case) for token in tokens_in(PlainText(quote).text))
        return ["-" if form == BREAK else form for form in forms]

    def splits_a_word(self, number: int) -> bool:
        """Say whether the edge before this token lies in a word that runs over two lines."""
        hyphen = self._break
        return hyphen is not None and hyphen in (self.sequence[number - 1], self.sequence[number])

    def _is(self, form: str, start: int, end: int) -> bool:
        return form_of(self.plain.text[start:end], self.ignore_case) == form

    def _slots(self, forms: list[str]) -> list[list[str]]:
        """List, for each token of a quote, the codes that may stand in its place."""
        slots = [[code] if (code := self.vocabulary.get(form)) else [] for form in forms]
        for slot, form in zip(slots, forms, strict=True):
            # "5 100" may have been two numbers, on two lines of the source.
            if " " in form and all(part in self.vocabulary for part in form.split()):
                slot.append("".join(self.vocabulary[part] for part in form.split()))
        if self._break:
            for number, form in enumerate(forms):
                slots[number] += self._over_two_lines.get(form, ())
                if form == "-" and "".join(forms[number - 1 : number + 2]) in self._over_two_lines:
                    slots[number].append(self._break)
        slots[0] += self._with_prefixes.get(forms[0], ())
        slots[-1] += self._with_endings.get(forms[-1], ())
        return slots

    def _matches(self, slots: list[list[str]]) -> Iterator[tuple[int, int]]:
        """Yield the first and last token of the earliest match of each way to fill the slots."""
        if not all(slots):
            return
        choices = [len(slot) for slot in slots if len(slot) > 1]
        if math.prod(choices[:_MOST_NEEDLES]) <= _MOST_NEEDLES:
            searches = [self._spelled("".join(codes)) for codes in product(*slots)]
        else:
            searches = [self._spelled_any_way(slots)]
        for search in searches:
            for first, beyond in search:
                if not (self.splits_a_word(first) or self.splits_a_word(beyond)):
                    yield first, beyond - 1
                    break

    def _spelled(self, needle: str) -> Iterator[tuple[int, int]]:
        return ((at, at + len(needle) // WIDTH) for at in self.sequence.occurrences(needle))

    def _spelled_any_way(self, slots: list[list[str]]) -> Iterator[tuple[int, int]]:
        # No code holds a character that is special in a pattern.
        pattern = re.compile("".join(f"(?:{'|'.join(slot)})" for slot in slots))
        at = 0
        while found := pattern.search(self.sequence.codes, at):
            yield found.start() // WIDTH, found.end() // WIDTH
            at = found.start() + WIDTH

    @cached_property
    def _over_two_lines(self) -> Spellings:
        """The words that a line's end divides, both without their hyphen and with it."""
        forms = {code: form for form, code in self.vocabulary.items()}
        spellings = defaultdict(list)
        one, two = f"(.{{{WIDTH}}})", f"{self._break}(.{{{WIDTH}}})"
        for pattern in (f"(?={one}{two})", f"(?={one}{two}{two})"):
            for parts in dict.fromkeys(re.findall(pattern, self.sequence.codes)):
                for joint in ("", "-"):
                    word = joint.join(forms[part] for part in parts)
                    spellings[word].append(str(self._break).join(parts))
        return spellings

    @cached_property
    def _with_prefixes(self) -> Spellings:
        return self._by_stem(without_prefixes)

    @cached_property
    def _with_endings(self) -> Spellings:
        return self._by_stem(without_endings)

    def _by_stem(self, stems_of: Callable[[str], Iterable[str]]) -> Spellings:
        spellings = defaultdict(list)
        for form, code in self.vocabulary.items():
            for stem in () if form.isascii() else stems_of(form):
                spellings[stem].append(code)
        return spellings

    @cached_property
    def alphabetical(self) -> list[str]:
        return sorted(self.vocabulary)


def _cuts(start: int, end: int) -> range:
    return range(start + 1, end)[:_LONGEST_WORD_WITH_PARTICLES]


@lru_cache(maxsize=4)
def passages_of(text: str, ignore_case: bool) -> Passages:
    """Keep the last few, for another try at an item and for a Python rule that checks in a loop."""
    return Passages(text, ignore_case)
