"""One stage of self-learning: so many words, in so many dimensions, with so much noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor, nn

from halfway.mapping.context import FitContext
from halfway.mapping.correlation import correlated_maps, covariance
from halfway.mapping.induction import (
    Pairs,
    best_by_csls,
    best_surviving,
    both_ways,
    join,
    mutual,
    nearest,
)
from halfway.mapping.normalization import normalize
from halfway.mapping.rounds import Loop, Maps, Round
from halfway.mapping.solvers import polar, whitened_maps
from halfway.mapping.steps import Linear, Unit, unit
from halfway.retrieval.retriever import NEIGHBORHOOD
from halfway.wordspace.errors import HalfwayError, require_choice, require_number
from halfway.wordspace.space import Space

SOLVERS = ("orthogonal", "whitened", "correlated")
INDUCTIONS = ("union", "mutual", "cosine")
# Frequent words share a direction that the whole vocabulary's mean does not remove.
RECENTER = ("center", "unit", "center", "unit")
FEWEST_FOR_AXES = 2000


@dataclass(frozen=True, kw_only=True)
class Stage:
    """`configs/aligner/self_learning.yaml` explains the fields."""

    words: int | None
    rounds: int
    dimensions: int | None = None
    keep: float = 1.0
    solver: str = "orthogonal"
    induce: str = "union"
    patience: int | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any], name: str) -> "Stage":
        known = [field.name for field in fields(cls)]
        if not isinstance(settings, Mapping) or not {"words", "rounds"} <= {*settings} <= {*known}:
            raise HalfwayError(
                f"{name} is {settings}. Give words and rounds, and any of {', '.join(known[2:])}."
            )
        stage = cls(**settings)
        require_number(f"{name}.rounds", stage.rounds, 1, whole=True)
        for field in ("words", "dimensions", "patience"):
            if (value := getattr(stage, field)) is not None:
                require_number(f"{name}.{field}", value, 1, whole=True)
        require_number(f"{name}.keep", stage.keep, 1e-3, 1)
        require_choice(f"{name}.solver", stage.solver, SOLVERS)
        require_choice(f"{name}.induce", stage.induce, INDUCTIONS if stage.keep == 1 else ["union"])
        return stage

    @classmethod
    def each_of(cls, listed: Sequence[Mapping[str, Any]], name: str) -> tuple["Stage", ...]:
        if not isinstance(listed, Sequence) or isinstance(listed, str):
            raise HalfwayError(f"{name} is {listed!r}. Give a list: [{{words: 4000, rounds: 10}}].")
        return tuple(cls.of(settings, f"{name}.{index}") for index, settings in enumerate(listed))


class View:
    """A space as a stage sees it: with `dimensions`, its frequent words' principal components."""

    def __init__(self, space: Space, stage: Stage, device: torch.device) -> None:
        self.space = space
        self._project = nn.Sequential()
        if stage.dimensions is not None:
            sample = space.head(stage.words and max(stage.words, FEWEST_FOR_AXES))
            steps, centered = normalize(sample, RECENTER, device)
            _, axes = torch.linalg.eigh(covariance(centered.rows(slice(None), device)))
            self._project = nn.Sequential(*steps, Linear(axes[:, -stage.dimensions :]), Unit())
        self.frequent = self._project(space.rows(slice(stage.words), device))
        self.covariance = covariance(self.frequent)

    def rows(self, numbers: Tensor) -> Tensor:
        if numbers.max() < len(self.frequent):
            return self.frequent[numbers]
        return self._project(self.space.rows(numbers, numbers.device))


class Learner:
    """Runs a stage between two normalised spaces. `kept` pairs join every solve."""

    def __init__(
        self, stage: Stage, source: Space, target: Space, kept: Pairs | None, context: FitContext
    ) -> None:
        self.stage, self.context = stage, context
        self.source, self.target = (View(s, stage, context.device) for s in (source, target))
        self.kept = None if kept is None else self._paired(kept)

    def run(self, loop: Loop, name: str, pairs: Pairs) -> Round:
        rounds, patience = self.stage.rounds, self.stage.patience or math.inf
        return loop.run(name, pairs, self.solve, self.induce, rounds=rounds, patience=patience)

    def solve(self, pairs: Pairs) -> Maps:
        source, target = self._paired(pairs)
        if self.kept is not None:
            source, target = torch.cat([source, self.kept[0]]), torch.cat([target, self.kept[1]])
        if self.stage.solver == "whitened":
            return whitened_maps(source, target)
        if self.stage.solver == "correlated":
            return correlated_maps(source, target, (self.source.covariance, self.target.covariance))
        return polar(source.T @ target), torch.eye(target.shape[1], device=target.device)

    def induce(self, maps: Maps) -> tuple[Pairs, float]:
        """The next pairs, and the mean score of the words' best matches."""
        source, target = unit(self.source.frequent @ maps[0]), unit(self.target.frequent @ maps[1])
        stage, retriever = self.stage, self.context.retriever
        if stage.keep < 1:
            options = stage.keep, retriever, self.context.generator
            forward = best_surviving(source, target, *options)
            pairs = join(forward, best_surviving(target, source, *options).flipped())
        elif stage.induce == "cosine":
            pairs = nearest(retriever.top_k(source, target, 1))
        else:
            best = best_by_csls(*retriever.top_k_both(source, target, NEIGHBORHOOD))
            pairs = both_ways(*best)
            if stage.induce == "mutual":
                return mutual(*best), float(pairs.scores.mean())
        return pairs, float(pairs.scores.mean())

    def _paired(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        return self.source.rows(pairs.source), self.target.rows(pairs.target)
