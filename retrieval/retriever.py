"""One exact top-k in bounded memory, with CSLS and the ranks of gold pairs on top."""

from typing import NamedTuple

import torch
from torch import Tensor

from halfway.wordspace.matrix import Matrix, blocks, take

SCORINGS = ("cosine", "csls")


class Neighbors(NamedTuple):
    """(queries, k) each, best first."""

    scores: Tensor
    indices: Tensor


class Retriever:
    """Scores are inner products, so they are cosines for rows of unit length.

    Everything is computed on the device of the queries. A k above the number of keys is cut to it.
    """

    @torch.no_grad()
    def top_k(self, queries: Matrix, keys: Matrix, k: int, bias: Tensor | None = None) -> Neighbors:
        """The k keys with the highest `query · key + bias[key]`, for each query."""
        device, found = queries.device, []
        for chunk in blocks(queries, device, 1024):
            scores, indices, start = [], [], 0
            for block in blocks(keys, device, 8192):
                tile = chunk @ block.T
                if bias is not None:
                    tile += bias[start : start + len(block)]
                best = tile.topk(min(k, len(block)))
                scores.append(best.values)
                indices.append(best.indices + start)
                start += len(block)
            best = torch.cat(scores, 1).topk(min(k, len(keys)))
            found.append((best.values, torch.cat(indices, 1).gather(1, best.indices)))
        return Neighbors(*(torch.cat(parts) for parts in zip(*found, strict=True)))

    def top_k_both(self, source: Matrix, target: Matrix, k: int) -> tuple[Neighbors, Neighbors]:
        """Each source row's best targets, and each target row's best sources."""
        return self.top_k(source, target, k), self.top_k(target, source, k)

    def csls(
        self, queries: Tensor, source: Matrix, target: Matrix, k: int, neighborhood: int = 10
    ) -> Neighbors:
        """The best targets of some mapped source vectors by 2cos(x, y) − r(x) − r(y)."""
        own = self.top_k(queries, target, neighborhood).scores.mean(1, keepdim=True)
        theirs = self.top_k(target, source, neighborhood).scores.mean(1)
        best = self.top_k(queries, target, k, -theirs / 2)
        return Neighbors(2 * best.scores - own, best.indices)

    def csls_both(
        self, source: Matrix, target: Matrix, k: int, neighborhood: int = 10
    ) -> tuple[Neighbors, Neighbors]:
        """`top_k_both` by CSLS: the search behind dictionary induction."""
        left, right = (n.scores.mean(1) for n in self.top_k_both(source, target, neighborhood))
        forward = self.top_k(source, target, k, -right / 2)
        backward = self.top_k(target, source, k, -left / 2)
        return (
            Neighbors(2 * forward.scores - left[:, None], forward.indices),
            Neighbors(2 * backward.scores - right[:, None], backward.indices),
        )

    def ranks(
        self,
        query_rows: Tensor,
        gold: Tensor,
        source: Matrix,
        target: Matrix,
        scoring: str,
        limit: int = 10,
    ) -> tuple[Tensor, Tensor]:
        """For rows of `source`: (the rank of the best gold target, the best target).

        `gold` is (queries, most answers), padded with -1. Ranks start at 1, and are `limit + 1`
        beyond the limit or with no gold target. Of tied targets the earlier ranks first.
        """
        queries = take(source, query_rows, query_rows.device)
        if scoring == "csls":
            found = self.csls(queries, source, target, limit).indices
        else:
            found = self.top_k(queries, target, limit).indices
        hits = (found[:, :, None] == gold[:, None, :]).any(2)
        return torch.where(hits.any(1), hits.int().argmax(1) + 1, limit + 1), found[:, 0]
