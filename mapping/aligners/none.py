"""For spaces that are aligned already."""

from collections.abc import Sequence

from halfway.mapping.alignment import Alignment
from halfway.mapping.context import FitContext
from halfway.mapping.methods import Aligner, TrainingData
from halfway.mapping.normalization import expand, normalize
from halfway.wordspace.errors import HalfwayError


class NoAligner(Aligner):
    dictionary_use = "optional"  # for the refiner
    needs_equal_dimensions = True

    def __init__(self, *, normalize: Sequence[str] = ()) -> None:
        super().__init__()
        self.normalize = expand(normalize)

    def fit(self, data: TrainingData, context: FitContext | None = None) -> Alignment:
        source, target = data.source, data.target
        if source.dimension != target.dimension:
            raise HalfwayError(
                f"{source.name} has {source.dimension} dimensions and {target.name} has "
                f"{target.dimension}, so they are not aligned. Use aligner=procrustes."
            )
        device = (context or FitContext()).device
        chains = {
            "source": normalize(source, self.normalize, device)[0],
            "target": normalize(target, self.normalize, device)[0],
        }
        return Alignment(chains, supervision="none")

    def enough_pairs(self, dimension: int) -> int:
        return 0
