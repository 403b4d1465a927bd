import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from survival.definitions import concordance, curves, outcomes, table

import graftwood
from graftwood.survival import RandomSurvivalForest, SurvivalTree
from graftwood.survival.concordance import concordance as fast_concordance
from graftwood.survival.outcomes import read_outcomes

X, Y = table(400, decimals=1)


@pytest.fixture(scope="module")
def forest():
    return RandomSurvivalForest(40, oob_score=True, random_state=0).fit(X, Y)


@pytest.mark.parametrize("n_rows", [5, 17, 70, 300])
@pytest.mark.parametrize("decimals", [0, 8])
def test_concordance_counts_every_pair(n_rows, decimals):
    X, y = table(n_rows, decimals=decimals)
    rng = np.random.default_rng(0)
    risks = X[:, 0].round(decimals) + rng.uniform(0, 2e-8, n_rows)
    for weights in None, rng.uniform(0, 3, n_rows):
        found = fast_concordance(read_outcomes(y).exits(None), risks, weights)
        assert_allclose(found, concordance(y, risks, weights))


def test_scores(forest):
    assert_allclose(forest.score(X, Y), concordance(Y, forest.predict(X)))
    assert_array_equal(forest.oob_prediction_, forest.predict(X, oob=True))
    assert_allclose(forest.oob_score_, concordance(Y, forest.oob_prediction_))
    own = RandomSurvivalForest(40, oob_score=concordance, random_state=0).fit(X, Y)
    assert_allclose(own.oob_score_, forest.oob_score_)
    with pytest.raises(ValueError, match="no comparable pairs"):
        forest.score(X, outcomes([0] * 400, Y["time"]))
    with pytest.raises(ValueError, match="'oob_score'"):
        RandomSurvivalForest(oob_score="r2").fit(X, Y)


def test_importance_is_by_concordance(forest):
    result = graftwood.oob_permutation_importance(forest, X, Y, n_repeats=2, random_state=0)
    assert result.baseline == forest.oob_score_
    assert result.importances_mean[0] > 0.1 > 3 * abs(result.importances_mean[1:]).max()
    assert forest.feature_importances_.argmax() == 0
    with pytest.raises(ValueError, match="training responses"):
        graftwood.oob_permutation_importance(forest, X, outcomes(~Y["event"], Y["time"]))


def test_shap_values_add_up_to_the_risk(forest):
    values = forest.shap_values(X[:20])
    assert_allclose(values.sum(axis=1) + forest.expected_value_, forest.predict(X[:20]))
    assert abs(values).mean(axis=0).argmax() == 0


def test_a_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), RandomSurvivalForest(10, random_state=0))
    grid = {"randomsurvivalforest__min_samples_leaf": [10, 400]}
    scores = GridSearchCV(pipeline, grid, cv=3).fit(X, Y).cv_results_["mean_test_score"]
    assert scores[0] > 0.68 and scores[1] == 0.5


def test_a_tree_takes_check_input_first():
    tree = SurvivalTree(low_memory=True).fit(X, Y, None, True)
    assert callable(tree.predict_survival_function(X, True)[0])
    assert tree.predict_cumulative_hazard_function(X, True, True).ndim == 2


def test_an_unfitted_model_says_so():
    assert not hasattr(SurvivalTree(), "unique_times_")
    with pytest.raises(NotFittedError):
        RandomSurvivalForest().predict_survival_function(X)


def test_groups_keep_copies_of_a_row_out_of_bag():
    noise, groups = X[:, 1:3].repeat(3, axis=0), np.arange(400).repeat(3)
    forest = RandomSurvivalForest(30, oob_score=True, random_state=0)
    assert forest.fit(noise, Y.repeat(3)).oob_score_ > 0.7
    assert forest.fit(noise, Y.repeat(3), groups=groups).oob_score_ < 0.56


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_a_raw_table_with_ids_and_many_levels(missing):
    rng = np.random.default_rng(0)
    clinic, age = rng.integers(60, size=3000), rng.normal(size=3000)
    risk = rng.normal(size=60)[clinic] + age / 2
    y = outcomes(rng.random(3000) < 0.7, rng.exponential(np.exp(-risk)))
    age[rng.random(3000) < 0.1] = np.nan
    frame = pd.DataFrame(
        {"clinic": pd.Categorical(clinic), "age": age, "id": pd.Categorical(range(3000))}
    )
    forest = RandomSurvivalForest(30, missing=missing, random_state=0).fit(frame[:2000], y[:2000])
    assert forest.score(frame[2000:], y[2000:]) > concordance(y[2000:], risk[2000:]) - 0.04


