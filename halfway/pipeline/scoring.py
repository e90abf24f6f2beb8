"""Scoring translation before and after the refiner, as the blocks of metrics.json."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from halfway.evaluation.spelling import DEFAULT_WEIGHT, choose_spelling_weight, rank_with_spelling
from halfway.evaluation.translation import (
    PROTOCOLS,
    Ranking,
    TranslationTest,
    make_test,
    rank_translations,
)
from halfway.evaluation.uncertainty import interval, paired_test
from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.wordspace.errors import HalfwayError, require_choice, require_number
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.space import Space

SPELLING = "csls_spelling"
SCORINGS = ("cosine", "csls", SPELLING)
DIRECTIONS = ("forward", "backward", "both")
STAGES = ("aligned", "final")

log = logging.getLogger("halfway")


@dataclass
class Rules:
    """The `eval` settings that concern translation."""

    scoring: Sequence[str] = ("cosine", "csls")
    protocol: str = "word"
    direction: str = "forward"
    spelling_weight: float | None = None

    def __post_init__(self) -> None:
        listed = self.scoring if isinstance(self.scoring, list | tuple) else [self.scoring]
        if not listed:
            raise HalfwayError(f"eval.scoring is empty. Choose from: {', '.join(SCORINGS)}.")
        for scoring in listed:
            require_choice("eval.scoring", scoring, SCORINGS)
        self.scoring = [scoring for scoring in SCORINGS if scoring in listed]
        require_choice("eval.protocol", self.protocol, PROTOCOLS)
        require_choice("eval.direction", self.direction, DIRECTIONS)
        if self.spelling_weight is not None:
            require_number("eval.spelling_weight", self.spelling_weight, 0, 1e6)

    @property
    def lacks_spelling_weight(self) -> bool:
        return SPELLING in self.scoring and self.spelling_weight is None


class Exam(NamedTuple):
    """A dictionary's questions from one side to another. `prefix` starts its keys."""

    prefix: str
    source: str
    target: str
    lexicon: Lexicon
    test: TranslationTest


Rankings = dict[tuple[str, str], Ranking]  # by prefix and scoring


def make_exams(
    lexicon: Lexicon, source: str, target: str, spaces: Mapping[str, Space], rules: Rules
) -> list[Exam]:
    if (source, target) == ("source", "target"):
        prefixes = "", "backward/"
    else:
        prefixes = f"{source}-{target}/", f"{target}-{source}/"
    ways = {
        "forward": (prefixes[0], source, target, lexicon),
        "backward": (prefixes[1], target, source, lexicon.reversed()),
    }
    return [
        Exam(
            prefix, start, end, pairs, make_test(pairs, spaces[start], spaces[end], rules.protocol)
        )
        for way, (prefix, start, end, pairs) in ways.items()
        if rules.direction in (way, "both")
    ]


class SharedSpace:
    """The sides of one alignment, each mapped to unit length when it is first searched."""

    def __init__(
        self, alignment: Alignment, spaces: Mapping[str, Space], context: FitContext
    ) -> None:
        self.alignment, self.spaces, self.context = alignment, spaces, context
        self._whole: dict[str, Space] = {}

    def side(self, name: str, *, few_rows: bool = False) -> Space:
        if name in self._whole:
            return self._whole[name]
        mapped = self.alignment.map(
            self.spaces[name], name, self.context.device, unit_length=True, lazy=few_rows
        )
        return mapped if few_rows else self._whole.setdefault(name, mapped)

    def forget(self) -> None:
        """Free the mapped vectors."""
        self._whole.clear()

    def rank(self, exams: Sequence[Exam], rules: Rules) -> Rankings:
        return {
            (exam.prefix, scoring): self._rank(exam, scoring, rules.spelling_weight or 0.0)
            for exam in exams
            for scoring in rules.scoring
        }

    def spelling_weight(self, held_out: Sequence[Exam]) -> float:
        if not held_out:
            log.info("With no held-out pairs to choose on, the spelling weight is the default.")
            return DEFAULT_WEIGHT
        retriever = self.context.retriever
        weights = [
            choose_spelling_weight(e.test, self.side(e.source), self.side(e.target), retriever)
            for e in held_out
        ]
        return sum(weights) / len(weights)

    def _rank(self, exam: Exam, scoring: str, weight: float) -> Ranking:
        source = self.side(exam.source, few_rows=scoring == "cosine")
        target, retriever = self.side(exam.target), self.context.retriever
        if scoring == SPELLING:
            return rank_with_spelling(exam.test, source, target, retriever, weight)
        return rank_translations(exam.test, source, target, scoring, retriever)


def rank_stages(final: SharedSpace, exams: Sequence[Exam], rules: Rules) -> dict[str, Rankings]:
    after = final.rank(exams, rules)
    if not final.alignment.is_refined:
        return {"aligned": after, "final": after}
    final.forget()
    aligned = SharedSpace(final.alignment.unrefined(), final.spaces, final.context)
    return {"aligned": aligned.rank(exams, rules), "final": after}


def translation_figures(exams: Sequence[Exam], rankings: Rankings) -> dict[str, float]:
    figures: dict[str, float] = {}
    for (prefix, scoring), ranking in rankings.items():
        low, high = interval(_hits(ranking))
        own = ranking.metrics() | {"p@1_low": low, "p@1_high": high}
        figures |= {f"{prefix}translation/{scoring}/{key}": value for key, value in own.items()}
    for exam in exams:
        figures[f"{exam.prefix}translation/coverage"] = exam.test.coverage
        figures[f"{exam.prefix}translation/questions"] = len(exam.test.questions)
        figures[f"{exam.prefix}translation/candidates"] = exam.test.candidates
    return figures


def stage_blocks(
    exams: Sequence[Exam], stages: Mapping[str, Rankings], refined: bool
) -> dict[str, Any]:
    """`aligned`, `final` and, after a refiner, the paired test of one against the other."""
    blocks: dict[str, Any] = {stage: translation_figures(exams, stages[stage]) for stage in STAGES}
    if refined and exams:
        blocks["comparison"] = {
            f"{prefix}translation/{scoring}/{key}": value
            for (prefix, scoring), after in stages["final"].items()
            for key, value in asdict(
                paired_test(_hits(stages["aligned"][prefix, scoring]), _hits(after))
            ).items()
        }
    return blocks


def _hits(ranking: Ranking) -> list[bool]:
    return [rank == 1 for rank in ranking.ranks]
