"""Word analogies, `a` is to `b` as `c` is to `d`, by 3CosAdd and 3CosMul (Levy and Goldberg)."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from halfway.mapping.steps import unit
from halfway.wordspace.analogy_files import Analogy
from halfway.wordspace.errors import HalfwayError
from halfway.wordspace.space import Space

RULES = ("cos_add", "cos_mul")
EPSILON = 0.001


@dataclass(frozen=True)
class AnalogyTest:
    questions: Sequence[Analogy]
    side: str
    rows: Mapping[str, tuple[int, ...]]  # of each word: its vector's first, then other spellings

    @cached_property
    def answerable(self) -> list[Analogy]:
        return [q for q in self.questions if all(self.rows[word] for word in q.words)]

    @property
    def coverage(self) -> float:
        return 100 * len(self.answerable) / len(self.questions)


def make_analogy_test(
    questions: Sequence[Analogy],
    spaces: Mapping[str, Space],
    case: str = "auto",
    name: str = "the analogies",
) -> AnalogyTest:
    """On the side that can answer most; of equals, the one where the words are most frequent."""
    words = list(dict.fromkeys(word for question in questions for word in question.words))
    tests = []
    for side, space in spaces.items():
        rows = space.vocabulary.bind(words, case).answers
        tests.append(AnalogyTest(questions, side, dict(zip(words, rows, strict=True))))
    test = max(tests, key=lambda test: (len(test.answerable), -_rarity(test)))
    if not test.answerable:
        raise HalfwayError(
            f"No question of {name} has all four words in the vectors ({' or '.join(spaces)}). "
            "Check that the file is for this language."
        )
    return test


def _rarity(test: AnalogyTest) -> float:
    return sum(math.log1p(test.rows[word][0]) for q in test.answerable for word in q.words)


@torch.no_grad()
def answer_analogies(test: AnalogyTest, space: Space) -> dict[str, list[int]]:
    """By rule, the row predicted for each answerable question; -1 if no word is left to predict.

    Questions share their words, so each distinct word meets the vocabulary once. Both rules are
    then a sum of three rows of that table: 3CosMul is one in logarithms. They share their (a, b)
    too, which gives a cheap upper bound, so most questions skip most blocks of candidates.
    """
    device = space.matrix.device
    triples = [question.words[:3] for question in test.answerable]
    index = {word: i for i, word in enumerate(dict.fromkeys(w for t in triples for w in t))}
    rows = torch.tensor([test.rows[word][0] for word in index], device=device)
    vectors = unit(space.rows(rows, device))
    terms = [(len(index) + index[a], index[b], index[c]) for a, b, c in triples]
    bags = torch.tensor(terms, device=device)
    relations, relation_of = bags[:, :2].unique(dim=0, return_inverse=True)
    # On a CPU the table must stay in the cache; a GPU wants few large launches.
    size = 256 if device.type == "cpu" else max(256, (1 << 26) // len(triples))
    own: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for word, i in index.items():
        for row in test.rows[word]:
            own[row // size] += [(i, row % size), (len(index) + i, row % size)]

    best = torch.full((len(RULES), len(triples)), -math.inf, device=device)
    answers = torch.full((len(RULES), len(triples)), -1, device=device)
    for number, block in enumerate(space.blocks(device, size)):
        for rule, table in enumerate(_term_tables(vectors, unit(block))):
            if number in own:  # a question's own words are never its answer
                table[torch.tensor(own[number], device=device).unbind(1)] = -math.inf
            bound = _sums(relations, table).amax(1)[relation_of]
            bound += table[: len(index)].amax(1)[bags[:, 2]]
            hopeful = (bound > best[rule]).nonzero()[:, 0]
            scores = _sums(bags[hopeful], table)
            # A maximum is several times cheaper than its position, which few questions need.
            highest = scores.amax(1)
            wins = (highest > best[rule, hopeful]).nonzero()[:, 0]
            best[rule, hopeful[wins]] = highest[wins]
            answers[rule, hopeful[wins]] = scores[wins].argmax(1) + number * size
    return dict(zip(RULES, answers.tolist(), strict=True))


def _sums(bags: Tensor, table: Tensor) -> Tensor:
    return functional.embedding_bag(bags, table, mode="sum")


def _term_tables(words: Tensor, candidates: Tensor) -> Tensor:
    """By rule, what a word adds to a candidate's score as `b` or `c`, and below that as `a`."""
    tables = words.new_empty(len(RULES), 2, len(words), len(candidates))
    (cosines, negated), (logs, negated_logs) = tables
    torch.mm(words, candidates.T, out=cosines)
    torch.neg(cosines, out=negated)
    # 1 + cosine is twice the rule's shifted cosine: the same factor for every candidate.
    torch.add(cosines, 1 + 2 * EPSILON, out=negated_logs).log_().neg_()
    torch.add(cosines, 1, out=logs).clamp_(min=0).log_()
    return tables.flatten(1, 2)


def score_analogies(test: AnalogyTest, answers: Mapping[str, Sequence[int]]) -> dict[str, float]:
    """The figures of the whole set, and under `CATEGORY/` the same for each category."""
    asked = test.answerable
    right = {
        rule: {q for q, row in zip(asked, rows, strict=True) if row in test.rows[q.words[3]]}
        for rule, rows in answers.items()
    }
    parts = defaultdict(list, {"": list(test.questions)})
    for question in test.questions:
        if question.category:
            parts[f"{question.category}/"].append(question)
    return {
        prefix + key: figure
        for prefix, questions in parts.items()
        for key, figure in _figures(replace(test, questions=questions), right).items()
    }


def _figures(test: AnalogyTest, right: Mapping[str, set[Analogy]]) -> dict[str, float]:
    """Accuracy over the answerable questions, and over all (`_all`).

    `unseen_words` counts every occurrence of an unknown word, as Akhtar et al. do.
    """
    figures = {}
    for rule, solved in right.items():
        hits = sum(question in solved for question in test.answerable)
        if test.answerable:
            figures[rule] = 100 * hits / len(test.answerable)
        figures[f"{rule}_all"] = 100 * hits / len(test.questions)
    unseen = [word for q in test.questions for word in q.words if not test.rows[word]]
    return figures | {
        "coverage": test.coverage,
        "unseen_words": len(unseen),
        "unseen_distinct_words": len(set(unseen)),
    }
