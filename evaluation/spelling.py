"""Re-ranking the best CSLS translations by how much they look like the source word."""

import unicodedata

import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from torch import Tensor

from halfway.evaluation.translation import RANK_LIMIT, Ranking, TranslationTest
from halfway.retrieval.retriever import Retriever
from halfway.wordspace.errors import require_number
from halfway.wordspace.space import Space

CANDIDATES = 30
DEFAULT_WEIGHT = 0.3  # for runs with no held-out pairs
WEIGHTS = tuple(step / 20 for step in range(21))


def rank_with_spelling(
    test: TranslationTest, source: Space, target: Space, retriever: Retriever, weight: float
) -> Ranking:
    """Rank each word's best CSLS targets by `CSLS + weight × spelling similarity`.

    The spaces are mapped and of unit length. A weight of 0 gives the plain CSLS ranking.
    """
    require_number("eval.spelling_weight", weight, 0)
    return _Shortlist(test, source, target, retriever).rank(weight)


def choose_spelling_weight(
    held_out_test: TranslationTest, source: Space, target: Space, retriever: Retriever
) -> float:
    """The smallest weight with the best MRR@10, on pairs that are neither trained nor tested on."""
    shortlist = _Shortlist(held_out_test, source, target, retriever)
    return max(WEIGHTS, key=lambda weight: shortlist.rank(weight).metrics()["mrr@10"])


class _Shortlist:
    """The search, done once for any number of weights. The tensors are (questions, candidates)."""

    def __init__(
        self, test: TranslationTest, source: Space, target: Space, retriever: Retriever
    ) -> None:
        device = source.matrix.device
        self.questions, self.words = test.questions, target.words
        rows = torch.tensor([question.row for question in test.questions], device=device)
        self.scores, self.targets = retriever.csls(
            source.rows(rows, device), source.matrix, target.matrix, CANDIDATES
        )
        self.right = (self.targets[:, :, None] == test.padded_answers(device)[:, None, :]).any(2)
        asked = [
            source.words[row] for row in rows.repeat_interleave(self.targets.shape[1]).tolist()
        ]
        offered = [target.words[row] for row in self.targets.flatten().tolist()]
        self.spelling = _similarity(asked, offered, device).reshape(self.targets.shape)

    def rank(self, weight: float) -> Ranking:
        scores = self.scores + weight * self.spelling
        order = scores.argsort(dim=1, descending=True, stable=True)[:, :RANK_LIMIT]
        hits = self.right.gather(1, order)
        ranks = torch.where(hits.any(1), hits.int().argmax(1) + 1, RANK_LIMIT + 1)
        best = self.targets.gather(1, order)[:, 0]
        return Ranking(self.questions, ranks.tolist(), [self.words[row] for row in best.tolist()])


def _similarity(left: list[str], right: list[str], device: torch.device) -> Tensor:
    """1 − edit distance / the longer length, for each pair of words."""
    found = cpdist(left, right, scorer=Levenshtein.normalized_similarity, processor=_letters)
    return torch.as_tensor(found, dtype=torch.float32, device=device)


def _letters(word: str) -> str:
    """Without case or accents, which hide cognates such as `nation` and `Nación`."""
    decomposed = unicodedata.normalize("NFKD", word.casefold())
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))
