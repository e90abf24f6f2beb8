"""Whether an alignment worked, told without a test dictionary."""

from dataclasses import dataclass

from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.induction import mutual
from halfway.mapping.methods import TrainingData
from halfway.mapping.steps import unit

WORDS = 4000


@dataclass(frozen=True)
class Verdict:
    score: float  # in percent; higher is better
    passed: bool | None  # None when the spaces are too small to tell
    advice: str  # what to try, when it failed


def judge(alignment: Alignment, data: TrainingData, context: FitContext | None = None) -> Verdict:
    context = context or FitContext()
    source, target = (
        unit(alignment(space.rows(slice(WORDS), context.device), side))
        for space, side in ((data.source, "source"), (data.target, "target"))
    )
    pairs = mutual(*context.retriever.csls_both(source, target, 1))
    return Verdict(100 * pairs.size / min(len(source), len(target)), None, "")
