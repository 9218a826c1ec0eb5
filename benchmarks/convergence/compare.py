"""Right answers, wrong PASSes and tokens, for reins and for three other ways to retry.

It needs an Ollama server that has the models; docs/converging.md gives the method.
"""

import argparse
from pathlib import Path
from statistics import NormalDist

from contenders import CONTENDERS, Answers, Match
from recorder import Recorder
from tasks import TASKS, Case, cases

Z = NormalDist().inv_cdf(0.975)


def share(count: int, total: int) -> str:
    """Write a count with the 95% Wilson interval of its share."""
    middle = (count + Z**2 / 2) / (total + Z**2)
    spread = Z * (count * (total - count) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    return f"{count} ({abs(middle - spread) * 100:.0f}-{middle + spread:.0%})"


def tally(answers: Answers, asked: list[Case]) -> tuple[int, int, int]:
    """Return how many are right, wrongly accepted, and unresolved."""
    right = sum(answer == case.truth for answer, case in zip(answers, asked, strict=True))
    unresolved = answers.count(None)
    return right, len(asked) - right - unresolved, unresolved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name on the server")
    parser.add_argument("--ollama", default="http://127.0.0.1:11434")
    parser.add_argument("--part", choices=["tune", "report"], default="report")
    parser.add_argument("--items", type=int, default=40, help="for each task")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--replies", type=Path, default=Path.home() / ".cache/reins-convergence")
    given = parser.parse_args()
    print("| Task | Contender | Right | Wrong PASS | Unresolved | Tokens |\n" + "|---" * 6 + "|")
    for task in given.tasks:
        asked = cases(task, given.part, given.items)
        for name in given.contenders:
            recorder = Recorder(given.ollama, given.replies)
            answers = CONTENDERS[name](Match(recorder, given.model, task, [c.item for c in asked]))
            shares = " | ".join(share(count, len(asked)) for count in tally(answers, asked))
            print(f"| {task} | {name} | {shares} | {recorder.tokens:,} |", flush=True)


if __name__ == "__main__":
    main()
