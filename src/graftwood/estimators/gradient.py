"""Trees and forests that estimate derivatives in one feature."""

from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from graftwood.criteria import Criteria, PartialLinear, PartialQuadratic, TrainingData
from graftwood.ensemble import FittedTree, LeafFitter, Trainer
from graftwood.estimators import checks
from graftwood.estimators.docstrings import documented
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.outputs import without_single_output
from graftwood.estimators.parameters import SplitterOption, parameters
from graftwood.estimators.random_forests import RandomForestRegressor
from graftwood.estimators.regressor import Regressor
from graftwood.estimators.trees import DecisionTreeRegressor
from graftwood.growth import Grower, Settings
from graftwood.leaves import BlendedPolynomial, LeafModel, Polynomial
from graftwood.leaves.choosing import BEST_SPLIT_SMOOTHING, polynomial_column
from graftwood.leaves.leverage import in_other_wild_tails
from graftwood.leaves.offsets import fit_offsets
from graftwood.partitions import lazy_on_dask
from graftwood.tables import Schema
from graftwood.tree import Routes


class _RankTrainer(Trainer):
    """Draws thresholds by value where those drawn by rank would seldom cut off a wild tail."""

    def grower_for(self, data: TrainingData) -> Grower:
        grower, feature = self.grower, cast(Polynomial, self.leaf).feature
        if not in_other_wild_tails(data.X, data.y, data.sample_weight, feature).any():
            return grower
        settings = replace(grower.settings, random_ranks=False)
        return Grower(grower.table, grower.criterion, settings, grower.n_outputs)


