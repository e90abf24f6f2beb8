from dataclasses import replace

import numpy as np
import pytest
import torch
from planted import planted, rotation

from halfway import Alignment, FitContext, HalfwayWarning, Lexicon, Space, TrainingData
from halfway.mapping.aligners.procrustes import Procrustes
from halfway.mapping.hub import align_to_hub
from halfway.mapping.refiners.auto import AutoMeemi
from halfway.mapping.refiners.closed_form import Meemi
from halfway.mapping.refiners.means import meet_at_means
from halfway.mapping.refiners.sgd import SGDMeemi
from halfway.mapping.steps import unit

DATA, _ = planted(words=900, train=600, noise=0.5)
ALIGNED = Procrustes().fit(DATA)


def sides(alignment, data=DATA):
    return [alignment(getattr(data, side).vectors, side).cpu() for side in ("source", "target")]


def fitted_to(rows, goals, known=slice(600)):
    return rows.numpy() @ np.linalg.lstsq(rows[known].numpy(), goals.numpy())[0]


def accuracy(alignment, data):
    source, target = map(unit, sides(alignment, data))
    right = (source @ target.T).argmax(1) == torch.arange(len(source))
    return float(right[len(data.train) :].float().mean())


@pytest.mark.parametrize("weight", [0.5, 0.2, 1])
def test_the_closed_form_is_the_papers_equation(weight):
    before = sides(ALIGNED)
    goals = ((1 - weight) * before[0] + weight * before[1])[:600]
    after = sides(Meemi(target_weight=weight).fit(ALIGNED, DATA))
    for old, new in zip(before, after, strict=True):
        np.testing.assert_allclose(new, fitted_to(old, goals), atol=1e-5)
    assert torch.equal(after[1], before[1]) == (weight == 1)


def test_a_pair_of_weight_two_counts_twice():
    pairs = list(DATA.train)
    weighted = replace(DATA, train=Lexicon(pairs, [2.0] * 100 + [1.0] * 500))
    rows = [*range(600), *range(100)]
    source, target = sides(ALIGNED)
    expected = fitted_to(source, (source + target)[rows] / 2, rows)
    ours = sides(Meemi(use_scores=True).fit(ALIGNED, weighted))[0]
    np.testing.assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("ridge", [0, 3])
def test_linear_sgd_ends_near_the_closed_form(ridge):
    exact, learnt = (sides(kind(ridge=ridge).fit(ALIGNED, DATA))[0] for kind in (Meemi, SGDMeemi))
    assert (learnt - exact).norm() < 0.25 * (sides(ALIGNED)[0] - exact).norm()


def test_the_automatic_one_undoes_a_stretch_that_a_rotation_cannot():
    data, _ = planted(words=900, train=600, noise=0.05)
    stretched = data.target.vectors * torch.logspace(-1, 0.5, 12)
    data = replace(data, target=Space("target", data.target.words, stretched))
    aligned = Procrustes().fit(data)
    assert accuracy(AutoMeemi().fit(aligned, data), data) > accuracy(aligned, data) + 0.1


def test_the_automatic_one_does_no_harm_where_the_papers_does():
    data, _ = planted(words=600, dimension=40, train=42, noise=0.25)
    aligned = Procrustes().fit(data)
    with pytest.warns(HalfwayWarning, match="only 42 pairs"):
        assert accuracy(Meemi().fit(aligned, data), data) < accuracy(aligned, data) - 0.05
    assert accuracy(AutoMeemi().fit(aligned, data), data) >= accuracy(aligned, data) - 0.005


def test_an_unsupervised_alignment_is_refined_on_its_own_pairs():
    chains = {side: ALIGNED.steps(side) for side in ALIGNED.sides}
    unsupervised = Alignment(chains, induced=DATA.train, supervision="none")
    wrong = replace(DATA, train=Lexicon([(f"s{i}", f"t{i + 1}") for i in range(600)]))
    refined = Meemi().fit(unsupervised, wrong)
    assert refined.supervision == "none"
    assert torch.equal(sides(refined)[0], sides(Meemi().fit(ALIGNED, DATA))[0])
    assert Meemi(pairs="both").fit(unsupervised, wrong).supervision == "dictionary"


def test_three_languages_meet_at_the_mean_of_the_words_that_exist():
    noise = torch.randn(900, 12, generator=torch.Generator().manual_seed(5))
    third = Space("third", DATA.target.words, DATA.source.vectors @ rotation(12, 5) + noise / 2)
    data = {"b": DATA, "c": TrainingData(DATA.source, third, DATA.train.select(range(200)))}
    aligned = align_to_hub("a", data, Procrustes(), lambda _: FitContext())
    refined = meet_at_means(aligned, "a", data, Meemi(), FitContext())
    spaces = {"a": DATA.source, "b": DATA.target, "c": third}
    a, b, c = (aligned(space.vectors, side).cpu() for side, space in spaces.items())
    means = torch.cat([(a + b + c)[:200] / 3, (a + b)[200:600] / 2])
    for side, rows, count in (("b", b, 600), ("c", c, 200)):
        expected = fitted_to(rows, means[:count], slice(count))
        np.testing.assert_allclose(refined(spaces[side].vectors, side).cpu(), expected, atol=1e-5)
