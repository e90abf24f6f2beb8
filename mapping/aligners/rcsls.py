"""A linear map trained on the CSLS score itself (Joulin et al. 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.induction import Pairs
from halfway.mapping.methods import Aligner, TrainingData
from halfway.mapping.normalization import expand, normalize
from halfway.mapping.pool import Pool
from halfway.mapping.rounds import Loop, Maps
from halfway.mapping.solvers import procrustes
from halfway.mapping.steps import Linear
from halfway.retrieval.retriever import NEIGHBORHOOD, Retriever
from halfway.wordspace.errors import HalfwayError, require_number


class RCSLS(Aligner):
    """Full-batch descent from Procrustes. The target is only normalised.

    Neighbours are sought among the top `words` of each side. Each of `rounds` mines pairs there,
    and fits again with them.
    """

    needs_frequency_order = True

    def __init__(
        self,
        *,
        normalize: Sequence[str] = ("unit", "center", "unit"),
        words: int = 20_000,
        steps: int = 10,
        lr: float = 25.0,
        rounds: int = 1,
    ) -> None:
        super().__init__()
        require_number("aligner.words", words, 1, whole=True)
        require_number("aligner.steps", steps, 0, whole=True)
        require_number("aligner.lr", lr, 0)
        require_number("aligner.rounds", rounds, 0, whole=True)
        self.normalize = expand(normalize)
        self.words = words
        self.steps = steps
        self.lr = lr
        self.rounds = rounds

    def fit(self, data: TrainingData, context: FitContext | None = None) -> Alignment:
        context = context or FitContext()
        known = data.pairs(context.device)
        source_steps, source = normalize(data.source, self.normalize, context.device)
        target_steps, target = normalize(data.target, self.normalize, context.device)
        pool, loop = Pool(source, target, known, self.words), Loop(context)
        maps, mined = self._descend(loop, "descent", pool, pool.seed), None
        for number in range(1, self.rounds + 1):
            mined = _mine(loop, f"mining {number}", pool, maps)
            maps = self._descend(loop, f"descent {number}", pool, pool.with_seed(mined))
        return Alignment(
            {"source": [*source_steps, Linear(maps[0])], "target": target_steps},
            induced=None if mined is None else pool.lexicon(mined),
        )

    def enough_pairs(self, dimension: int) -> int:
        return 2 * dimension  # an unconstrained map learns fewer by heart

    def _descend(self, loop: Loop, stage: str, pool: Pool, pairs: Pairs) -> Maps:
        """A round is one step. If it raises the loss, it is undone and the rate halved."""
        memory, start = loop.memory, procrustes(*pool.paired(pairs))
        identity = torch.eye(start.shape[1], device=start.device)

        def step(_: Pairs) -> Maps:
            if stage not in memory:
                return start, identity
            weight, gradient, _, lr = memory[stage]
            moved = weight - lr * gradient
            # The loss is proportional to the map's size, which must not pass for progress.
            return moved * (start.norm() / moved.norm()), identity

        def judge(maps: Maps) -> tuple[Pairs, float]:
            weight = maps[0]
            if not (weight.isfinite().all() and weight.any()):
                raise HalfwayError(
                    f"rcsls diverged: its map is not finite. Lower aligner.lr from {self.lr:g}."
                )
            gradient = rcsls_gradient(weight, pool, pairs, loop.context.retriever)
            loss = float((weight * gradient).sum())
            *kept, lowest, lr = memory.get(stage, (loss, self.lr))
            memory[stage] = (
                [weight, gradient, loss, lr] if loss <= lowest else [*kept, lowest, lr / 2]
            )
            return pairs, -loss

        best = loop.run(stage, pairs, step, judge, rounds=self.steps + 1, keep_best=True)
        return best.maps


def rcsls_gradient(weight: Tensor, pool: Pool, pairs: Pairs, retriever: Retriever) -> Tensor:
    """Of the mean over pairs of r(xW) + r(y) − 2 xW·y. That loss is `(weight * gradient).sum()`."""
    sources, targets = pool.vectors

    def mean_neighbor(words: Tensor, vectors: Tensor, through: Tensor, keys: Tensor) -> Tensor:
        distinct, places = words.unique(return_inverse=True)
        near = retriever.top_k(vectors[distinct] @ through, keys, NEIGHBORHOOD).indices
        return torch.nn.functional.embedding_bag(near, keys, mode="mean")[places]

    near_targets = mean_neighbor(pairs.source, sources, weight, targets)
    near_sources = mean_neighbor(pairs.target, targets, weight.T, sources)  # xW·y = x·yWᵀ
    source, target = pool.paired(pairs)
    return (source.T @ (near_targets - 2 * target) + near_sources.T @ target) / pairs.size


def _mine(loop: Loop, stage: str, pool: Pool, maps: Maps) -> Pairs:
    def induce(maps: Maps) -> tuple[Pairs, float]:
        return pool.mine([Linear(weight) for weight in maps], loop.context.retriever)

    return loop.run(stage, pool.seed, lambda _: maps, induce, rounds=1).pairs
