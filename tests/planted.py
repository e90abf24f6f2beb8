"""Spaces with a known right answer."""

import torch

from halfway.mapping.methods import TrainingData
from halfway.wordspace.lexicon import Lexicon
from halfway.wordspace.space import Space


def rotation(dimension, seed=0):
    """Uniformly random."""
    generator = torch.Generator().manual_seed(seed)
    q, r = torch.linalg.qr(torch.randn(dimension, dimension, generator=generator))
    return q * r.diagonal().sign()


def planted(words=300, dimension=12, train=150, noise=0.0, seed=0):
    """(training data, test pairs): `t<i>` is `s<i>` rotated. The cloud is skewed, not isotropic."""
    generator = torch.Generator().manual_seed(seed)
    source = torch.empty(words, dimension).exponential_(generator=generator) - 0.8
    source *= torch.linspace(1.5, 0.5, dimension)
    target = source @ rotation(dimension, seed)
    target += noise * torch.randn(words, dimension, generator=generator)
    pairs = [(f"s{i}", f"t{i}") for i in range(words)]
    data = TrainingData(
        Space("source", [word for word, _ in pairs], source),
        Space("target", [word for _, word in pairs], target),
        Lexicon(pairs[:train]),
    )
    return data, Lexicon(pairs[train:])
