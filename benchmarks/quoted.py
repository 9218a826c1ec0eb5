"""`quoted`: the cost of a short quote, and how time and memory grow with source and quotes."""

import json
import random
import sys
import time
import tracemalloc
from collections.abc import Callable

from reins.checks.quoted import Quoted
from reins.checks.quoting.passages import passages_of
from reins.gate.rules import Trial

BYTES_FOR_A_QUOTE = 10_000
Job = tuple[str, list[str]]  # a source and its quotes


def words_of(size: int, letters: str, gap: str = " ", known: int = 30_000) -> list[str]:
    """Return about `size` bytes of words, a few common and most rare, as in real prose."""
    chance = random.Random(size)
    lexicon = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(known)]
    weights = [1 / rank for rank in range(1, known + 1)]
    words = chance.choices(lexicon, weights, k=size // 3)
    sample = len(gap.join(words[:10_000]).encode()) / 10_000
    return words[: int(size / sample)]


def passages(size: int, letters: str, gap: str = " ", known: int = 30_000, stray: str = "") -> Job:
    words = words_of(size, letters, gap, known)
    starts = random.Random(1).sample(range(len(words) - 12), size // BYTES_FOR_A_QUOTE)
    quotes = [words[at : at + 12] for at in starts]
    for quote in quotes if stray else ():
        quote[5] = stray
    return gap.join(words), [gap.join(quote) for quote in quotes]


def pieces_of_words(size: int) -> Job:
    """Every quote occurs thousands of times, and never as a word."""
    word = "".join(random.Random(1).choices("abcdefgh", k=60))
    pieces = [word[start:end] for start in range(1, 60) for end in range(start + 3, 60)]
    return f"{word} " * (size // 61), pieces[: size // BYTES_FOR_A_QUOTE]


LATIN = "etaoinshrdlucmfwyp"
HAN = "".join(map(chr, range(0x5000, 0x5A00)))
JOBS: dict[str, tuple[Callable[[int], Job], bool]] = {
    "found": (lambda size: passages(size, LATIN), True),
    "not found": (lambda size: passages(size, LATIN, stray="zzz"), False),
    "found, accents and no-break spaces": (
        lambda size: passages(size, "éüñ" + LATIN, "\xa0"),
        True,
    ),
    "not found, Chinese": (lambda size: passages(size, HAN, "", stray="门"), False),
    "not found, 20 different words": (lambda size: passages(size, LATIN, " ", 20, "zzz"), False),
    "only inside words": (pieces_of_words, False),
}


def seconds_for(job: Job, found: bool) -> float:
    source, quotes = job
    passages_of.cache_clear()
    trial = Trial({"text": source}, quotes, json.dumps(quotes))
    started = time.process_time()
    facts = list(Quoted(field="[*]").test(trial))
    spent = time.process_time() - started
    assert len(trial.spans if found else facts) == len(quotes)
    return spent


def peak_for(job: Job, found: bool) -> int:
    tracemalloc.start()
    seconds_for(job, found)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def short_quote(quote: str) -> str:
    check, item = Quoted(field="quote"), {"text": "The mill is shut.\nWrite to lee@quay.example."}
    answer = {"quote": quote}
    text, rounds = json.dumps(answer), 5_000
    list(check.test(Trial(item, answer, text)))
    started = time.process_time()
    for _ in range(rounds):
        list(check.test(Trial(item, answer, text, hurried=True)))
    return f"{(time.process_time() - started) / rounds * 1e6:.1f} µs"


def run(quick: bool) -> list[tuple[str, str]]:
    rows = [
        ("a short quote, copied exactly", short_quote("lee@quay.example")),
        ("a short quote, spaced otherwise", short_quote("shut. Write to")),
        ("a short quote, not found", short_quote("kim@quay.example")),
    ]
    size = 1_000_000 if quick else 10_000_000
    scale = f"{size // 10**6} MB and {size // BYTES_FOR_A_QUOTE:,} quotes"
    for name, (make, found) in JOBS.items():
        small, large = (seconds_for(make(each), found) for each in (size // 10, size))
        rows.append((f"{scale}, {name}", f"{large:.1f} s, {large / small:.0f} times a tenth of it"))
    make, found = JOBS["not found"]
    least, most = (peak_for(make(each), found) for each in (size // 10, size))
    rows.append(
        (f"{scale}, memory", f"{most / 1e6:.0f} MB, {most / least:.0f} times a tenth of it")
    )
    return rows


if __name__ == "__main__":
    for row in run("--quick" in sys.argv):
        print(*row, sep=": ")
