"""What a sample says about the whole, and how sure that is. All intervals are 95%."""

import math
from collections.abc import Sequence

from msgspec import Struct

_Z = 1.959964  # 95% of a normal distribution lies within this many deviations
_FEWEST_FOR_SPREAD = 3


class Estimate(Struct, frozen=True):
    """`low` and `high` are None where the sample is too small to show its spread."""

    value: float
    low: float | None
    high: float | None


def share_interval(hits: int, count: int) -> tuple[float, float]:
    """Return Wilson's interval, which holds for small samples and for shares near 0 or 1."""
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def total_of(sample: Sequence[float], population: int) -> Estimate:
    """Project a sum of amounts that cannot be negative, with Student's interval."""
    count = len(sample)
    mean = math.fsum(sample) / count
    if count < _FEWEST_FOR_SPREAD:
        return Estimate(mean * population, None, None)
    variance = math.fsum((each - mean) ** 2 for each in sample) / (count - 1)
    reach = _student(count - 1) * math.sqrt(variance / count)
    return Estimate(*(max(0.0, at) * population for at in (mean, mean - reach, mean + reach)))


def chance_of_split(one_way: int, other_way: int) -> float:
    """Return how often a fair coin falls at least this unevenly: the two-sided sign test."""
    tosses = one_way + other_way
    ways = tail = 1
    for heads in range(min(one_way, other_way)):
        ways = ways * (tosses - heads) // (heads + 1)
        tail += ways
    return min(1.0, tail / (1 << tosses) * 2)


def _student(freedom: int) -> float:
    """Fisher's series for the quantile of t, within 1% from two degrees of freedom up."""
    return _Z + sum(term / freedom**n for n, term in enumerate((2.372, 2.822, 2.556, 1.590), 1))
