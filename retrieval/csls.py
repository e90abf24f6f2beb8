"""Exact CSLS without every target's density r(y), its mean cosine to its nearest source words.

A query ranks targets by cos(x, y) − r(y)/2, and r(y) costs a search of the whole source. But any
sample of the source bounds r(y) from below, and so that score from above. So targets go through
a sieve of ever larger samples, and drop out once they can no longer change an answer.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from halfway.retrieval.neighbors import Neighbors
from halfway.retrieval.picking import largest
from halfway.retrieval.screens import product_rounding
from halfway.retrieval.sides import Side, spread
from halfway.wordspace.matrix import BLOCK_VALUES, Matrix

TopK = Callable[[Matrix, Matrix, int, Tensor | None], Neighbors]

# Below this many scores, computing every density is quicker than bounding them.
WORTH_BOUNDING = 1 << 25
SAMPLE_GROWTH = 6
# Against no more rows than this, a plain product is quicker than a search.
FEW_ROWS = 1 << 11


class Sieve:
    """One CSLS search. `density` is a lower bound on r(y), from `sampled` source words."""

    def __init__(
        self, top_k: TopK, queries: Tensor, source: Matrix, target: Matrix, neighborhood: int
    ) -> None:
        self.top_k = top_k
        self.device = device = queries.device
        self.queries = queries.detach().float()
        self.source, self.target = Side(source, device), Side(target, device)
        self.neighborhood = min(neighborhood, len(source))
        sizes = (len(source) // SAMPLE_GROWTH**power for power in range(12, 0, -1))
        self.sample_sizes = [size for size in sizes if size >= 2 * self.neighborhood]
        self.sampled = torch.zeros(len(target), dtype=torch.int64, device=device)
        self.block_values = BLOCK_VALUES * (32 if device.type == "cuda" else 1)
        # No rounding moves a score or a density by this much.
        rounding = (queries.shape[1] + 16) * 2.0**-22 + product_rounding(device)
        longest = max(Side(self.queries, device).longest(), self.source.longest())
        largest_score = longest * self.target.longest()
        self.slack = rounding * largest_score
        self.density = self.queries.new_full((len(target),), -largest_score - self.slack)

    @property
    def known(self) -> Tensor:
        return self.sampled == len(self.source)

    def best(self, k: int, gold: Tensor | None = None) -> Neighbors:
        """Each query's top k by cos − r(y)/2.

        With `gold`, only this is exact: the best target, and the place of the best gold one.
        """
        gold_score = self._gold_scores(gold)

        def raised(bar: Tensor, rows: Tensor) -> Tensor:
            """What a target must score to matter to a query, once the likeliest rows are known."""
            self._solve_likeliest(rows, bar, k)
            scores = self._among_known(k).scores
            if gold is None:
                return scores[:, -1]
            beaten = (scores[:, -1] > gold_score + self.slack) & (scores.shape[1] == k)
            return torch.where(beaten | gold_score.isinf(), scores[:, 0], gold_score)

        nearest = self.top_k(self.queries, self.target.matrix, 2 * k + 12, None).indices.unique()
        self._bound(nearest, max(min(FEW_ROWS, len(self.source) // 2), self.neighborhood))
        bar = raised(gold_score, nearest)

        rows = (~self.known).nonzero()[:, 0]
        leads = self._leads(self.target, bar)
        for size in self.sample_sizes:
            rows = self._sift(rows, leads, size)
            if size > FEW_ROWS and len(rows) > 16 * k:
                bar = raised(bar, rows)
                leads[rows] = self._leads(self.target.only(rows), bar)
        self._solve(self._open(rows, leads))
        return self._among_known(k)

    def _gold_scores(self, gold: Tensor | None) -> Tensor:
        """Each query's best gold score, or minus infinity."""
        best = self.queries.new_full((len(self.queries),), -math.inf)
        if gold is None:
            return best
        queries, targets = (gold >= 0).nonzero()[:, 0], gold[gold >= 0]
        self._solve(targets.unique())
        cosines = (self.queries[queries] * self.target.read(targets)).sum(1)
        return best.scatter_reduce_(0, queries, cosines - self.density[targets] / 2, "amax")

    def _solve_likeliest(self, rows: Tensor, bar: Tensor, k: int) -> None:
        """Of each query's k best rows by their bounds, those that may reach its bar."""
        bias = -self.density[rows] / 2
        scores, places = self.top_k(self.queries, self.target.only(rows).matrix, k, bias)
        leads = torch.full_like(self.density, -math.inf)
        over = scores - bias[places] - bar[:, None]
        leads.scatter_reduce_(0, rows[places].flatten(), over.flatten(), "amax")
        self._solve(rows[leads[rows].isposinf()])
        for size in self.sample_sizes:
            rows = self._sift(rows, leads, size)
        self._solve(rows)

    def _leads(self, targets: Side, bar: Tensor) -> Tensor:
        """The most by which each target's cosine exceeds some query's bar."""
        if len(self.queries) > FEW_ROWS // 4:
            return self.top_k(targets.matrix, self.queries, 1, -bar).scores[:, 0]
        blocks = targets.blocks(max(1, self.block_values // max(self.queries.shape)))
        return torch.cat([(self.queries @ b.vectors.T).sub_(bar[:, None]).amax(0) for b in blocks])

    def _open(self, rows: Tensor, leads: Tensor) -> Tensor:
        """The rows that are not known, and may yet reach a bar."""
        reach = self.density[rows] / 2 <= leads[rows] + 2 * self.slack
        return rows[reach & ~self.known[rows]]

    def _sift(self, rows: Tensor, leads: Tensor, size: int) -> Tensor:
        rows = self._open(rows, leads)
        self._bound(rows, size)
        return self._open(rows, leads)

    def _bound(self, rows: Tensor, size: int) -> None:
        """Bound densities by `size` source words, unless a sample as large has done so."""
        rows = rows[self.sampled[rows] < size]
        if size == len(self.source):
            self._solve(rows)
        elif len(rows):
            bounds = self._density_among(self.target.only(rows), size)
            self.density[rows] = torch.maximum(self.density[rows], bounds)
            self.sampled[rows] = size

    def _density_among(self, targets: Side, size: int) -> Tensor:
        words = spread(len(self.source), size, self.device)
        if size > FEW_ROWS:
            sample = self.source.only(words).matrix
            return self.top_k(targets.matrix, sample, self.neighborhood, None).scores.mean(1)
        # The best of each group of words will do for the best words.
        groups = min(size, 4 * self.neighborhood)
        sample = self.source.read(words[: size - size % groups])
        bounds = []
        for block in targets.blocks(max(1, self.block_values // max(sample.shape))):
            maxima = (sample @ block.vectors.T).unflatten(0, (-1, groups)).amax(0)
            bounds.append(largest(maxima.T, self.neighborhood).mean(1))
        return torch.cat(bounds)

    def _solve(self, rows: Tensor) -> None:
        rows = rows[~self.known[rows]]
        vectors = self.target.only(rows).matrix
        found = self.top_k(vectors, self.source.matrix, self.neighborhood, None)
        self.density[rows] = found.scores.mean(1)
        self.sampled[rows] = len(self.source)

    def _among_known(self, k: int) -> Neighbors:
        rows = self.known.nonzero()[:, 0]
        keys = self.target.only(rows).matrix
        scores, places = self.top_k(self.queries, keys, k, -self.density[rows] / 2)
        return Neighbors(scores, rows[places])
