import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate

import graftwood as gw

RNG = np.random.default_rng(0)


def patients(n_patients):
    """X tells the patients apart, and says nothing of y for a new one."""
    groups = RNG.permutation(np.repeat(np.arange(n_patients), 5))
    X = RNG.normal(size=(n_patients, 3))[groups] + RNG.normal(size=(len(groups), 3)) / 100
    return X, RNG.normal(size=n_patients)[groups] + RNG.normal(size=len(groups)) / 10, groups


X, y, GROUPS = patients(150)


@pytest.mark.parametrize("weights", [None, RNG.integers(0, 4, len(y))], ids=["plain", "weighted"])
@pytest.mark.parametrize("honest", [None, "tree", "forest"])
@pytest.mark.parametrize("sampling", [{}, {"bootstrap": False, "max_samples": 0.4}], ids=str)
def test_a_group_is_all_in_one_part_of_a_sample_or_all_out(sampling, honest, weights):
    forest = gw.RandomForestRegressor(6, honest=honest, max_depth=2, random_state=0, **sampling)
    forest = pickle.loads(pickle.dumps(forest.fit(X, y, weights, groups=GROUPS)))
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    for each in forest._state.ensemble.fitted_trees:
        growing, filling = each.sampler.counts(each.seed)
        assert honest is None or not (growing * filling).any()
        for counts in growing, filling:
            assert counts.any()
            assert (pd.Series(counts[rows]).groupby(GROUPS[rows]).nunique() == 1).all()
    oob_weights = forest.predict_weights(X, oob=True).toarray()
    assert oob_weights.any() and not oob_weights[GROUPS[:, None] == GROUPS].any()


@pytest.mark.parametrize(("size", "n_groups"), [(0.2, 30), (40, 40)])
def test_max_samples_counts_groups(size, n_groups):
    forest = gw.ExtraTreesRegressor(2, max_samples=size).fit(X, y, groups=GROUPS)
    assert [len(rows) for rows in forest.estimators_samples_] == [5 * n_groups] * 2


def test_out_of_bag_scores_do_not_leak():
    forest = gw.RandomForestRegressor(30, oob_score=True, random_state=0)
    assert forest.fit(X, y).oob_score_ > 0.8
    assert forest.fit(X, y, groups=GROUPS).oob_score_ < 0.05
    result = gw.oob_permutation_importance(forest, X, y, n_repeats=1, random_state=0)
    assert result.importances.max() < 0.3


@pytest.mark.parametrize(
    "model",
    [
        gw.QuantileForestRegressor(50),
        gw.QuantileForestRegressor(20, bootstrap=False, max_features=1),
        gw.QuantileTreeRegressor(min_samples_leaf=5),
    ],
    ids=repr,
)
def test_intervals_cover_new_groups(model):
    model = clone(model).set_params(random_state=0).fit(X, y, groups=GROUPS)
    new, truth, _ = patients(1000)
    lower, upper = model.predict_interval(new).T
    assert 0.85 < np.mean((lower <= truth) & (truth <= upper)) < 0.96


def test_only_which_rows_belong_together_matters():
    def predictions(groups):
        return gw.RandomForestRegressor(3, random_state=0).fit(X, y, groups=groups).predict(X)

    text = [f"p{-group}" for group in GROUPS]
    days = np.datetime64("2020-01-01") + GROUPS.astype("timedelta64[D]")
    for groups in text, pd.Series(text, dtype="category"), GROUPS / 7, GROUPS[:, None], days:
        assert_array_equal(predictions(groups), predictions(GROUPS))
    assert_array_equal(predictions(np.arange(len(y))[::-1]), predictions(None))


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (GROUPS[1:], "shape"),
        (np.where(GROUPS == 3, np.nan, GROUPS), "missing"),
        ([None, *map(str, GROUPS[1:])], "missing"),
        (np.zeros(len(y)), "one group"),
    ],
    ids=["short", "nan", "none", "one"],
)
def test_bad_groups_are_refused(groups, cause):
    with pytest.raises(ValueError, match=f"groups.*{cause}"):
        gw.RandomForestRegressor(2).fit(X, y, groups=groups)


def test_metadata_routing_passes_groups_only_on_request():
    with sklearn.config_context(enable_metadata_routing=True):
        forest = gw.RandomForestRegressor(2)
        for model, is_passed in (forest, False), (clone(forest).set_fit_request(groups=True), True):
            options = {"cv": GroupKFold(2), "params": {"groups": GROUPS}, "return_estimator": True}
            fitted = cross_validate(model, X, y, **options)["estimator"][0]
            assert (fitted._state.sampler.groups is not None) == is_passed
