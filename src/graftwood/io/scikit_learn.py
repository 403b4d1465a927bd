"""Convert a model to scikit-learn's own estimator. Only this module touches its private parts."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from sklearn import ensemble, tree
from sklearn.tree._utils import SPLIT_LEAF, SPLIT_NUMERIC

from graftwood.ensemble import FittedTree
from graftwood.ensemble.sampling import NO_ROWS
from graftwood.estimators.access import constant_state
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.per_feature import directions
from graftwood.tree import Tree

COUNTERPARTS = {
    cls.__name__: cls
    for cls in (
        tree.DecisionTreeClassifier,
        tree.DecisionTreeRegressor,
        tree.ExtraTreeClassifier,
        tree.ExtraTreeRegressor,
        ensemble.RandomForestClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesClassifier,
        ensemble.ExtraTreesRegressor,
    )
}

#: A column is refused if all of its thresholds lie within so many steps of float32.
MIN_FLOAT32_STEPS = 1000


def to_sklearn(model: Any) -> Any:
    """Convert a fitted tree or forest to scikit-learn's estimator of the same name.

    The result has the same trees, and opens in tools that accept only scikit-learn's classes, such
    as shap, treelite, dtreeviz and forestci. scikit-learn rounds its input to float32, so it
    predicts what `model` predicts for `X.astype("float32")`.

    Parameters
    ----------
    model : estimator
        A fitted classifier, or a regressor with constant leaves.

    Returns
    -------
    estimator
        Parameters that scikit-learn does not accept, such as a criterion of your own, are left
        at its defaults. They matter only if it is fitted again.

    Raises
    ------
    ValueError
        If the model has what those tools cannot read: categorical or time columns, surrogate
        splits, leaves that are not constant, or a column that needs float64.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from graftwood import RandomForestClassifier, to_sklearn
    >>> forest = RandomForestClassifier(10).fit(*load_iris(return_X_y=True))
    >>> type(to_sklearn(forest)).__module__
    'sklearn.ensemble._forest'
    """
    state = constant_state(model, "to_sklearn")
    names = [cls.__name__ for cls in type(model).__mro__ if cls.__name__ in COUNTERPARTS]
    if not names:
        raise ValueError(f"scikit-learn has no estimator like {type(model).__name__}.")
    _check_columns(state)

    result = _fitted_shell(COUNTERPARTS[names[0]], state)
    _copy_parameters(model, result, state)
    if hasattr(result, "estimators_"):
        _fill_forest(result, state)
    else:
        _fill_tree(result, state, state.ensemble.trees[0])
    if state.classes is not None:
        classes = [labels.copy() for labels in state.classes]
        result.classes_ = classes[0] if len(classes) == 1 else classes
    if state.schema.names is not None:
        result.feature_names_in_ = np.array(state.schema.names, dtype=object)
    return result


def _check_columns(state: Fitted) -> None:
    schema = state.schema
    # scikit-learn has categorical splits, but shap, treelite and skl2onnx misread them silently.
    for j, encoding in schema.encodings.items():
        if encoding.kind != "empty":
            content = "times" if encoding.kind in ("datetime", "duration") else "categories"
            raise ValueError(
                f"to_sklearn takes only columns of numbers, but {schema.name(j)!r} holds "
                f"{content}. Encode it as numbers and fit again, or use the model's own `explain` "
                "and graftwood.to_onnx."
            )
    rules = np.concatenate([each.rules for each in state.ensemble.trees])
    if rules["n_surrogates"].any():
        raise ValueError("scikit-learn cannot express surrogate splits. Fit with missing='learn'.")

    rules = rules[abs(rules["threshold"]) < np.finfo(np.float64).max]
    low, high = np.full((2, schema.n_features), np.nan)
    np.fmin.at(low, rules["feature"], rules["threshold"])
    np.fmax.at(high, rules["feature"], rules["threshold"])
    size, spread = np.fmax(abs(low), abs(high)), high / 2 - low / 2
    narrow, wide = np.finfo(np.float32), np.finfo(np.float64)
    # Thresholds that only rounding sets apart are one threshold.
    is_spread = spread > 4 * wide.eps * size
    is_blurred = is_spread & (2 * spread < MIN_FLOAT32_STEPS * narrow.eps * size)
    is_out_of_range = (size > narrow.max) | ((size > 0) & (size < narrow.tiny))
    for j in np.flatnonzero(is_blurred | is_out_of_range).tolist():
        raise ValueError(
            f"scikit-learn works in float32, which cannot tell the values of {schema.name(j)!r} "
            "apart. Subtract an offset from the column or rescale it, and fit again."
        )


def _fitted_shell(cls: type, state: Fitted) -> Any:
    """Fit on a blank table of the same shape, so that scikit-learn sets up its own attributes."""
    if state.classes is None:
        y: NDArray = np.zeros((1, state.n_outputs))
    else:
        counts = np.array([len(labels) for labels in state.classes])
        y = np.arange(2 * counts.max())[:, None] % counts
    shell = cls(n_estimators=1) if hasattr(cls(), "n_estimators") else cls()
    X = csc_array((len(y), state.schema.n_features), dtype=np.float32)
    return shell.set_params(random_state=0).fit(X, y[:, 0] if state.n_outputs == 1 else y)


def _copy_parameters(model: Any, result: Any, state: Fitted) -> None:
    defaults, ours = result.get_params(), model.get_params(deep=False)
    if isinstance(ours["monotonic_cst"], Mapping):  # which scikit-learn refuses only in `fit`
        ours["monotonic_cst"] = directions(ours["monotonic_cst"], state.schema)
    for name in defaults.keys() & ours.keys():
        setattr(result, name, copy.copy(ours[name]))
        try:
            result._validate_params()
        except ValueError:
            setattr(result, name, defaults[name])


def _fill_tree(estimator: Any, state: Fitted, source: Tree) -> None:
    cls, arguments, blank = estimator.tree_.__reduce__()
    nodes = np.zeros(source.node_count, blank["nodes"].dtype)
    nodes["left_child"], nodes["right_child"] = source.children_left, source.children_right
    nodes["split_kind"] = np.where(source.is_split, SPLIT_NUMERIC, SPLIT_LEAF)
    nodes["impurity"] = _impurities(source)
    for name in (
        "feature",
        "threshold",
        "n_node_samples",
        "weighted_n_node_samples",
        "missing_go_to_left",
    ):
        nodes[name] = getattr(source, name)
    values = np.array(source.value[:, :, : blank["values"].shape[2]], order="C")
    sizes = {"max_depth": source.max_depth, "node_count": source.node_count}
    estimator.tree_ = cls(*arguments)
    estimator.tree_.__setstate__(blank | sizes | {"nodes": nodes, "values": values})
    estimator.max_features_ = state.max_features


def _impurities(source: Tree) -> NDArray[np.float64]:
    """scikit-learn takes a split's gain to be the fall in weight × impurity.

    Where a tree records other gains, a node's weight × impurity is made the total gain below it.
    """
    if source.split_gains is None:
        return source.impurity
    totals, right = source.gain.copy(), source.children_right
    for depth in reversed(range(source.max_depth)):
        splits = np.flatnonzero(source.is_split & (source.node_depths == depth))
        totals[splits] += totals[splits + 1] + totals[right[splits]]
    return totals / source.weighted_n_node_samples


def _fill_forest(forest: Any, state: Fitted) -> None:
    shell = forest.estimators_[0]
    shell.set_params(**{name: getattr(forest, name) for name in forest.estimator_params})
    forest.estimators_ = [copy.copy(shell) for _ in state.ensemble.trees]
    for estimator, source in zip(forest.estimators_, state.ensemble.fitted_trees, strict=True):
        _fill_tree(estimator, state, source.tree)
        estimator.random_state = _KnownSample(source)
    sampler = state.sampler
    forest.n_estimators = len(forest.estimators_)
    # Only then does scikit-learn ask each tree's `_KnownSample`.
    forest.bootstrap = sampler.n_draws is not None or not sampler.n_rows
    forest._n_samples = sampler.n_rows
    forest._n_samples_bootstrap = sampler.n_draws or sampler.n_rows
    for name, array in state.extras.items():
        if name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            setattr(forest, name, array.copy()[()])


class _KnownSample(np.random.RandomState):
    """scikit-learn and forestci draw a tree's sample again from its `random_state`.

    No seed would make them draw ours, so this answers with the rows that the tree really had.
    """

    def __init__(self, source: FittedTree) -> None:
        super().__init__(source.seed)
        self._sampler, self._seed = source.sampler, source.seed

    def randint(self, low: Any, high: Any = None, size: Any = None) -> NDArray:  # type: ignore[override]
        if size is None:  # the tree is being fitted again, and wants a seed
            return super().randint(low, high)  # type: ignore[return-value]
        if not self._sampler.n_rows:
            raise ValueError(NO_ROWS)
        counts = np.maximum(*self._sampler.counts(self._seed)).astype(np.intp)
        return np.repeat(np.arange(len(counts)), counts)

    def __deepcopy__(self, memo: Any) -> _KnownSample:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle must open without graftwood. Asking it for a sample fails with these words."""
        return str, ("a sample that was lost in pickling: call graftwood.to_sklearn again",)
