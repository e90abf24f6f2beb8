"""What a refiner did to similarities: the analysis of Doval et al. (2018), section 4.2.2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from halfway.evaluation.similarity import SimilarityTest, cosines
from halfway.wordspace.atomic import atomic_path
from halfway.wordspace.space import Space


@dataclass(frozen=True)
class Shift:
    """The cosines of the same word pairs, before the refiner and after it."""

    pairs: list[tuple[str, str]]
    aligned: list[float]
    final: list[float]

    def summary(self, count: int = 10) -> dict[str, Any]:
        changes = [new - old for old, new in zip(self.aligned, self.final, strict=True)]
        largest = sorted(range(len(changes)), key=lambda i: -changes[i])[:count]
        return {
            "aligned_mean": fmean(self.aligned),
            "final_mean": fmean(self.final),
            "mean": fmean(changes),
            "std": stdev(changes),
            "moved_together": [
                {"words": list(self.pairs[i]), "aligned": self.aligned[i], "final": self.final[i]}
                for i in largest
                if changes[i] > 0
            ],
        }


def measure_shift(
    test: SimilarityTest, aligned: Mapping[str, Space], final: Mapping[str, Space]
) -> Shift:
    pairs = [test.lexicon.pairs[position] for position in test.known.kept]
    return Shift(pairs, cosines(test, aligned), cosines(test, final))


def plot_shifts(labels: Sequence[str], summaries: Sequence[Mapping[str, Any]], path: Path) -> None:
    """The paper's figure 1: the mean cosine of each set, before and after. Saved as a PNG."""
    from matplotlib.figure import Figure  # slow to import, and most runs draw nothing

    figure = Figure(figsize=(7, 1.4 + 0.6 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for offset, stage, color in ((-0.2, "aligned", "tab:blue"), (0.2, "final", "tab:red")):
        means = [summary[f"{stage}_mean"] for summary in summaries]
        places = [i + offset for i in range(len(labels))]
        axes.bar_label(
            axes.barh(places, means, 0.4, color=color, label=stage), fmt="%.3f", padding=3
        )
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel("mean cosine of the word pairs")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=150)
