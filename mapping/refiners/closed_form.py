"""Meeting in the middle: equation 1 of Doval et al. (2018)."""

from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.methods import Refiner, TrainingData
from halfway.mapping.refiners.pairs import PAIRS, choose_pairs, supervision_after
from halfway.mapping.solvers import least_squares
from halfway.mapping.steps import Linear
from halfway.wordspace.errors import require_choice


class Meemi(Refiner):
    """Maps each side, by least squares, onto the midpoints of the aligned pairs."""

    def __init__(self, *, pairs: str | None = None) -> None:
        super().__init__()
        require_choice("refiner.pairs", pairs, PAIRS)
        self.pairs = pairs

    def fit(
        self, alignment: Alignment, data: TrainingData, context: FitContext | None = None
    ) -> Alignment:
        device = (context or FitContext()).device
        pairs = data.pairs(device, choose_pairs(self.pairs, alignment, data))
        source = alignment(data.source.rows(pairs.source, device), "source")
        target = alignment(data.target.rows(pairs.target, device), "target")
        middle = (source + target) / 2
        refined = alignment.then(
            {
                "source": [Linear(least_squares(source, middle))],
                "target": [Linear(least_squares(target, middle))],
            }
        )
        refined.supervision = supervision_after(self.pairs, alignment)
        return refined
