"""Cost-complexity pruning of a single tree: its path, cross-validation, and pruning afterwards."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch

from graftwood.ensemble import Ensemble, Trainer
from graftwood.ensemble.pruning import PruningTable, cross_validate, pruned
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.table import Table
from graftwood.growth import pruning_path
from graftwood.leaves import Custom, MeanLeaf
from graftwood.parallel import count_threads

TABLE_EXTRAS = [f"pruning_{name}" for name in PruningTable._fields]


class TreePruning(Model):
    @property
    def ccp_alpha_(self) -> float:
        """With `ccp_alpha="cv"`, the value that was chosen."""
        table = pruning_table(self._state)
        return float(table.ccp_alpha[table.chosen])

    @property
    def pruning_table_(self) -> Table:
        """With `ccp_alpha="cv"`, the trees that were tried, from the root alone to the largest.

        Its columns are `ccp_alpha`, `n_leaves`, the leaves' total `impurity`, and `cv_error` with
        its `cv_std_error`. The error is the mean squared error, which for classes is the Brier
        score; or the mean absolute error, if the leaves hold medians.
        """
        return Table(pruning_table(self._state)._asdict())

    def prune(self, ccp_alpha: float) -> Self:
        """Return a pruned copy, without fitting again. This tree stays as it is.

        Parameters
        ----------
        ccp_alpha : float
            Remove the subtrees that lower the impurity by at most this for each leaf.

        Returns
        -------
        estimator
            A fitted tree. Its `ccp_alpha` is the one with which `fit` would grow it.
        """
        alpha, twin = checks.number("ccp_alpha", ccp_alpha, 0), copy(self)
        state = twin._state
        if isinstance(state.leaf, Custom) and not isinstance(state.leaf.leaf, MeanLeaf):
            raise ValueError(
                f"This {type(self).__name__} cannot be pruned after its fit, since its "
                f"{type(state.leaf.leaf).__name__} leaves cannot be merged without the training "
                "rows. Set ccp_alpha, and fit again."
            )
        [fitted_tree] = state.ensemble.fitted_trees
        if TABLE_EXTRAS[0] in state.extras:
            twin.ccp_alpha = twin.ccp_alpha_
        else:
            twin.ccp_alpha = fitted_tree.parameters.get("ccp_alpha", 0.0)
        if alpha > float(twin.ccp_alpha):
            twin.ccp_alpha, state = alpha, state.with_trees([pruned(fitted_tree, alpha)])
        [fitted_tree] = state.ensemble.fitted_trees
        used = {**fitted_tree.parameters, "ccp_alpha": twin.ccp_alpha}
        extras = {name: array for name, array in state.extras.items() if name not in TABLE_EXTRAS}
        ensemble = Ensemble([fitted_tree._replace(parameters=used)])
        twin._fitted = replace(state, ensemble=ensemble, extras=extras)
        return twin

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None, *, sample_data: Any = None
    ) -> Bunch:
        """Grow an unpruned copy, and find the values of `ccp_alpha` at which it would shrink.

        Returns
        -------
        Bunch
            `ccp_alphas` in rising order, and `impurities`: the leaves' total at each of them.
        """
        full = clone(self).set_params(ccp_alpha=0.0)
        extra = {} if sample_data is None else {"sample_data": sample_data}
        alphas, impurities = pruning_path(full.fit(X, y, sample_weight, **extra).tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _ccp_alpha(self) -> float:
        if isinstance(self.ccp_alpha, str) and self.ccp_alpha == "cv":
            return 0.0
        return checks.number("ccp_alpha", self.ccp_alpha, 0, alternatives=", or 'cv'")

    def _tune(self, trainer: Trainer, seed: int) -> tuple[Trainer, dict[str, NDArray]]:
        if not isinstance(self.ccp_alpha, str):
            return trainer, {}
        if isinstance(trainer.leaf, Custom) and not trainer.data.n_classes:
            raise ValueError(
                "ccp_alpha='cv' compares predictions with y, which a leaf of your own need not "
                "predict. Choose ccp_alpha with GridSearchCV and a scorer that suits the leaf."
            )
        table = cross_validate(trainer, seed, count_threads(self.n_jobs))
        settings = replace(trainer.grower.settings, ccp_alpha=table.ccp_alpha[table.chosen])
        grower = copy(trainer.grower)
        grower.settings = settings
        return replace(trainer, grower=grower), dict(zip(TABLE_EXTRAS, table, strict=True))


def pruning_table(state: Fitted) -> PruningTable:
    if TABLE_EXTRAS[0] not in state.extras:
        raise AttributeError("This needs a tree that was fitted with ccp_alpha='cv'.")
    return PruningTable(*(state.extras[name] for name in TABLE_EXTRAS))
