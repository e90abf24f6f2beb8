"""The row-wise steps that alignments are made of."""

from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional


def unit(vectors: Tensor) -> Tensor:
    """Rows of length one. A zero row stays zero."""
    return functional.normalize(vectors, dim=-1, eps=1e-30)


class Step(nn.Module):
    """A function of each row alone, stored as its `kind`, its `options()` and its tensors.

    A subclass with a `kind` is found again by it when an alignment is loaded. The default
    `restore` suits one whose constructor takes its tensors and options by name.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Step"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" not in cls.__dict__:
            return
        known = Step.kinds.get(cls.kind)
        if known is not None and known.__qualname__ != cls.__qualname__:
            raise TypeError(f"The kind {cls.kind!r} belongs to {known.__name__}. Choose another.")
        Step.kinds[cls.kind] = cls

    def options(self) -> dict[str, Any]:
        """What `restore` needs beside the tensors, as JSON values."""
        return {}

    @classmethod
    def restore(cls, options: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        return cls(**options, **tensors)


class Unit(Step):
    kind = "unit"

    def forward(self, vectors: Tensor) -> Tensor:
        return unit(vectors)


class Center(Step):
    """Subtract a stored mean."""

    kind = "center"
    mean: Tensor

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean.detach().float())

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors - self.mean


class Linear(Step):
    """`vectors @ weight`, for a weight of shape (d, e)."""

    kind = "linear"

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.detach().float().clone(), requires_grad=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors @ self.weight


class MLP(Step):
    """A linear map, `skip`, plus one hidden layer of ReLUs."""

    kind = "mlp"

    def __init__(self, skip: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> None:
        super().__init__()
        self.skip, self.inner, self.bias, self.outer = (
            nn.Parameter(tensor.detach().float().clone(), requires_grad=False)
            for tensor in (skip, inner, bias, outer)
        )

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors @ self.skip + torch.relu(vectors @ self.inner + self.bias) @ self.outer
