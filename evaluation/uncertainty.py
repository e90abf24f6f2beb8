"""How far an accuracy, or the difference between two, can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from halfway.wordspace.errors import HalfwayError


@dataclass(frozen=True)
class PairedTest:
    fixed: int  # wrong before, right after
    broken: int
    difference: float  # after − before, in points
    p_value: float


def interval(hits: Sequence[bool]) -> tuple[float, float]:
    """Wilson's 95% interval for the share of hits, in percent."""
    count, right = len(hits), sum(map(bool, hits))
    if not count:
        raise HalfwayError("An interval needs at least one answer.")
    z = NormalDist().inv_cdf(0.975)
    middle = (right + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(right * (count - right) / count + z**2 / 4) / (count + z**2)
    # Rounding must not put an accuracy of 0 or 100 outside its own interval.
    return 100 * (middle - half) if right else 0.0, 100 * (middle + half if right < count else 1.0)


def paired_test(before: Sequence[bool], after: Sequence[bool]) -> PairedTest:
    """McNemar's exact two-sided test of two systems' answers to the same questions."""
    if len(before) != len(after) or not len(before):
        raise HalfwayError(
            f"A paired test needs two answers to each question, but has {len(before):,} and "
            f"{len(after):,}."
        )
    fixed = sum(bool(new and not old) for old, new in zip(before, after, strict=True))
    broken = sum(bool(old and not new) for old, new in zip(before, after, strict=True))
    tail = _fair_coin_tail(min(fixed, broken), fixed + broken)
    return PairedTest(fixed, broken, 100 * (fixed - broken) / len(before), min(1.0, 2 * tail))


def _fair_coin_tail(heads: int, tosses: int) -> float:
    """The chance of this many heads or fewer. In whole numbers: scipy takes a second to import."""
    ways = total = 1
    for count in range(heads):
        ways = ways * (tosses - count) // (count + 1)
        total += ways
    return total / 2**tosses
