"""What the aligners with a closed form share: normalise, take the pairs' rows, solve."""

from collections.abc import Sequence

from torch import Tensor

from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.methods import Aligner, TrainingData
from halfway.mapping.normalization import expand, normalize
from halfway.mapping.steps import Linear


class ClosedFormAligner(Aligner):
    refits_cheaply = True

    def __init__(self, *, normalize: Sequence[str]) -> None:
        super().__init__()
        self.normalize = expand(normalize)

    def solve(self, source: Tensor, target: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """A matrix for each side, or None for one that stays as it is."""
        raise NotImplementedError

    def fit(self, data: TrainingData, context: FitContext | None = None) -> Alignment:
        device = (context or FitContext()).device
        pairs = data.pairs(device)
        source_steps, source = normalize(data.source, self.normalize, device)
        target_steps, target = normalize(data.target, self.normalize, device)
        maps = self.solve(source.rows(pairs.source, device), target.rows(pairs.target, device))
        for steps, weight in zip((source_steps, target_steps), maps, strict=True):
            if weight is not None:
                steps.append(Linear(weight))
        return Alignment({"source": source_steps, "target": target_steps})
