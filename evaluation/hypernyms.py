"""Hypernym discovery: a linear map from terms to hypernyms, learnt in another language."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean

import torch
from torch import Tensor

from halfway.mapping.solvers import least_squares
from halfway.mapping.steps import unit
from halfway.retrieval.retriever import Retriever
from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.space import Space
from halfway.wordspace.vocabulary import fold

LIMIT = 15  # the scorer reads no further

Phrase = tuple[int, ...]  # the rows whose mean stands for it; none if it is unknown


def find_phrases(texts: Sequence[str], space: Space, case: str = "auto") -> list[Phrase]:
    """A phrase's own row if it has one, else the rows of its known words."""
    parts = list(dict.fromkeys([*texts, *(word for text in texts for word in text.split())]))
    rows = dict(zip(parts, space.vocabulary.bind(parts, case).rows, strict=True))
    choices = ([text] if rows[text] is not None else text.split() for text in texts)
    return [tuple(row for word in words if (row := rows[word]) is not None) for words in choices]


def find_pairs(
    pairs: Sequence[tuple[str, str]], space: Space, case: str = "auto"
) -> list[tuple[Phrase, Phrase]]:
    terms = find_phrases([term for term, _ in pairs], space, case)
    hypernyms = find_phrases([hypernym for _, hypernym in pairs], space, case)
    return list(zip(terms, hypernyms, strict=True))


def phrase_vectors(phrases: Sequence[Phrase], space: Space) -> Tensor:
    """The phrases are known ones."""
    device = space.matrix.device
    rows = torch.tensor([row for phrase in phrases for row in phrase], device=device).long()
    starts = torch.tensor([0, *accumulate(map(len, phrases))], device=device)
    return torch.nn.functional.embedding_bag(
        torch.arange(len(rows), device=device),
        space.rows(rows, device),
        starts,
        mode="mean",
        include_last_offset=True,
    )


def fit_projection(*parts: tuple[Sequence[tuple[Phrase, Phrase]], Space]) -> Tensor:
    """The W that takes terms nearest to their hypernyms, from each language's pairs and space."""
    terms, hypernyms = [], []
    for pairs, space in parts:
        if known := [pair for pair in pairs if all(pair)]:
            terms.append(phrase_vectors([term for term, _ in known], space))
            hypernyms.append(phrase_vectors([hypernym for _, hypernym in known], space))
    return least_squares(torch.cat(terms), torch.cat(hypernyms))


@dataclass(frozen=True)
class HypernymTest:
    terms: Sequence[str]
    phrases: Sequence[Phrase]
    candidates: dict[int, str]  # by row, as the task spells them

    @property
    def coverage(self) -> float:
        return 100 * sum(map(bool, self.phrases)) / len(self.phrases)


def make_hypernym_test(
    terms: Sequence[str], vocabulary: Sequence[str], space: Space, case: str = "auto"
) -> HypernymTest:
    """Candidates need a row of their own: as means, a word's phrases would crowd round it."""
    candidates: dict[int, str] = {}
    for entry, row in zip(vocabulary, space.vocabulary.bind(vocabulary, case).rows, strict=True):
        if row is not None:
            candidates.setdefault(row, entry)
    phrases = find_phrases(terms, space, case)
    if not candidates or not any(phrases):
        raise HalfwayError(
            f"{space.name} knows none of the {'test terms' if candidates else 'candidates'} for "
            "hypernym discovery. Check that they are in the target language."
        )
    return HypernymTest(terms, phrases, candidates)


@torch.no_grad()
def predict_hypernyms(
    test: HypernymTest, projection: Tensor, space: Space, retriever: Retriever
) -> list[list[str]]:
    """The 15 best candidates for each term but the term itself; none for an unknown term."""
    device, names = space.matrix.device, list(test.candidates.values())
    keys = unit(space.rows(torch.tensor(list(test.candidates), device=device), device))
    known = [i for i, phrase in enumerate(test.phrases) if phrase]
    queries = unit(phrase_vectors([test.phrases[i] for i in known], space) @ projection)
    # Twice the limit leaves room for the term itself, in any spelling.
    found = retriever.top_k(queries, keys, 2 * LIMIT).indices.tolist()
    predictions: list[list[str]] = [[] for _ in test.terms]
    for i, best in zip(known, found, strict=True):
        predictions[i] = [names[j] for j in best if fold(names[j]) != fold(test.terms[i])][:LIMIT]
    return predictions


def score_hypernyms(
    gold: Sequence[Sequence[str]], predictions: Sequence[Sequence[str]]
) -> dict[str, float]:
    """MAP, MRR and P@5 in percent, as the SemEval-2018 scorer has them, not as textbooks do.

    With n right answers only the first n predictions count, P@k is `hits / min(k, n)`, and AP is
    the mean of P@1 to P@15. Predictions are lower-cased; the gold answers are not.
    """
    average, reciprocal, at_five = [], [], []
    for answers, predicted in zip(gold, predictions, strict=True):
        distinct = list(dict.fromkeys(word.lower() for word in predicted[:LIMIT]))
        hits = [word in answers for word in distinct[: len(answers)]]
        precisions = [sum(hits[:k]) / min(k, len(answers)) for k in range(1, LIMIT + 1)]
        average.append(fmean(precisions))
        reciprocal.append(1 / (hits.index(True) + 1) if any(hits) else 0)
        at_five.append(precisions[4])
    return {
        "map": 100 * fmean(average),
        "mrr": 100 * fmean(reciprocal),
        "p@5": 100 * fmean(at_five),
    }
