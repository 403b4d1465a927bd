"""The base classes of leaves that users write in plain Python."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from graftwood.criteria import TrainingData
from graftwood.leaves.base import Groups, ShownNode

MAX_SHOWN_VALUES = 6


class Rows(TrainingData):
    """Training rows, as given to a leaf. Do not change the arrays.

    Attributes
    ----------
    X : array or sparse matrix of shape (n_rows, n_features)
    y : array of shape (n_rows, n_outputs)
        In a classifier, class codes 0, 1, ..., `n_classes` − 1.
    sample_weight : array of shape (n_rows,)
    sample_data : array of shape (n_rows, n_columns), or None
    n_classes : int
    feature_names : list of str, or None
    indices : array of shape (n_rows,)
        The position of each row in the table that was given to `fit`.
    """

    indices: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp]) -> Rows:
        """Return a copy that holds only these rows."""
        return numbered(super().take(rows), self.indices[rows])


def numbered(data: TrainingData, indices: NDArray[np.intp]) -> Rows:
    rows = Rows(*data)
    rows.indices = indices
    return rows


class Leaf(BaseEstimator, ABC):
    """Base class for a leaf of your own, which a tree or a forest takes as `leaf=`.

    Override `summarise`, or `summarise_all`, to say what a leaf stores. A forest then averages its
    leaves, unless you override `solve` or `combine`. Methods may be called from several threads at
    once, and should keep nothing on `self`. As in any scikit-learn estimator, `__init__` stores
    each argument under its own name. If a leaf stores weighted means, `MeanLeaf` is much faster.

    Attributes
    ----------
    is_constant : bool, default=False
        Set it on the class if a leaf stores just its prediction: one number for each output, or
        the share of each class. SHAP values, ONNX and monotonic constraints then work.

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor
    >>> class Largest(Leaf):
    ...     def summarise(self, rows):
    ...         return rows.y.max()
    >>> tree = DecisionTreeRegressor(leaf=Largest(), max_depth=1)
    >>> tree.fit([[0], [1], [2], [3]], [1, 2, 8, 9]).predict([[0], [3]])
    array([2., 9.])
    """

    is_constant: ClassVar[bool] = False

    def summarise(self, rows: Rows) -> ArrayLike:
        """Return what one leaf stores.

        Parameters
        ----------
        rows : Rows
            The leaf's rows. There is at least one, and their weights are positive.

        Returns
        -------
        array-like
            A number, or the same count of numbers for every leaf. With several outputs, an array
            of shape (n_outputs,) or (n_outputs, width).
        """
        raise TypeError(f"{type(self).__name__} must define summarise or summarise_all.")

    def summarise_all(self, rows: Rows, leaves: Groups) -> ArrayLike:
        """Return what all the leaves of one tree store. By default, `summarise` is called for each.

        Parameters
        ----------
        rows : Rows
            The whole table, with this tree's weights, which are 0 outside its sample.
        leaves : Groups
            Leaf i has the rows `leaves.rows[leaves.starts[i]:leaves.stops[i]]`.

        Returns
        -------
        array of shape (n_leaves,) or (n_leaves, width)
            With several outputs, (n_leaves, n_outputs) or (n_leaves, n_outputs, width).
        """
        spans = list(zip(leaves.starts.tolist(), leaves.stops.tolist(), strict=True))
        n_outputs, stored = rows.y.shape[1], {}
        for span in dict.fromkeys(spans):  # empty leaves under one ancestor share its rows
            members = rows.take(leaves.rows[slice(*span)].astype(np.intp))
            values = as_numbers(self, "summarise", self.summarise(members))
            if n_outputs > 1 and values.shape[:1] != (n_outputs,):
                expected = f"a row for each of {n_outputs} outputs"
                raise fault(self, "summarise", expected, f"shape {values.shape}")
            stored[span] = values.reshape(n_outputs, -1)
        check_alike(self, list(stored.values()))
        return np.array([stored[span] for span in spans])

    def solve(self, means: NDArray[np.float64], X: Any) -> ArrayLike:
        """Return the predictions for some rows, from the forest's mean of what their leaves store.

        Parameters
        ----------
        means : array of shape (n_rows, width)
            With several outputs, (n_rows, n_outputs, width).
        X : array or sparse matrix of shape (n_rows, n_features)
            The rows being predicted, as numbers.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_columns)
            In a classifier, the probability of each class.
        """
        return means.reshape(len(means), -1)

    def combine(self, values: NDArray[np.float64], X: Any) -> ArrayLike:
        """Like `solve`, but from each tree's values. It is slower, so use it only if you need them.

        Parameters
        ----------
        values : array of shape (n_rows, n_trees, width)
            With several outputs, (n_rows, n_trees, n_outputs, width). Out of bag, it has only
            the trees that did not see these rows.
        X : array or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_columns)
        """
        return self.solve(values.mean(axis=1), X)

    def estimating_equation(self, means: NDArray, estimates: NDArray, X: Any) -> ArrayLike:
        """Return what the predictions set to zero. An honest forest then gives standard errors.

        It is differentiated by calling it with complex numbers, so use arithmetic and smooth NumPy
        functions, and not `abs`.

        Parameters
        ----------
        means : array
            As in `solve`.
        estimates : array
            The predictions, in the shape that `solve` or `combine` returned.
        X : array or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        array of the shape of `estimates`
        """
        raise NotImplementedError

    def caption(self, node: ShownNode) -> str | list[str]:
        """Return a line or a few that describe a node in `plot_tree` and `export_text`.

        Parameters
        ----------
        node : ShownNode

        Returns
        -------
        str or list of str
            By default, the numbers that a leaf stores.
        """
        words, lines = node.words, []
        for values in node.value if node.is_leaf or self.is_constant else ():
            more = [words.symbol("…")] if len(values) > MAX_SHOWN_VALUES else []
            lines.append(", ".join([*map(words.number, values[:MAX_SHOWN_VALUES]), *more]))
        return lines

    def curve(self, node: ShownNode) -> ArrayLike | None:
        """Return a line for `plot_tree` to draw in a node's box, or None for no line.

        Parameters
        ----------
        node : ShownNode

        Returns
        -------
        array of shape (n_points, 2), or None
            x and y, each from 0 to 1.
        """
        return None

    def shade(self, value: NDArray[np.float64]) -> float:
        """Return the number by which a node is coloured, or NaN to leave it white.

        Parameters
        ----------
        value : array of shape (n_outputs, width)
            What the node stores.
        """
        return value[0, 0] if self.is_constant else np.nan


class MeanLeaf(Leaf):
    """Base class for a leaf that stores the weighted means of some statistics of each row.

    Override `statistics`, and `solve` unless the means are the predictions. Python is called once
    for a fit and once for a block of predictions, so this is about as fast as a built-in leaf.

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor
    >>> class GeometricMean(MeanLeaf):
    ...     def statistics(self, rows):
    ...         return np.log(rows.y)
    ...     def solve(self, means, X):
    ...         return np.exp(means)
    >>> DecisionTreeRegressor(leaf=GeometricMean()).fit([[0], [0]], [2, 8]).predict([[0]])
    array([4.])
    """

    @abstractmethod
    def statistics(self, rows: Rows) -> ArrayLike:
        """Return the statistics of every training row.

        Parameters
        ----------
        rows : Rows
            The whole table. Its weights are all 1, since each tree applies its own.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, width)
            With several outputs, (n_rows, n_outputs) or (n_rows, n_outputs, width).
        """


def as_numbers(leaf: Leaf, method: str, result: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(result)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise fault(leaf, method, "numbers", repr(result))
    return array.astype(np.float64, order="C")


def check_alike(leaf: Leaf, stored: list[NDArray[np.float64]]) -> None:
    sizes = sorted({values.size for values in stored})
    if len(sizes) > 1:
        raise fault(leaf, "summarise", "as many numbers for every leaf", f"sizes {sizes}")


def fault(leaf: Leaf, method: str, expected: str, found: object) -> ValueError:
    name = type(leaf).__name__
    return ValueError(f"{name}.{method} must return {expected}, but returned {found}.")
