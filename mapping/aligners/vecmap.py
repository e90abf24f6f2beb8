"""VecMap's `--supervised` map (Artetxe et al. 2018)."""

from collections.abc import Sequence

from torch import Tensor

from halfway.mapping.aligners.closed_form import ClosedFormAligner
from halfway.mapping.solvers import whitened_maps
from halfway.wordspace.errors import require_number


class VecMap(ClosedFormAligner):
    """Moves both sides, weighting each direction by its correlation to the power `reweight`."""

    def __init__(
        self, *, normalize: Sequence[str] = ("unit", "center", "unit"), reweight: float = 0.5
    ) -> None:
        super().__init__(normalize=normalize)
        require_number("aligner.reweight", reweight, 0)
        self.reweight = reweight

    def solve(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return whitened_maps(source, target, self.reweight)

    def enough_pairs(self, dimension: int) -> int:
        return 2 * dimension  # near one pair a dimension, whitening blows up the noise