def test_a_warm_start_needs_the_same_times(forest):
    warm = RandomSurvivalForest(10, warm_start=True, random_state=0).fit(X, Y)
    warm.predict_median_survival(X)
    warm.set_params(n_estimators=40)
    for y, weights in (Y[::-1], None), (Y, Y["time"] > 0):
        with pytest.raises(ValueError, match="same y"):
            warm.fit(X, y, weights)
    assert len(warm) == 10
    assert_array_equal(warm.fit(X, Y).predict_median_survival(X), forest.predict_median_survival(X))


def test_refitted_leaves_take_the_new_rows_and_times():
    new_X, new_y = table(100, seed=1)
    tree = SurvivalTree(max_depth=1).fit(X, Y).refit_leaves(new_X, new_y)
    shares_leaf = tree.apply(new_X) == tree.apply(new_X[:1])
    survival, hazard = curves(new_y, shares_leaf * 1.0, np.unique(new_y["time"]))
    assert_allclose(tree.predict_survival_function(new_X[:1])[0].y, survival)
    assert_allclose(tree.predict(new_X[:1]), hazard[tree.is_event_time_].sum())


def test_a_saved_forest_is_small_and_whole(forest, tmp_path):
    graftwood.save(forest, tmp_path / "forest.gw")
    loaded = graftwood.load(tmp_path / "forest.gw")
    assert_array_equal(loaded.predict_median_survival(X), forest.predict_median_survival(X))
    expected = forest.predict_survival_function(X, return_array=True, oob=True)
    content = pickle.dumps(forest)
    assert len(content) < 200_000
    assert_array_equal(pickle.loads(content).predict_survival_function(X, True, oob=True), expected)


def test_text_gives_each_leafs_events():
    tree = SurvivalTree(max_depth=1).fit(X, Y)
    for n_events in np.bincount(tree.apply(X)[Y["event"]])[1:]:
        assert f"{n_events} events" in graftwood.export_text(tree)


def test_a_plot_draws_each_leafs_curve():
    y = outcomes([1, 1, 0, 1, 0, 0], [1, 2, 2, 8, 9, 10])
    tree = SurvivalTree().fit([[0]] * 3 + [[1]] * 3, y)
    ax = graftwood.plot_tree(tree, ax=Figure().subplots())
    lines = [line for each in ax.findobj(LineCollection) for line in each.get_segments()]
    first, second = (line - line[0] for line in lines if len(line) in (5, 7))
    scale = second[-1] / [10, 1 / 3]
    assert_allclose(first / scale, [[0, 0], [1, 0], [1, 1 / 3], [2, 1 / 3], [2, 2 / 3]])


def test_pruning():
    tree = SurvivalTree(max_depth=3, random_state=0)
    alpha = 0.9 * tree.fit(X, Y).tree_.gain[0] / len(X)
    assert_allclose(0.9 * tree.cost_complexity_pruning_path(X, Y).ccp_alphas[-1], alpha)
    pruned = tree.set_params(ccp_alpha=alpha).fit(X, Y)
    assert_allclose(pruned.predict(X), SurvivalTree(max_depth=1).fit(X, Y).predict(X))
    with pytest.raises(ValueError, match="GridSearchCV"):
        SurvivalTree(ccp_alpha="cv").fit(X, Y)
    with pytest.raises(ValueError, match=r"SurvivalTree cannot be pruned.* Set ccp_alpha"):
        pruned.prune(2 * alpha)


def test_trees_can_grow_in_other_processes(forest):
    with parallel_config("loky", n_jobs=2):
        other = RandomSurvivalForest(40, random_state=0).fit(X, Y)
    assert_array_equal(other.predict(X), forest.predict(X))


def test_a_dask_frame_is_predicted_lazily(forest):
    lazy_X, lazy_y = (dd.from_pandas(pd.DataFrame(each), npartitions=3) for each in (X, Y))
    found = forest.predict_survival_function(lazy_X, times=[1, 2]).compute()
    assert_array_equal(found, forest.predict_survival_function(X, times=[1, 2]))
    assert forest.score(lazy_X, lazy_y) == forest.score(X, Y)
    with pytest.raises(TypeError, match="Dask collection"):
        RandomSurvivalForest().fit(lazy_X, lazy_y)