@parameters
class GradientRegressor(Regressor):
    feature: int | str = 0
    degree: int = 2
    smoothing: float = 2.0
    centring: bool = True

    # `feature` and `degree` settle these.
    criterion: ClassVar[None] = None  # type: ignore[misc]
    leaf: ClassVar[None] = None  # type: ignore[misc]
    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]

    @lazy_on_dask
    def predict(
        self, X: Any, order: Any = 0, *, oob: bool = False, return_std: bool = False
    ) -> Any:
        """Estimate the regression function, or its derivatives in `feature`.

        Parameters
        ----------
        order : {0, 1, 2} or a list of them, default=0
            0 is the function, 1 its slope and 2 its second derivative. At most `degree`.
        oob : bool, default=False
            X is the training table, and each row is given only the trees that did not see it.
        return_std : bool, default=False
            Polynomial leaves give no standard errors, so True is refused.

        Returns
        -------
        array of shape (n_rows,), or (n_rows, n_orders) for a list
            With several outputs, they are the second axis.
        """
        state = self._state
        leaf = state.leaf
        assert isinstance(leaf, Polynomial)
        orders = np.asarray(order)
        is_known = orders.dtype.kind in "iu" and ((orders >= 0) & (orders <= leaf.degree)).all()
        if not is_known or orders.ndim > 1:
            expected = f"an integer from 0 to the degree, {leaf.degree}, or a list of them"
            checks.refuse("order", order, expected)
        routes = state.routes(X, self.n_jobs, oob)
        if checks.flag("return_std", return_std):
            raise ValueError(leaf.why_no_errors)
        values = leaf.derivatives(routes)
        if oob:
            values[:, :, 0] += state.extras.get("oob_correction", 0)
        return without_single_output(values.take(orders, axis=2))

    def _criterion(self) -> Criteria:
        if checks.integer("degree", self.degree, 1, " and at most 2") > 2:
            checks.refuse("degree", self.degree, "1 or 2")
        return (PartialLinear if self.degree == 1 else PartialQuadratic)(self.feature)

    def _leaf_model(self, criterion: Criteria, schema: Schema) -> LeafModel:
        column, degree = polynomial_column(self.feature, schema), int(self.degree)
        checks.flag("centring", self.centring)
        if smoothing := checks.number("smoothing", self.smoothing, 0):
            return BlendedPolynomial(column, degree, smoothing, has_limits=True, offsets=None)
        return Polynomial(column, degree, offsets=None)

    def _settings(self, *args: Any) -> Settings:
        return replace(super()._settings(*args), random_ranks=True)

    def _grow(self, trainer: Trainer, seed: int, earlier: Fitted | None) -> list[FittedTree]:
        """Splits and leaves alike see y less the offsets, which `trainer.leaf` keeps."""
        leaf, data = trainer.leaf, trainer.data
        assert isinstance(leaf, Polynomial)
        offsets = () if earlier is None else cast(Polynomial, earlier.leaf).offsets
        if self.centring and earlier is None:
            offsets, _ = _fit_offsets(trainer, leaf.feature, trainer.grower.table.n_levels)
        trainer.leaf = leaf = replace(leaf, offsets=offsets)
        centred = data._replace(y=leaf.less_offsets(data))
        trainer = _RankTrainer(replace(leaf, offsets=()), trainer.sampler, centred, trainer.grower)
        return super()._grow(trainer, seed, earlier)  # type: ignore[safe-super]

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        leaf, extras = cast(Polynomial, leaf_fitter.leaf), fitted.extras
        if leaf.offsets and leaf_fitter.sampler.n_draws is not None:
            offsets, corrections = _fit_offsets(leaf_fitter, leaf.feature, fitted.schema.n_levels)
            if offsets == leaf.offsets:  # or a warm start has brought rows that they have not seen
                extras = extras | {"oob_correction": corrections}
        return super()._finish(replace(fitted, leaf=leaf, extras=extras), leaf_fitter)

    def _point_predictions(self, state: Fitted, routes: Routes) -> NDArray[np.float64]:
        """Out of bag, the offsets must not have seen the row either."""
        return state.leaf.predict(routes) + state.extras.get("oob_correction", 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False  # in `feature`; other columns may have gaps
        return tags


def _fit_offsets(table: LeafFitter, feature: int, n_levels: NDArray) -> tuple[tuple, NDArray]:
    data, sampler = table.data, table.sampler
    return fit_offsets(data.X, data.y, sampler.weights, sampler.groups, feature, n_levels)


@documented
@parameters
class GradientTreeRegressor(GradientRegressor, DecisionTreeRegressor):
    """A tree with a line or parabola in each leaf, which predicts derivatives in one feature.

    Parameters
    ----------
    feature : int or str, default=0
        The position or name of the column x. It must be numeric, with no missing values.
    degree : {1, 2}, default=2
        1 for lines, and 2 for parabolas.
    centring : bool, default=True
        If the other columns predict x, first take their smooth trend out of y, so that it does not
        pass for a slope in x. Predictions include it again.
    smoothing : float, default=5.0
        How far each leaf's polynomial is drawn towards its ancestors' where the splits between
        them explain little. At 0 a leaf keeps its own least-squares fit.

    Examples
    --------
    >>> from graftwood import GradientTreeRegressor
    >>> X = [[x / 10] for x in range(50)]
    >>> model = GradientTreeRegressor().fit(X, [x**2 for (x,) in X])
    >>> model.predict([[3]], order=[0, 1, 2]).round(6)
    array([[9., 6., 2.]])
    """

    smoothing: float = BEST_SPLIT_SMOOTHING
    min_samples_leaf: int | float = 20


@documented
@parameters
class GradientForestRegressor(GradientRegressor, RandomForestRegressor):
    """A forest with a line or parabola in each leaf, which predicts derivatives in one feature.

    Parameters
    ----------
    feature : int or str, default=0
        The position or name of the column x. It must be numeric, with no missing values.
    degree : {1, 2}, default=2
        1 for lines, and 2 for parabolas.
    centring : bool, default=True
        If the other columns predict x, first take their smooth trend out of y, so that it does not
        pass for a slope in x. Predictions include it again.
    smoothing : float, default=2.0
        How far each leaf's polynomial is drawn towards its ancestors' where the splits between
        them explain little. Leaves then count by their precision. At 0 each leaf keeps its own
        least-squares fit, and all count alike.
    splitter : {"random", "best"}, default="random"
        The best split tends to cut off a few rows with a steep slope by chance.
    min_samples_split : int or float, default=12
        Raise this rather than `min_samples_leaf`: random thresholds would seldom leave enough rows
        on both sides, and the trees would stop early.

    Examples
    --------
    >>> from graftwood import GradientForestRegressor
    >>> X = [[x / 10] for x in range(50)]
    >>> model = GradientForestRegressor().fit(X, [x**2 for (x,) in X])
    >>> model.predict([[3]], order=[0, 1, 2]).round(6)
    array([[9., 6., 2.]])
    """

    splitter: SplitterOption = "random"
    min_samples_split: int | float = 12
    bootstrap: bool = False

    _tree_class = GradientTreeRegressor
