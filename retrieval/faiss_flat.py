"""The FAISS back end: a flat index nominates, and float32 decides."""

import math

import torch
from torch import Tensor

from halfway.retrieval import screens
from halfway.retrieval.budget import Advance
from halfway.retrieval.faiss_indexes import GPU_LIMIT, Index, as_key, as_query, load_faiss
from halfway.retrieval.nominate import HALF_ROUNDING, Election, Nominees, nominees_for
from halfway.retrieval.retriever import Retriever
from halfway.retrieval.sides import Block, Side


class FaissRetriever(Retriever):
    """Gives the very results of the torch back end."""

    def __init__(self, *, device: torch.device | str = "cpu") -> None:
        super().__init__()
        load_faiss(torch.device(device))

    def report(self) -> dict[str, float | str]:
        return {"backend": "faiss"}

    def _search(
        self, queries: Side, keys: Side, k: int, both: bool, tile_values: int, advance: Advance
    ) -> list[Tensor]:
        if queries.device.type == "cuda" and nominees_for(k) > GPU_LIMIT:
            return super()._search(queries, keys, k, both, tile_values, advance)
        directions = [(queries, keys), (keys, queries)][: 1 + both]
        return [
            _search_flat(*sides, k, tile_values, lambda scores: advance(scores / len(directions)))
            for sides in directions
        ]


def _search_flat(queries: Side, keys: Side, k: int, tile_values: int, advance: Advance) -> Tensor:
    on_gpu, dimension = queries.device.type == "cuda", keys.matrix.shape[1]
    # FAISS has tiles of its own. These bound our copies of the rows, and the nominees.
    values = tile_values // 8 if on_gpu else tile_values * 8
    key_rows = max(1, values // dimension)
    query_rows = max(1, values // (4 * max(dimension, 4 * nominees_for(k))))
    election = Election(queries, keys, k)
    for key_block in keys.blocks(key_rows):
        stored = as_key(key_block.vectors, key_block.bias)
        longest = stored.norm(dim=1).max().clamp(min=1e-15)
        index = Index(stored.shape[1], queries.device)
        index.add((stored / longest).nan_to_num_(0.0))
        for block in queries.blocks(query_rows):
            election.add(block, key_block, _nominate(index, block, key_block, longest, k))
            advance(len(block) * len(key_block))
    return election.finish(tile_values)


def _nominate(index: Index, queries: Block, keys: Block, longest: Tensor, k: int) -> Nominees:
    asked = as_query(queries.vectors, keys.bias is not None)
    lengths = asked.norm(dim=1).clamp(min=1e-15)
    scaled = (asked / lengths[:, None]).nan_to_num_(0.0)
    scores, columns = index.search(scaled, min(nominees_for(k), len(keys)))
    rounding = (asked.shape[1] + 8) * 2.0**-22
    if index.device.type == "cuda":
        rounding += 3.25 * HALF_ROUNDING
    ceiling = (scores[:, -1] + rounding) * lengths * longest + screens.float32_margin(queries, keys)
    return Nominees(columns.clamp(min=0), torch.where(columns[:, -1] < 0, math.inf, ceiling))
