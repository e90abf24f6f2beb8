"""Exact CSLS without every target's density r(y), its mean cosine to its nearest source words.

A query ranks targets by cos(x, y) − r(y)/2. Any few source words bound r(y) from below, and so
that score from above. The true r(y) costs a whole search, so it is computed only for the targets
whose bound could still change an answer.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from halfway.retrieval.neighbors import Neighbors
from halfway.retrieval.screens import product_rounding
from halfway.retrieval.sides import Side, subset
from halfway.wordspace.matrix import BLOCK_VALUES, Matrix

TopK = Callable[[Matrix, Matrix, int, Tensor | None], Neighbors]

# Below this many scores, computing every density is quicker than bounding them.
WORTH_BOUNDING = 1 << 25
# How many source words bound all targets, and how many of a query's own bound its candidates.
SAMPLE_WORDS = 640
NEAR_WORDS = 160
FIRST_CANDIDATES = 128


class Candidates(NamedTuple):
    """The most promising targets of some queries. No other target scores above `ceiling`."""

    queries: Tensor
    targets: Tensor
    cosines: Tensor
    ceiling: Tensor


class BoundedSearch:
    """One CSLS search. `density` is exact where `known`, and a lower bound elsewhere."""

    def __init__(
        self, top_k: TopK, queries: Tensor, source: Matrix, target: Matrix, neighborhood: int
    ) -> None:
        self.top_k = top_k
        self.device = queries.device
        self.queries = queries.detach().float()
        self.source = Side(source, self.device)
        self.target = Side(target, self.device)
        self.neighborhood = min(neighborhood, len(source))
        self.density = self.queries.new_zeros(len(target))
        self.known = torch.zeros(len(target), dtype=torch.bool, device=self.device)

    def best(self, k: int, gold: Tensor | None = None) -> Neighbors:
        """Each query's top k by cos − r(y)/2.

        With `gold`, only this is exact: the best target, and the place of the best gold one.
        """
        self.near = self.top_k(self.queries, self.source.matrix, self._enough(NEAR_WORDS), None)
        self._bound_all()
        everyone = torch.arange(len(self.queries), device=self.device)
        width = FIRST_CANDIDATES + 4 * k
        lists = list(self._candidates(everyone, width))

        # The likeliest targets give each query a bar that any other must reach to matter.
        gold_score = self._gold_scores(gold)
        likeliest = []
        for part in lists:
            bounds, places = self._bounds(part).topk(min(k, len(self.target)))
            likeliest.append(
                part.targets.gather(1, places)[bounds >= gold_score[part.queries, None]]
            )
        self._solve(torch.cat(likeliest))
        scores = self._among_known(k).scores
        bar = scores[:, -1] if scores.shape[1] == k else torch.full_like(gold_score, -math.inf)
        if gold is not None:
            bar = torch.where(bar > gold_score + 2 * self.slack, scores[:, 0], gold_score)
        bar = bar - self.slack

        # A target matters while r(y)/2 may be under its lead over some query's bar.
        lead = torch.full_like(self.density, -math.inf)
        while len(everyone):
            unfinished = []
            for part in lists:
                leads = part.cosines - bar[part.queries, None]
                lead.scatter_reduce_(0, part.targets.flatten(), leads.flatten(), "amax")
                unfinished.append(part.queries[part.ceiling > bar[part.queries]])
            everyone, width = torch.cat(unfinished), 4 * width
            lists = self._candidates(everyone, width)
        self._solve((lead >= self.density / 2).nonzero()[:, 0])
        return self._among_known(k)

    def _enough(self, words: int) -> int:
        return min(max(words, 4 * self.neighborhood), len(self.source))

    def _bound_all(self) -> None:
        """Bound every density by a sample of the source, taken near the queries."""
        nearest = self.near.indices[:, : math.ceil(self._enough(SAMPLE_WORDS) / len(self.queries))]
        rows = nearest.unique()
        if len(rows) < self._enough(0):
            rows = self.near.indices.unique()
        sample = self.source.read(rows[:: max(1, len(rows) // self._enough(SAMPLE_WORDS))])
        longest = torch.maximum(self.queries.norm(dim=1).max(), sample.norm(dim=1).max())
        self.rounding = (sample.shape[1] + 16) * 2.0**-22 + product_rounding(self.device)
        self.slack = longest.new_zeros(())
        for block in self.target.blocks(max(1, BLOCK_VALUES // len(sample))):
            slack = self.rounding * longest * block.longest
            self.density[block.rows] = self._density_among(sample @ block.vectors.T) - slack
            self.slack = torch.maximum(self.slack, slack)
        self.density.nan_to_num_(0.0)  # the next search names the vector

    def _density_among(self, cosines: Tensor) -> Tensor:
        """(..., source words, targets) -> at most each target's density, by groups' maxima."""
        words = cosines.shape[-2]
        groups = min(words, 3 * self.neighborhood)
        maxima = cosines[..., : words - words % groups, :].unflatten(-2, (-1, groups)).amax(-3)
        return maxima.mT.contiguous().topk(self.neighborhood, sorted=False).values.mean(-1)

    def _candidates(self, queries: Tensor, width: int) -> Iterator[Candidates]:
        width = min(width, len(self.target))
        for some in queries.split(max(1, BLOCK_VALUES // width)) if len(queries) else ():
            bias = -self.density / 2
            scores, targets = self.top_k(self.queries[some], self.target.matrix, width, bias)
            ceiling = scores[:, -1] - (math.inf if width == len(self.target) else 0)
            self._tighten(some, targets)
            yield Candidates(some, targets, scores - bias[targets], ceiling)

    def _tighten(self, queries: Tensor, targets: Tensor) -> None:
        """A target near a query has most of its source neighbours near that query too."""
        near = self.near.indices[queries]
        values = BLOCK_VALUES * (16 if self.device.type == "cuda" else 1)
        step = max(1, values // (targets.shape[1] * self.queries.shape[1]))
        for sources, rows in zip(near.split(step), targets.split(step), strict=True):
            left = self.source.read(sources.flatten()).unflatten(0, sources.shape)
            longest = left.norm(dim=2).max()
            for some in rows.split(1 << 14, dim=1):
                right = self.target.read(some.flatten()).unflatten(0, some.shape)
                slack = self.rounding * longest * right.norm(dim=2)
                bounds = self._density_among(left @ right.mT) - slack
                self.density.scatter_reduce_(0, some.flatten(), bounds.flatten(), "amax")

    def _bounds(self, candidates: Candidates) -> Tensor:
        return candidates.cosines - self.density[candidates.targets] / 2 + self.slack

    def _gold_scores(self, gold: Tensor | None) -> Tensor:
        best = self.queries.new_full((len(self.queries),), -math.inf)
        if gold is None or not (gold >= 0).any():
            return best
        queries, targets = (gold >= 0).nonzero()[:, 0], gold[gold >= 0]
        self._solve(targets)
        cosines = (self.queries[queries] * self.target.read(targets)).sum(1)
        return best.scatter_reduce_(0, queries, cosines - self.density[targets] / 2, "amax")

    def _solve(self, targets: Tensor) -> None:
        rows = targets[~self.known[targets]].unique()
        if len(rows):
            vectors = subset(self.target.matrix, rows, self.device)
            found = self.top_k(vectors, self.source.matrix, self.neighborhood, None)
            self.density[rows] = found.scores.mean(1)
            self.known[rows] = True

    def _among_known(self, k: int) -> Neighbors:
        rows = self.known.nonzero()[:, 0]
        keys = subset(self.target.matrix, rows, self.device)
        scores, places = self.top_k(self.queries, keys, k, -self.density[rows] / 2)
        return Neighbors(scores, rows[places])
