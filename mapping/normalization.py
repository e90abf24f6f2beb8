"""Normalisation as stored steps, so that unseen vectors get the same treatment."""

from collections.abc import Sequence

import torch
from torch import nn

from halfway.mapping.steps import Center, Step, Unit
from halfway.wordspace.errors import HalfwayError, require_choice
from halfway.wordspace.space import Space

RECIPES = {
    "unit": ("unit",),
    "center": ("center",),
    "iterative": ("unit", "center") * 5 + ("unit",),
}


def expand(names: Sequence[str]) -> tuple[str, ...]:
    """Check a `normalize` option, and spell it out as `unit` and `center`."""
    if not isinstance(names, Sequence) or isinstance(names, str):
        raise HalfwayError(f"normalize is {names!r}. Give a list, such as [unit,center] or [].")
    for name in names:
        require_choice("a step of normalize", name, RECIPES)
    return tuple(step for name in names for step in RECIPES[name])


def normalize(space: Space, names: Sequence[str], device: torch.device) -> tuple[list[Step], Space]:
    """The fitted steps, and the space after them. Its rows are computed as they are read."""
    steps: list[Step] = []
    for name in expand(names):
        if name == "unit":
            steps.append(Unit())
            continue
        so_far = nn.Sequential(*steps)
        sums = [so_far(block).sum(0) for block in space.blocks(device)]
        steps.append(Center(torch.stack(sums).double().sum(0) / len(space)))
    return steps, space.map(nn.Sequential(*steps), device, lazy=True)
