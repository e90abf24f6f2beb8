"""Which pairs a refiner learns from."""

from halfway.mapping.alignment import Alignment
from halfway.mapping.methods import TrainingData
from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.lexicon import Lexicon

PAIRS = (None, "train", "induced", "both")


def choose_pairs(choice: str | None, alignment: Alignment, data: TrainingData) -> Lexicon:
    """By default what the aligner induced, with the dictionary if it used that too."""
    if choice is None:
        supervised = alignment.supervision == "dictionary" and data.train is not None
        choice = "train" if alignment.induced is None else "both" if supervised else "induced"
    parts = []
    if choice != "induced":
        if data.train is None:
            raise HalfwayError(
                "The refiner has no dictionary to learn from. Give data.train, or use refiner=none."
            )
        parts.append(data.train)
    if choice != "train":
        if alignment.induced is None:
            raise HalfwayError(
                f"refiner.pairs is {choice}, but the aligner induced no pairs. "
                "Use refiner.pairs=train, or an aligner such as self_learning."
            )
        parts.append(alignment.induced)
    if len(parts) == 1:
        return parts[0]
    # Each part has its own rule for case, so they are joined as the spaces spell them.
    rows = [part.resolve(data.source, data.target) for part in parts]
    spelt = (Lexicon.from_rows(data.source, data.target, r.source, r.target) for r in rows)
    united = dict.fromkeys(pair for part in spelt for pair in part)
    return Lexicon(united, name="the training and induced pairs", case="exact")


def supervision_after(choice: str | None, alignment: Alignment) -> str:
    """An alignment counts as supervised once its refiner has seen the dictionary."""
    used_dictionary = choice in ("train", "both") or (choice is None and alignment.induced is None)
    return "dictionary" if used_dictionary else alignment.supervision
