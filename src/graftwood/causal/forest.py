"""The causal forest of Athey, Tibshirani and Wager (2019)."""

from dataclasses import field
from typing import Any, ClassVar, Literal, NoReturn, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from graftwood.causal.centring import Centring, default_max_features
from graftwood.causal.criterion import EffectContrast
from graftwood.causal.reports import Reports, evidence_of
from graftwood.causal.study import Study, centre_study, study_of
from graftwood.causal.trend import CausalTree, WithTrend, best_share, fit_trend, oob_effects
from graftwood.custom import (
    CustomForest,
    Schema,
    checks,
    documented,
    lazy_on_dask,
    parameters,
    read_groups,
    read_training,
    read_weights,
)

Floats = NDArray[np.float64]

ROLES = "outcome", "treatment", "instrument"
#: Below this depth, most splits follow noise.
IMPORTANCE_DEPTH = 4


@documented
@parameters
class CausalForest(RegressorMixin, Reports, WithTrend, CustomForest):
    """An honest forest that estimates how the effect of a treatment on y depends on X.

    The treatment must be as good as random among rows with the same X, or else have an instrument.
    y and the treatment are first centred on their means given X, which removes confounding by X.

    Parameters
    ----------
    n_estimators : int, default=1000
        More trees give steadier standard errors.
    min_samples_leaf : int, default=5
        Each side of a split needs this many rows above the node's mean treatment, and below it.
    min_variance_fraction : float, default=0.05
        Each side of a split needs this share of the node's variation in the treatment.
    max_features : int, float, str or None, default=None
        None is the number of columns p, or √p + 20 if that is less.
    max_samples : int or float, default=0.5
        The share of the rows, or of the groups, that a tree sees. Errors need half or less.
    honest_fraction : float, default=0.5
        The share of a tree's rows that chooses its splits. The rest estimate its effects.
    trend : bool, default=True
        Whether a smooth trend in the effect, a curve in each column, may correct the forest's
        averaging. It is used as far as it helps out of bag.
    outcome_model, treatment_model, instrument_model : estimator, optional
        Any regressor or classifier, to be cross-fitted in five folds for the centring. The default
        combines an additive model with a forest.

    Attributes
    ----------
    outcome_estimates_, treatment_estimates_ : ndarray of shape (n_rows,)

    Examples
    --------
    >>> import numpy as np
    >>> from graftwood import CausalForest
    >>> rng = np.random.default_rng(0)
    >>> X, treated = rng.normal(size=(2000, 3)), rng.integers(2, size=2000)
    >>> y = X[:, 0] + treated * (X[:, 1] > 0) * 2 + rng.normal(size=2000)
    >>> forest = CausalForest(200, random_state=0).fit(X, y, treatment=treated)
    >>> abs(forest.predict([[0, -1, 0], [0, 1, 0]]).round())
    array([0., 2.])
    >>> round(forest.average_effect().estimate)
    1
    """

    n_estimators: int = field(default=1000, kw_only=False)
    min_samples_leaf: int = 5
    min_variance_fraction: float = 0.05
    max_features: int | float | Literal["sqrt", "log2"] | None = None
    max_samples: int | float = 0.5
    trend: bool = True
    outcome_model: Any = None
    treatment_model: Any = None
    instrument_model: Any = None

    # The method settles these.
    monotonic_cst: ClassVar[None] = None  # type: ignore[misc]
    bootstrap: ClassVar[bool] = False  # type: ignore[misc]
    honest: ClassVar[str] = "tree"  # type: ignore[misc, assignment]
    oob_score: ClassVar[bool] = False  # type: ignore[misc]
    warm_start: ClassVar[bool] = False  # type: ignore[misc]

    tree_class = CausalTree
    always_predicts_oob = True

    __metadata_request__fit: ClassVar = {"treatment": True, "instrument": True}
    __metadata_request__score: ClassVar = {"treatment": True, "instrument": True, "groups": False}

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        treatment: Any = None,
        instrument: Any = None,
        groups: Any = None,
        outcome_estimates: Any = None,
        treatment_estimates: Any = None,
        instrument_estimates: Any = None,
    ) -> Self:
        """Centre the study, and grow the forest.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            What was known before the treatment. It may have missing values and categories.
        y : array-like of shape (n_rows,)
            The outcome.
        sample_weight : array-like of shape (n_rows,), optional
        treatment : array-like of shape (n_rows,)
            0 or 1, or a dose. Effects are those of one unit more.
        instrument : array-like of shape (n_rows,), optional
            Something as good as random that moves y only through the treatment.
        groups : array-like of shape (n_rows,), optional
            A label for each row, such as its school. Samples and standard errors go by group.
        outcome_estimates, treatment_estimates, instrument_estimates : array-like or float, optional
            Your own means given X, such as the known propensity of a trial, in place of a model's.
            A row's estimate must not have been fitted on that row.

        Returns
        -------
        self
        """
        self.tree_parameters(1)  # a bad parameter is refused before the work of centring
        seed = checks.seed("random_state", self.random_state)
        has_trend = checks.flag("trend", self.trend)
        estimates = outcome_estimates, treatment_estimates, instrument_estimates
        columns = y, treatment, instrument
        study, centring = self._centre(X, columns, estimates, sample_weight, groups, seed)
        study, extras = fit_trend(centring, study) if has_trend else (study, {})
        return super().fit(
            X,
            study.outcome_residual,
            sample_weight,
            groups=groups,
            sample_data=np.transpose(study),
            extras=lambda fit: {**extras, "trend_share": best_share(fit) if extras else 0},
        )

    @lazy_on_dask
    def confidence_interval(self, X: Any, level: float = 0.95, *, oob: bool = False) -> Floats:
        """Return an interval for the effect at each row.

        It allows for variance, but not for the forest's smoothing, so it covers less often where
        the effect changes sharply.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
        level : float, default=0.95
            The chance that an interval should cover the effect.
        oob : bool, default=False
            X is the training table, and each row is given only the trees that did not see it.

        Returns
        -------
        array of shape (n_rows, 2)
            The lower and upper ends.
        """
        reach = ndtri((1 + checks.number("level", level, 0, 1, "()")) / 2)
        effects, errors = self.predict(X, oob=oob, return_std=True)
        return np.column_stack([effects - reach * errors, effects + reach * errors])

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        treatment: Any = None,
        instrument: Any = None,
        groups: Any = None,
        outcome_estimates: Any = None,
        treatment_estimates: Any = None,
        instrument_estimates: Any = None,
    ) -> float:
        """Return minus the R-loss, the mean of (centred y − effect × centred treatment)².

        These rows are centred among themselves, in the same way for every forest, so that scores
        compare.

        Without `treatment`, the rows cannot be scored, and the result is the same loss on the
        training rows, out of bag. That is what `GridSearchCV` gets unless metadata routing is on,
        and it ranks parameters just as well.

        Parameters
        ----------
        treatment, instrument : array-like of shape (n_rows,), optional
            Those of these rows, as in `fit`.
        outcome_estimates, treatment_estimates, instrument_estimates : array-like or float, optional
            Your own means given X, in place of a model's.

        Returns
        -------
        float
            Higher is better.
        """
        fit = self.snapshot()
        if treatment is None:
            evidence, _ = evidence_of(fit)
            return -evidence.study.r_loss(evidence.effects, evidence.weights)
        effects = self.predict(X)
        estimates = outcome_estimates, treatment_estimates, instrument_estimates
        columns = y, treatment, instrument
        study, centring = self._centre(X, columns, estimates, sample_weight, groups, 0, fit.schema)
        return -study.r_loss(effects, centring.weights)

    def refit_leaves(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        sample_data: Any = None,
    ) -> NoReturn:
        """Refused, since new rows would have to be centred and sampled anew."""
        raise TypeError("A causal forest cannot refit its leaves. Fit it on the new rows.")

    @property
    def oob_prediction_(self) -> Floats:
        """The effect at each training row, from the trees that did not see it."""
        return oob_effects(self.snapshot())

    @property
    def outcome_estimates_(self) -> Floats:
        """The mean of y given X, at each training row."""
        study = study_of(self.snapshot())
        return study.outcome - study.outcome_residual

    @property
    def treatment_estimates_(self) -> Floats:
        """The same for the treatment. If that is 0 or 1, this is the propensity."""
        study = study_of(self.snapshot())
        return study.treatment - study.treatment_residual

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the splits at each of the top depths, weighted by 1 / depth²."""
        fit = self.snapshot()
        counts = np.zeros((IMPORTANCE_DEPTH, fit.schema.n_features))
        for tree in fit.trees:
            is_counted = tree.is_split & (tree.node_depths < IMPORTANCE_DEPTH)
            np.add.at(counts, (tree.node_depths[is_counted], tree.feature[is_counted]), 1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        totals = np.arange(1.0, IMPORTANCE_DEPTH + 1) ** -2 @ shares
        return totals / (totals.sum() or 1)

    def tree_parameters(self, n_features: int) -> dict[str, Any]:
        n_rows = checks.integer("min_samples_leaf", self.min_samples_leaf, 1)
        share = checks.number("min_variance_fraction", self.min_variance_fraction, 0, 0.5)
        # A leaf has two arms, and knowing that spares the search of nodes that cannot split.
        changes = {"criterion": EffectContrast(n_rows, share), "min_samples_leaf": 2 * n_rows}
        if self.max_features is None:
            changes["max_features"] = default_max_features(n_features)
        return changes

    def _centre(
        self,
        X: Any,
        columns: tuple,
        estimates: tuple,
        sample_weight: Any,
        groups: Any,
        seed: int,
        known: Schema | None = None,
    ) -> tuple[Study, Centring]:
        """`columns` and `estimates` are in the order of `ROLES`."""
        schema, matrix = read_training(X, self.categorical_features, known)
        n_rows = matrix.shape[0]
        weights = read_weights(sample_weight, n_rows)
        weights = np.ones(n_rows) if weights is None else weights
        codes = read_groups(groups, n_rows)
        centring = Centring(X, matrix, schema.n_levels, weights, codes, seed, self.n_jobs)
        models = self.outcome_model, self.treatment_model, self.instrument_model
        for role, model in zip(ROLES, models, strict=True):
            if model is not None and not hasattr(model, "fit"):
                checks.refuse(f"{role}_model", model, "None or a scikit-learn estimator")
        by_role = (dict(zip(ROLES, each, strict=True)) for each in (columns, models, estimates))
        return centre_study(centring, *by_role), centring
