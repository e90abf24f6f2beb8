"""Reading a dictionary off two aligned spaces, given as rows of unit length."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from halfway.retrieval.retriever import Neighbors, Retriever

# A draw looks this far down a ranking at most: far enough for 95% of draws at a `keep` of 0.1.
MOST_CANDIDATES = 30


class Pairs(NamedTuple):
    """Rows of two spaces, and how well each pair matched."""

    source: Tensor
    target: Tensor
    scores: Tensor

    @classmethod
    def given(cls, source: Tensor, target: Tensor) -> "Pairs":
        """Pairs that were not searched for, such as a seed dictionary's."""
        return cls(source, target, torch.zeros(len(source), device=source.device))

    @property
    def size(self) -> int:
        return len(self.source)

    def select(self, which: Tensor) -> "Pairs":
        return Pairs(*(column[which] for column in self))

    def best(self, count: int | None = None) -> "Pairs":
        """Best first."""
        return self.select(self.scores.argsort(descending=True, stable=True)[:count])

    def flipped(self) -> "Pairs":
        return Pairs(self.target, self.source, self.scores)

    def distinct(self) -> "Pairs":
        """The first of each repeated pair, in the order of the source rows."""
        keys, order = (self.source << 32 | self.target).sort(stable=True)
        return self.select(order[keys.diff(prepend=keys[:1] - 1) != 0])


def join(*parts: Pairs) -> Pairs:
    return Pairs(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


def nearest(neighbors: Neighbors) -> Pairs:
    """Each query with its best key."""
    keys = neighbors.indices[:, 0]
    return Pairs(torch.arange(len(keys), device=keys.device), keys, neighbors.scores[:, 0])


def mutual(forward: Neighbors, backward: Neighbors) -> Pairs:
    """The pairs whose words are each other's best match, best first."""
    pairs = nearest(forward)
    return pairs.select(backward.indices[pairs.target, 0] == pairs.source).best()


def candidates_for(keep: float) -> int:
    """How many neighbours `draw` needs."""
    return 1 if keep >= 1 else min(MOST_CANDIDATES, math.ceil(math.log(0.05, 1 - keep)))


def draw(neighbors: Neighbors, keep: float, generator: torch.Generator) -> Pairs:
    """Each query with its best key among those that survive with probability `keep`.

    That is the key of rank k with probability keep·(1−keep)^k, so no n × n mask is needed.
    """
    if keep >= 1:
        return nearest(neighbors)
    scores, indices = neighbors
    ranks = torch.empty(len(scores), 1, device=scores.device).geometric_(keep, generator=generator)
    ranks = (ranks.long() - 1) % scores.shape[1]
    return nearest(Neighbors(scores.gather(1, ranks), indices.gather(1, ranks)))


def mine(source: Tensor, target: Tensor, retriever: Retriever, count: int, seed: Pairs) -> Pairs:
    """The best `count` CSLS pairs of each direction that share no word with the seed, united."""
    forward, backward = retriever.csls_both(source, target, 1)

    def best_new(pairs: Pairs) -> Pairs:
        taken = torch.isin(pairs.source, seed.source) | torch.isin(pairs.target, seed.target)
        return pairs.select(~taken).best(count)

    return join(best_new(nearest(forward)), best_new(nearest(backward).flipped())).distinct().best()
