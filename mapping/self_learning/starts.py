"""The first pairs of self-learning, for a fit that has no dictionary."""

import torch
from torch import Tensor

from halfway.mapping.context import FitContext
from halfway.mapping.induction import Pairs, both_ways
from halfway.mapping.steps import unit
from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.space import Space

FEWEST_SHARED = 5


def shared_strings(source: Space, target: Space, *, numerals: bool) -> Lexicon:
    shared = Lexicon.identical(source, target)
    if numerals:
        shared = shared.select(i for i, word in enumerate(shared.sources) if word.isdecimal())
    if source.numbered or target.numbered or len(shared) < FEWEST_SHARED:
        count = 0 if source.numbered or target.numbered else len(shared)
        raise HalfwayError(
            f"{source.name} and {target.name} share {count} {'numerals' if numerals else 'strings'}"
            ", too few to start from. Give data.train, or use aligner.init=unsupervised."
        )
    return shared


def similar_profiles(source: Tensor, target: Tensor, context: FitContext) -> Pairs:
    """Words whose sorted similarities to their own language are alike (Artetxe et al. 2018)."""
    count = min(len(source), len(target))
    profiles = _profiles(source[:count]), _profiles(target[:count])
    return both_ways(*context.retriever.csls_both(*profiles, 1))


def _profiles(rows: Tensor) -> Tensor:
    left, strengths, _ = torch.linalg.svd(rows, full_matrices=False)
    profiles = unit(((left * strengths) @ left.T).sort(1).values)
    return unit(profiles - profiles.mean(0))
