"""Exact top-k from a fixed number of nominees a query, for FAISS and for half precision on CUDA.

The nominees are scored again in float32. The last one's rough score, plus the margin, is a ceiling
on every key left out. Where the k-th score is above it, the list is proven; the few other queries
are searched again by `scan`. Shapes are fixed, so the host waits for the device only at the end.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from halfway.retrieval import screens
from halfway.retrieval.budget import CACHE_VALUES, Advance, watched
from halfway.retrieval.neighbors import empty_lists, merge, pack, unpack
from halfway.retrieval.scan import scan
from halfway.retrieval.sides import LONGEST, Block, Side, pair_scores

HALF_ROUNDING = 2.0**-11
GROUP = screens.ROW_MULTIPLE


class Nominees(NamedTuple):
    """(queries, width) rows of a block of keys, and a bound on each query's other scores there."""

    columns: Tensor
    ceiling: Tensor


def nominees_for(k: int) -> int:
    """Enough that the last is nearly always more than a margin below the k-th."""
    return k + k // 4 + 8


class Election:
    """One direction of a search: the best nominees so far, and the ceiling on all other keys."""

    def __init__(self, queries: Side, keys: Side, k: int) -> None:
        self.queries, self.keys = queries, keys
        self.best = empty_lists(len(queries), min(k, len(keys)), queries.device)
        self.ceiling = torch.full_like(self.best[:, 0], -math.inf, dtype=torch.float32)

    def add(self, queries: Block, keys: Block, nominees: Nominees) -> None:
        columns, ceiling = nominees
        counts = columns.new_full((len(queries),), columns.shape[1])
        scores = pair_scores(queries, keys, counts, columns.flatten()).view(columns.shape)
        merge(self.best[queries.rows], pack(scores, columns + keys.start))
        if columns.shape[1] == len(keys):
            ceiling = torch.full_like(ceiling, -math.inf)
        # Bad vectors are marked now and named at the end, to spare the host a wait.
        ceiling = torch.where(
            torch.maximum(queries.norms, keys.longest) < LONGEST, ceiling, math.nan
        )
        self.ceiling[queries.rows] = torch.maximum(self.ceiling[queries.rows], ceiling)

    def finish(self, tile_values: int) -> Tensor:
        proven = unpack(self.best[:, -1]).scores > self.ceiling
        rows = (~proven).nonzero()[:, 0]
        if len(rows):
            for side in (self.queries, self.keys) if self.ceiling.isnan().any() else ():
                for block in side.blocks(1 << 14):
                    block.require_finite()
            rest, k = self.queries.only(rows), self.best.shape[1]
            # Among many ties nearly every score is offered, which takes far more than a tile.
            values = max(tile_values // 32, min(tile_values, CACHE_VALUES))
            with watched(len(rest), len(self.keys)) as advance:
                self.best[rows] = scan(rest, self.keys, k, False, values, advance)[0]
        return self.best


def search_in_half(
    queries: Side,
    keys: Side,
    k: int,
    both: bool,
    tile_values: int,
    advance: Advance,
) -> list[Tensor]:
    """What `scan` returns, with the products on tensor cores."""
    forward = Election(queries, keys, k)
    backward = Election(keys, queries, k) if both else None
    width = nominees_for(k)
    most_rows = max(GROUP, tile_values // (8 * queries.matrix.shape[1]))
    columns = min(len(keys), most_rows, math.isqrt(tile_values) * (1 if both else 8))
    rows = max(GROUP, min(most_rows, tile_values // max(columns, 4 * GROUP * width)))
    with _float32_accumulation():
        for key_block in keys.blocks(columns):
            right = _code_half(key_block)
            for block in queries.blocks(rows):
                tile = _code_half(block) @ right.T
                tile[len(block) :] = tile[:, len(key_block) :] = -math.inf
                forward.add(block, key_block, _nominate(tile, block, key_block, width, both))
                if backward is not None:
                    backward.add(
                        key_block, block, _nominate(tile.T, key_block, block, width, False)
                    )
                del tile
                advance(len(block) * len(key_block))
    return [election.finish(tile_values) for election in (forward, backward) if election]


def _scale(block: Block) -> Tensor:
    return block.longest.clamp(min=1e-15)


def _code_half(block: Block) -> Tensor:
    """Rows of at most unit length, so that no score overflows."""
    rows = GROUP**2 if len(block) > 16 * GROUP**2 else GROUP  # whole groups of groups
    padding = (0, -block.vectors.shape[1] % 8, 0, -len(block) % rows)
    return torch.nn.functional.pad((block.vectors / _scale(block)).half(), padding)


def _nominate(tile: Tensor, queries: Block, keys: Block, width: int, keep: bool) -> Nominees:
    """Unless asked to `keep` the tile, this adds the keys' bias to it."""
    unit = _scale(queries) * _scale(keys)
    bias_size = keys.largest_bias / unit
    if keys.bias is not None:
        bias = (keys.bias / unit).clamp(-1e4, 1e4).half()
        bias = torch.nn.functional.pad(bias, (0, tile.shape[1] - len(bias)))
        tile = tile + bias if keep else tile.add_(bias)
    scores, columns = _top_by_groups(tile, min(width, len(keys)))
    scores, columns = scores[: len(queries)], columns[: len(queries)]
    # Rounded to half: both inputs, the product, and the bias and the sum if there is one. The
    # spare quarter covers subnormal inputs, and the doubling that tensor cores truncate their sums.
    roundings = 3.25 if keys.bias is None else 4.25 + 2 * bias_size
    margin = unit * roundings * HALF_ROUNDING + 2 * screens.float32_margin(queries, keys)
    ceiling = torch.where(bias_size < 1e4, scores.amin(1).float() * unit + margin, math.inf)
    return Nominees(columns.clamp(max=len(keys) - 1), ceiling)


def _top_by_groups(tile: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """An unsorted `topk` in one pass over the tile: the best scores lie in the best groups."""
    groups = tile.shape[1] // GROUP
    if groups < 2 * width or tile.shape[1] % GROUP:
        return tile.topk(width, sorted=False)
    # A group's members are `groups` apart, so that neighbouring threads read neighbouring scores.
    maxima = tile.unflatten(1, (GROUP, groups)).amax(1)
    chosen = _top_by_groups(maxima, width)[1]
    members = (chosen[:, :, None] + groups * torch.arange(GROUP, device=tile.device)).flatten(1)
    scores, places = tile.gather(1, members).topk(width, sorted=False)
    return scores, members.gather(1, places)


@contextmanager
def _float32_accumulation() -> Iterator[None]:
    """The margin holds only if cuBLAS sums half products in float32."""
    matmul = torch.backends.cuda.matmul
    before = matmul.allow_fp16_reduced_precision_reduction, matmul.allow_fp16_accumulation
    matmul.allow_fp16_reduced_precision_reduction = matmul.allow_fp16_accumulation = False
    try:
        yield
    finally:
        matmul.allow_fp16_reduced_precision_reduction, matmul.allow_fp16_accumulation = before
