"""The FAISS back end: a flat index nominates, and float32 decides."""

import math

import torch
from torch import Tensor

from halfway.retrieval import screens
from halfway.retrieval.budget import Advance
from halfway.retrieval.faiss_indexes import GPU_LIMIT, Index, as_key, as_query, load_faiss
from halfway.retrieval.nominate import Election, Nominees, nominees_for
from halfway.retrieval.retriever import Retriever
from halfway.retrieval.sides import Block, Side


class FaissRetriever(Retriever):
    """Gives the very results of torch, to which it leaves searches under `fewest_scores`."""

    def __init__(self, *, device: torch.device | str = "cpu", fewest_scores: int = 0) -> None:
        super().__init__()
        load_faiss(torch.device(device))
        self._fewest_scores = fewest_scores

    def report(self) -> dict[str, float | str]:
        return {"backend": "faiss"}

    def _search(
        self, queries: Side, keys: Side, k: int, both: bool, tile_values: int, advance: Advance
    ) -> list[Tensor]:
        too_deep = queries.device.type == "cuda" and nominees_for(k) > GPU_LIMIT
        if too_deep or len(queries) * len(keys) < self._fewest_scores:
            return super()._search(queries, keys, k, both, tile_values, advance)
        directions = [(queries, keys), (keys, queries)][: 1 + both]
        return [
            _search_flat(*sides, k, tile_values, lambda scores: advance(scores / len(directions)))
            for sides in directions
        ]


def _search_flat(queries: Side, keys: Side, k: int, tile_values: int, advance: Advance) -> Tensor:
    on_gpu, dimension = queries.device.type == "cuda", keys.matrix.shape[1]
    # FAISS has tiles of its own. These bound our copies of the rows, and the nominees.
    values = tile_values // 8 if on_gpu else tile_values * 2
    key_rows = max(1, values // dimension)
    query_rows = max(1, values // (4 * max(dimension, 4 * nominees_for(k))))
    election = Election(queries, keys, k)
    for key_block in keys.blocks(key_rows):
        index = Index(dimension + (keys.bias is not None), queries.device)
        index.add(_finite(as_key(key_block.vectors, key_block.bias)))
        for block in queries.blocks(query_rows):
            election.add(block, key_block, _nominate(index, block, key_block, k))
            advance(len(block) * len(key_block))
    return election.finish(tile_values)


def _nominate(index: Index, queries: Block, keys: Block, k: int) -> Nominees:
    asked = _finite(as_query(queries.vectors, keys.bias is not None))
    scores, columns = index.search(asked, min(nominees_for(k), len(keys)))
    # FAISS adds the bias anywhere in its sum, so every addition may round it.
    margin = screens.float32_margin(queries, keys) + keys.largest_bias * (asked.shape[1] * 2.0**-23)
    ceiling = torch.where(columns[:, -1] < 0, math.inf, scores[:, -1] + margin)
    return Nominees(columns.clamp(min=0), ceiling)


def _finite(vectors: Tensor) -> Tensor:
    """FAISS never sees a NaN. The election names the vector that held it."""
    return vectors.nan_to_num(0.0, 0.0, 0.0)
