"""How much a forest's out-of-bag score depends on each column."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Bunch, check_random_state

from graftwood.ensemble.quantiles import Responses
from graftwood.ensemble.sampling import checksum
from graftwood.ensemble.weights import training_neighbours
from graftwood.estimators import checks
from graftwood.estimators.access import fitted_state
from graftwood.estimators.base_forest import Forest
from graftwood.estimators.fitted import Fitted
from graftwood.leaves import Custom, Distribution, Polynomial
from graftwood.tree import Routes


def oob_permutation_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    metric: Callable[[NDArray, NDArray], float] | None = None,
    n_repeats: int = 5,
    random_state: Any = None,
) -> Bunch:
    """The fall in a forest's out-of-bag score when each column is shuffled.

    Each row is predicted only by the trees that did not see it, so no rows need be held out.

    Parameters
    ----------
    forest : a fitted forest with `bootstrap=True` or `max_samples`
        Its `n_jobs` sets the number of threads.
    X, y : the training table and responses, in the order in which they were fitted
    metric : callable, optional
        `metric(y_true, y_pred)`, for which higher is better. By default, accuracy or R².
    n_repeats : int, default=5
        How many times each column is shuffled.
    random_state : int, RandomState or None

    Returns
    -------
    Bunch
        `importances` of shape (n_features, n_repeats), with `importances_mean` and
        `importances_std` over the repeats; and `baseline`, the score with nothing shuffled.
    """
    state = fitted_state(forest)
    if not isinstance(forest, Forest):
        raise TypeError(f"Out-of-bag importance needs a forest, not a {type(forest).__name__}.")
    if metric is not None and not callable(metric):
        checks.refuse("metric", metric, "None or a function of y_true and y_pred")
    n_repeats = checks.integer("n_repeats", n_repeats, 1)
    routes = forest._checked_routes(X, oob=True)
    n_rows, n_features = routes.X.shape
    y, classes = forest._read_y(y, n_rows)
    if not _is_training_y(state, y, classes):
        raise ValueError("y must hold the training responses, in the same order.")
    is_scored = routes.n_voters() > 0
    if not is_scored.any():
        raise ValueError("Every tree has seen every row, so none is out of bag.")

    predict = _predictor(state, y, routes.n_threads)

    def score(table: Any) -> float:
        predictions = predict(replace(routes, X=table))
        return forest._oob_score(metric, y[is_scored], predictions[is_scored], state.classes)

    baseline, features = score(routes.X), _used_features(state)
    random = check_random_state(random_state)
    importances = np.zeros((n_features, n_repeats))
    shuffled = _shuffled_sparse if issparse(routes.X) else _shuffled_dense
    for repeat in range(n_repeats):
        tables = shuffled(routes.X, features, random.permutation(n_rows))
        importances[features, repeat] = [baseline - score(table) for table in tables]
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        baseline=baseline,
    )


def _predictor(state: Fitted, y: NDArray, n_threads: int) -> Callable[[Routes], NDArray]:
    if not isinstance(state.leaf, Distribution):
        return state.leaf.predict
    responses, neighbours = Responses(y), training_neighbours(state.ensemble, n_threads)
    return lambda routes: responses.quantiles(neighbours, routes, np.array([0.5]))[..., 0]


def _is_training_y(state: Fitted, y: NDArray, classes: Any) -> bool:
    return (
        y.shape[1] == state.ensemble.trees[0].n_outputs
        and state.ensemble.fitted_trees[-1].sampler.y_checksum == checksum(y)
        and all(map(np.array_equal, classes or (), state.classes or ()))
    )


def _used_features(state: Fitted) -> NDArray[np.intp]:
    """Those in a split; or all, if the leaves read the row too."""
    is_used = np.full(state.schema.n_features, isinstance(state.leaf, Polynomial | Custom))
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
