import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from graftwood.criteria import NumpyCriteria, PartialLinear, SquaredError

Y = [0, 2]  # variance 1


class Stored(NumpyCriteria):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def statistics(self, X, y, sample_data):
        return np.hstack([y, y**2])

    def impurity(self, sums, weight):
        return self.alpha * (sums[:, 1] / weight - (sums[:, 0] / weight) ** 2)


class Derived(Stored):
    def __init__(self, alpha=1.0):
        self.half = alpha / 2

    alpha = property(lambda self: 2 * self.half)


class ClassAttribute(NumpyCriteria):
    alpha = 1.0
    statistics, impurity = Stored.statistics, Stored.impurity


class Closure(NumpyCriteria):
    statistics = Stored.statistics

    def __init__(self, alpha):
        super().__init__(impurity=lambda sums, weight: np.full(len(weight), alpha))


@pytest.fixture(
    params=[
        *("PublicAlpha", "DerivedAlpha", "PrivateAlpha", "CinitAlpha"),
        *(Stored, Derived, ClassAttribute),
    ]
)
def scaled(request, sound):
    return getattr(sound, request.param) if isinstance(request.param, str) else request.param


def test_get_and_set(scaled):
    criterion = scaled(alpha=2)
    assert criterion.get_params() == {"alpha": 2}
    assert criterion.set_params(alpha=3) is criterion
    assert criterion.get_params() == {"alpha": 3}
    assert criterion.evaluate(Y) == 3
    assert repr(criterion).replace(".0", "") == f"{scaled.__name__}(alpha=3)"


@pytest.mark.parametrize(
    "duplicate", [clone, copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_copies_are_equal_and_independent(scaled, duplicate):
    original = scaled(alpha=2).set_params(alpha=3)
    twin = duplicate(original)
    assert type(twin) is scaled
    assert twin.evaluate(Y) == 3
    assert twin.set_params(alpha=5).evaluate(Y) == 5
    assert original.evaluate(Y) == 3


def test_unknown_names_are_refused(scaled):
    with pytest.raises(ValueError, match=r"Invalid parameter 'alhpa'.*alpha"):
        scaled(alpha=2).set_params(alhpa=3)
    with pytest.raises(TypeError, match="alhpa"):
        scaled(alpha=2, alhpa=3)


def test_a_criterion_without_parameters_takes_none():
    with pytest.raises(TypeError, match="SquaredError"):
        SquaredError(1)


def test_arguments_given_by_position_or_left_out(sound):
    for cls in sound.DerivedAlpha, sound.PrivateAlpha, sound.CinitAlpha, Derived:
        assert clone(cls(2)).evaluate(Y) == 2
        assert cls(2).set_params(alpha=3).evaluate(Y) == 3
    for cls in sound.PublicAlpha, sound.DerivedAlpha, sound.CinitAlpha, Derived:
        assert cls().set_params(alpha=3).evaluate(Y) == 3
    assert sound.PrivateAlpha(2, None).set_params(unused=7).evaluate(Y) == 2
    assert PartialLinear(4).get_params() == {"feature": 4}


def test_assigned_attributes_travel(sound):
    for criterion in sound.PublicAlpha(alpha=2), Stored(2):
        criterion.alpha = 4
        assert criterion.get_params() == {"alpha": 4}
        assert pickle.loads(pickle.dumps(criterion)).evaluate(Y) == 4


def test_a_closure_follows_its_parameter():
    assert clone(Closure(2)).set_params(alpha=3).evaluate(Y) == 3


def test_an_array_is_copied(sound):
    original = sound.WithArray().set_params(scales=np.array([0.0, 6.0]))
    twins = clone(original), pickle.loads(pickle.dumps(original))
    original.scales[1] = 7
    assert [criterion.evaluate(Y) for criterion in (original, *twins)] == [7, 6, 6]
