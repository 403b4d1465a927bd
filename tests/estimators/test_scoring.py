import numpy as np
import pytest
from sklearn import metrics

import graftwood as gw

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
y = X[:, 0] + RNG.normal(size=600)
RARE = np.where(y > np.quantile(y, 0.95), "rare", "common")
THREE = np.digitize(y, [-1, 1])
WEIGHTS = RNG.uniform(0, 2, 600)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("labels", "asked", "metric"),
    [
        (RARE, "roc_auc", metrics.roc_auc_score),
        (RARE, metrics.roc_auc_score, metrics.roc_auc_score),
        (RARE, metrics.get_scorer("roc_auc"), metrics.roc_auc_score),
        (THREE, metrics.log_loss, metrics.log_loss),
        (THREE, "neg_log_loss", lambda *pair, **weights: -metrics.log_loss(*pair, **weights)),
    ],
)
def test_scores_of_probabilities(labels, asked, metric, weights):
    forest = gw.RandomForestClassifier(30, oob_score=asked, random_state=0).fit(X, labels, weights)
    shares = forest.oob_decision_function_
    expected = metric(labels, shares[:, 1] if labels is RARE else shares, sample_weight=weights)
    assert forest.oob_score_ == pytest.approx(expected)
    result = gw.oob_permutation_importance(forest, X, labels, metric=asked, n_repeats=1)
    assert result.baseline == pytest.approx(expected)


def test_scores_of_labels_and_numbers():
    forest = gw.RandomForestClassifier(30, oob_score="f1_macro", random_state=0).fit(X, RARE)
    assert forest.oob_score_ == metrics.f1_score(RARE, forest.predict(X, oob=True), average="macro")
    forest = gw.RandomForestRegressor(30, oob_score="neg_max_error", random_state=0)
    forest.fit(X, y, WEIGHTS)  # which this score cannot take
    assert forest.oob_score_ == -np.abs(forest.oob_prediction_ - y).max()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_default_importance_sees_a_rare_class(class_weight):
    forest = gw.RandomForestClassifier(
        50, min_samples_leaf=10, class_weight=class_weight, random_state=0
    ).fit(X, RARE)
    result = gw.oob_permutation_importance(forest, X, RARE, random_state=0)
    shares = forest.predict_proba(X, oob=True)[:, 1]
    assert result.baseline == pytest.approx(metrics.r2_score(RARE == "rare", shares))
    assert result.importances_mean[0] > max(0.1, 3 * result.importances_mean[1:].max())


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"oob_score.*True, False.*'roc_auc'.*'auc'"):
        gw.RandomForestClassifier(oob_score="auc").fit(X, RARE)
