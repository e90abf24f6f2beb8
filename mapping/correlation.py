"""A closed-form map by canonical correlation that any number of pairs can be given to."""

import torch
from torch import Tensor

# A direction with less than this share of the mean variance is not whitened in full.
VARIANCE_FLOOR = 1e-3


def covariance(rows: Tensor) -> Tensor:
    """About zero, not about the rows' mean: (n, d) -> (d, d)."""
    return (rows.T @ rows).double() / len(rows)


def correlated_maps(
    source: Tensor, target: Tensor, priors: tuple[Tensor, Tensor]
) -> tuple[Tensor, Tensor]:
    """Whiten, rotate, weight each direction by its correlation, and undo half of the whitening.

    (n, d), (n, e) -> (d, m), (e, m) with m = min(d, e). `priors` are the vocabularies'
    covariances. Each counts as one more pair a dimension, so the pairs need not span the space.

    VecMap undoes all of the whitening, each side its own. That lets a few broad directions decide
    the cosines, and gives the two sides different metrics.
    """
    (whiten_source, shape_source), (whiten_target, shape_target) = (
        _powers(covariance(rows) * len(rows) + prior * len(prior))
        for rows, prior in zip((source, target), priors, strict=True)
    )
    left, strengths, right = torch.linalg.svd(
        whiten_source @ (source.T @ target).double() @ whiten_target, full_matrices=False
    )
    shape = left.T @ shape_source @ left + right @ shape_target @ right.T
    shared = strengths[:, None] * shape
    if len(right) == right.shape[1]:
        shared = shared @ right  # the target's own axes, in which no coordinate dwarfs the others
    return _scaled(whiten_source @ left @ shared), _scaled(whiten_target @ right.T @ shared)


def _powers(scatter: Tensor) -> tuple[Tensor, Tensor]:
    """C^-½ and C^¼, with C scaled to a mean variance of 1."""
    values, directions = torch.linalg.eigh(scatter)
    values = values.clamp(min=0) / values.mean().clamp(min=1e-300) + VARIANCE_FLOOR
    return (directions * values**-0.5) @ directions.T, (directions * values**0.25) @ directions.T


def _scaled(weight: Tensor) -> Tensor:
    """As large as a rotation, so that one learning rate suits any data."""
    return (weight * (min(weight.shape) ** 0.5 / weight.norm().clamp(min=1e-300))).float()
