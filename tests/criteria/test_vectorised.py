import numpy as np
import pytest

from graftwood.criteria import CriterionError, NumpyCriteria


def moments(X, y, sample_data):
    return np.hstack([y, y**2])


def variance(sums, weight):
    return sums[:, 1] / weight - (sums[:, 0] / weight) ** 2


def test_two_functions_make_a_criterion():
    assert NumpyCriteria(moments, variance).evaluate([0, 10], sample_weight=[1, 3]) == 18.75


def test_statistics_see_all_the_data_and_may_be_one_column():
    criterion = NumpyCriteria(
        statistics=lambda X, y, sample_data: X[:, 0] * y[:, 0] * sample_data[:, 0],
        impurity=lambda sums, weight: sums[:, 0] / weight,
    )
    assert criterion.evaluate([1, 2], [3, 4], sample_data=[5, 6]) == (15 + 48) / 2


def test_prepare_sees_the_classes():
    class Gini(NumpyCriteria):
        def prepare(self, data):
            self.classes = np.arange(data.n_classes)

        def statistics(self, X, y, sample_data):
            return y == self.classes

        def impurity(self, sums, weight):
            return 1 - (sums**2).sum(axis=1) / weight**2

    assert Gini().evaluate(list("aaab")) == Gini().evaluate([1, 1, 1, 4]) == 0.375


@pytest.mark.parametrize(
    ("statistics", "impurity", "message"),
    [
        (None, variance, "does not define the function `statistics`"),
        (moments, None, "does not define the function `impurity`"),
        (lambda X, y, data: y[1:], variance, r"statistics returned shape \(1, 1\)"),
        (moments, lambda sums, weight: sums, r"impurity returned shape \(1, 2\)"),
        (moments, lambda sums, weight: weight * np.nan, "NaN"),
        (moments, lambda sums, weight: sums[:, 5], "IndexError"),
    ],
)
def test_faults(statistics, impurity, message):
    with pytest.raises(CriterionError, match=f"NumpyCriteria.*{message}"):
        NumpyCriteria(statistics, impurity).evaluate([0, 1])
