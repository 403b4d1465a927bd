"""How much a forest's out-of-bag score depends on each column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Bunch, check_random_state

from graftwood.ensemble.sampling import checksum
from graftwood.estimators import checks
from graftwood.estimators.access import fitted_state
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.scoring import score_rows


def oob_permutation_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    metric: str | Callable[..., float] | None = None,
    n_repeats: int = 5,
    random_state: Any = None,
) -> Bunch:
    """The fall in a forest's out-of-bag score when each column is shuffled.

    Each row is predicted only by the trees that did not see it, so no rows need be held out.

    Parameters
    ----------
    forest : estimator
        A fitted forest with `bootstrap=True` or `max_samples`. Its `n_jobs` sets the threads.
    X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
        The training table, in the order in which it was fitted.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        The training responses or labels.
    metric : str or callable, optional
        The name of a scikit-learn scorer such as "roc_auc", a scorer, or a function
        `metric(y_true, y_pred)` for which higher is better. The default is R², which for a
        classifier is taken on the probabilities (the Brier skill score). A survival forest uses
        Harrell's concordance. Rows count by the `sample_weight` that they were fitted with.
    n_repeats : int, default=5
        How many times each column is shuffled.
    random_state : int, RandomState or None, default=None
        Seeds the shuffles.

    Returns
    -------
    Bunch
        `importances` of shape (n_features, n_repeats), with `importances_mean` and
        `importances_std` over the repeats; and `baseline`, the score with nothing shuffled.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from graftwood import RandomForestRegressor, oob_permutation_importance
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(random_state=0).fit(X, y)
    >>> result = oob_permutation_importance(forest, X, y, random_state=0)
    >>> sorted(result.importances_mean.argsort()[-2:].tolist())
    [2, 8]
    """
    state = fitted_state(forest)
    if not isinstance(forest, Forest):
        raise TypeError(f"Out-of-bag importance needs a forest, not a {type(forest).__name__}.")
    measure = forest._importance_score(metric)
    n_repeats = checks.integer("n_repeats", n_repeats, 1)
    routes = state.routes(X, forest.n_jobs, oob=True)
    n_rows, n_features = routes.X.shape
    y, classes = forest._read_y(y, n_rows)
    if not _is_training_y(state, y, classes):
        raise ValueError("y must hold the training responses, in the same order.")
    if not routes.n_voters().any():
        raise ValueError("Every tree has seen every row, so none is out of bag.")

    def score(table: Any) -> float:
        predictions = forest._point_predictions(state, replace(routes, X=table))
        return score_rows(measure, y, predictions, state.classes, state.sample_weight)

    baseline, features = score(routes.X), _used_features(state)
    random = check_random_state(random_state)
    importances = np.zeros((n_features, n_repeats))
    shuffled = _shuffled_sparse if issparse(routes.X) else _shuffled_dense
    order, weights = np.arange(n_rows), state.sample_weight
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    for repeat in range(n_repeats):
        order[rows] = random.permutation(rows)  # a row with no weight lends no values
        tables = shuffled(routes.X, features, order)
        importances[features, repeat] = [baseline - score(table) for table in tables]
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        baseline=baseline,
    )


def _is_training_y(state: Fitted, y: NDArray, classes: Any) -> bool:
    return (
        y.shape[1] == state.n_outputs
        and state.sampler.y_checksum == checksum(y)
        and all(map(np.array_equal, classes or (), state.classes or (), strict=False))
    )


def _used_features(state: Fitted) -> NDArray[np.intp]:
    """Those in a split; or all, if the leaves read the row too."""
    is_used = np.full(state.schema.n_features, state.leaf.reads_X)
    for tree in state.ensemble.trees:
        is_used[tree.rules["feature"]] = True
    return np.flatnonzero(is_used)


def _shuffled_dense(X: NDArray, features: NDArray, order: NDArray) -> Iterator[NDArray]:
    """X with each of these columns in turn reordered. One array is used for all."""
    table = X.copy()
    for j in features:
        table[:, j] = X[order, j]
        yield table
        table[:, j] = X[:, j]


def _shuffled_sparse(X: Any, features: NDArray, order: NDArray) -> Iterator[Any]:
    table, places = X.tocsc(), np.argsort(order)
    for j in features:
        rows = table.indices[table.indptr[j] : table.indptr[j + 1]]
        original = rows.copy()
        rows[:] = places[original]
        yield table.tocsr()
        rows[:] = original
