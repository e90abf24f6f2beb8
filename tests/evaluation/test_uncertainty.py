import pytest
from scipy import stats

from halfway.evaluation.uncertainty import interval, paired_test
from halfway.wordspace.errors import HalfwayError


@pytest.mark.parametrize(("right", "count"), [(0, 7), (1, 1), (3, 10), (610, 1900), (50, 50)])
def test_the_interval_is_wilsons(right, count):
    low, high = interval([True] * right + [False] * (count - right))
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx((100 * expected.low, 100 * expected.high))
    assert low <= 100 * right / count <= high


@pytest.mark.parametrize(("fixed", "broken"), [(5, 0), (0, 5), (4, 4), (60, 35), (1500, 1400)])
def test_the_paired_test_is_a_sign_test_of_the_changed_answers(fixed, broken):
    changes = [(False, True)] * fixed + [(True, False)] * broken
    before, after = zip(*changes, *[(True, True), (False, False)] * 10, strict=True)
    test = paired_test(before, after)
    assert (test.fixed, test.broken) == (fixed, broken)
    assert test.difference == pytest.approx(100 * (fixed - broken) / len(before))
    assert test.p_value == pytest.approx(stats.binomtest(fixed, fixed + broken).pvalue)


def test_equal_answers_show_no_difference():
    assert paired_test([True, False], [True, False]).p_value == 1


def test_missing_answers_are_refused():
    with pytest.raises(HalfwayError, match="at least one"):
        interval([])
    with pytest.raises(HalfwayError, match="two answers to each"):
        paired_test([True], [True, False])
