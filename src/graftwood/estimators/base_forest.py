"""What all forests share: samples of rows, warm starts and out-of-bag results."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import field, fields, replace
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from graftwood.codec.placeholders import Missing, Placeholder
from graftwood.codec.values import same_value
from graftwood.criteria import TrainingData
from graftwood.ensemble import Ensemble, FittedTree, LeafFitter, Sampler, Trainer, train_trees
from graftwood.ensemble.sampling import NO_ROWS
from graftwood.estimators import checks
from graftwood.estimators.access import fitted_state
from graftwood.estimators.base import Model
from graftwood.estimators.fitted import Fitted, fitted_attribute, remembered
from graftwood.estimators.forest_samples import SamplingParameters
from graftwood.estimators.parameters import parameters
from graftwood.estimators.partitioned import fit_partitioned
from graftwood.estimators.pickling import built_in_class
from graftwood.estimators.scoring import Score, accuracy_or_r2, r2, resolve_score, score_rows
from graftwood.estimators.trees import SingleTree
from graftwood.tree import Routes
from graftwood.tree.paths import decision_paths, end_nodes

MAX_TREES = 10_000_000

# `estimators_` is made on first use, and kept outside the model so that reading it changes nothing.
_tree_estimators: WeakKeyDictionary[Fitted, tuple[SingleTree, ...]] = WeakKeyDictionary()


@parameters
class Forest(SamplingParameters, Model):
    n_estimators: int = field(default=100, kw_only=False)
    oob_score: bool | str | Callable[..., float] = False
    warm_start: bool = False
    verbose: int = 0

    _tree_class: ClassVar[type[SingleTree]]
    _oob_name: ClassVar[str]

    @fitted_attribute
    def estimator(self) -> SingleTree:
        """An unfitted tree with the forest's present parameters."""
        return self._unfitted_tree(self._remembered())

    @property
    def estimator_(self) -> SingleTree:
        """An unfitted tree with the parameters that the latest trees were grown with."""
        return self._unfitted_tree(self._state.ensemble.fitted_trees[-1].parameters)

    @property
    def estimators_(self) -> tuple[SingleTree, ...]:
        """The trees, as fitted estimators. Assign to it to keep some, or to join two forests."""
        state = self._state
        if state not in _tree_estimators:
            _tree_estimators[state] = tuple(self._trees_of(state))
        return _tree_estimators[state]

    @estimators_.setter
    def estimators_(self, trees: Sequence[SingleTree]) -> None:
        if len(trees) == 0:
            raise ValueError("A forest needs at least one tree.")
        state, fitted_trees = self._state, list[FittedTree]()
        for other in map(fitted_state, trees):
            if other.schema != state.schema:
                raise ValueError("The new trees differ from the forest's in their columns.")
            state.check_compatible(other.classes, other.leaf, other.n_outputs)
            fitted_trees += other.ensemble.fitted_trees
        self._fitted = state.with_trees(fitted_trees)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows drawn for each tree, in rising order and with repeats."""
        ensemble = self._state.ensemble
        if not all(sampler.n_rows for sampler in ensemble.samplers):
            raise AttributeError(NO_ROWS)
        samples = (each.sampler.counts(each.seed) for each in ensemble.fitted_trees)
        counts = (np.maximum(*sample).astype(np.intp) for sample in samples)
        return [np.repeat(np.arange(len(count), dtype=np.int32), count) for count in counts]

    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions, over the rows that have one and have weight."""
        return float(self._oob_extra("oob_score_"))

    def __len__(self) -> int:
        return len(self._state.ensemble.trees)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[SingleTree]:
        return iter(self.estimators_)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row reaches in each tree.

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
            Node numbers, which index the arrays of each `tree_`.
        """
        return end_nodes(self._state.routes(X, self.n_jobs))

    def decision_path(self, X: Any) -> tuple[csr_matrix, NDArray[np.intp]]:
        """Find the nodes that each row visits in each tree.

        Returns
        -------
        visits : sparse matrix of shape (n_rows, n_nodes)
            The trees side by side, with a 1 for each visit.
        starts : ndarray of shape (n_trees + 1,)
            The column at which each tree starts.
        """
        return decision_paths(self._state.routes(X, self.n_jobs))

    def _trees_of(self, state: Fitted) -> Iterator[SingleTree]:
        # scikit-learn's forests give their trees arrays, so programs do the same.
        shared = replace(state, schema=replace(state.schema, warns_of_names=False))
        templates: dict[int, SingleTree] = {}
        for fitted_tree in state.ensemble.fitted_trees:
            if (key := id(fitted_tree.parameters)) not in templates:
                templates[key] = self._unfitted_tree(fitted_tree.parameters)
            tree = copy(templates[key])
            tree.random_state, tree._fitted = fitted_tree.seed, shared.with_trees([fitted_tree])
            yield tree

    def _unfitted_tree(self, used: Mapping[str, Any]) -> SingleTree:
        # The forest has applied the class weights, and runs the threads.
        names = {each.name for each in fields(self._tree_class)} - {"class_weight", "n_jobs"}
        shared = {name: used[name] for name in names if name in used}
        for name, value in shared.items():
            # A saved tree only names the user's objects, which the forest may have been given.
            is_named = isinstance(value, Missing | Placeholder)
            if is_named and same_value(value, getattr(self, name)):
                shared[name] = getattr(self, name)
        return self._tree_class(**remembered(shared))

    def _earlier_fit(self) -> Fitted | None:
        is_warm = checks.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        return self._state if is_warm else None

    def _sampler(
        self, rows: Sampler, data: TrainingData, seed: int, earlier: Fitted | None
    ) -> Sampler:
        first = None if earlier is None else earlier.ensemble.samplers[0]
        sampler = self._sampled(rows, seed if first is None else first.division_seed)
        if self._oob_metric() and sampler.n_draws is None:
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True, or with max_samples."
            )
        return sampler

    def _balances_samples(self) -> bool:
        return False

    def _grow(self, trainer: Trainer, seed: int, earlier: Fitted | None) -> list[FittedTree]:
        verbose = checks.integer("verbose", self.verbose, 0)
        seeds = self._new_seeds(seed, earlier, trainer.sampler.is_paired)
        if earlier is not None and (purpose := self._use_of_unseen_rows()):
            _check_same_rows(earlier.ensemble, trainer, purpose)
        return train_trees(trainer, seeds, self.n_jobs, verbose) if seeds else []

    def _new_seeds(self, seed: int, earlier: Fitted | None, is_paired: bool) -> list[int]:
        """A warm start goes on where it left off, and repeats no tree even if some were dropped."""
        n_trees = checks.integer("n_estimators", self.n_estimators, 1)
        checks.number("n_estimators", n_trees, 1, MAX_TREES, "[]")
        taken = [] if earlier is None else [each.seed for each in earlier.ensemble.fitted_trees]
        if n_trees < len(taken):
            raise ValueError(
                f"n_estimators={n_trees} must be at least len(estimators_)={len(taken)} "
                "when warm_start=True."
            )
        if n_trees == len(taken):
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=4)
        seeds = np.random.SeedSequence(seed).generate_state(n_trees + len(taken))
        if is_paired:
            seeds = np.column_stack([seeds >> 1 << 1, seeds | 1]).ravel()
        seeds = seeds[len(taken) :]
        return (seeds[~np.isin(seeds, taken)] if taken else seeds)[: n_trees - len(taken)].tolist()

    def _fit_partitioned(self, *arguments: Any) -> Fitted:
        # Not inherited by our other forests, whose fits have further steps on the whole table.
        if vars(built_in_class(self)).get("_takes_partitions"):
            return fit_partitioned(self, *arguments)
        return super()._fit_partitioned(*arguments)

    # Out-of-bag results.

    def _use_of_unseen_rows(self) -> str | None:
        """What this fit asks of the trees that did not see a row, if anything."""
        return "oob_score" if self._oob_metric() else None

    def _oob_metric(self) -> Score | None:
        if isinstance(self.oob_score, bool | np.bool_):
            return accuracy_or_r2 if self.oob_score else None
        return resolve_score("oob_score", self.oob_score, self._task != "regression", "True, False")

    def _importance_score(self, metric: Any) -> Score:
        if metric is None:
            return r2
        return resolve_score("metric", metric, self._task != "regression", "None")

    def _point_predictions(self, state: Fitted, routes: Routes) -> NDArray[np.float64]:
        """What out-of-bag scores are computed from."""
        return state.leaf.predict(routes)

    @abstractmethod
    def _oob_result(self, predictions: NDArray) -> NDArray: ...

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        if (metric := self._oob_metric()) is None:
            return fitted
        routes = fitted.ensemble.routes(leaf_fitter.X_by_row, self.n_jobs, oob=True)
        predictions = self._point_predictions(fitted, routes)
        if n_unscored := np.count_nonzero(routes.n_voters() == 0):
            warnings.warn(
                f"Some inputs do not have OOB scores: {n_unscored} rows are in every tree's "
                "sample, so their out-of-bag predictions are NaN and the score leaves them out. "
                "More trees would cover them.",
                stacklevel=3,
            )
        y = leaf_fitter.data.y
        score = score_rows(metric, y, predictions, fitted.classes, fitted.sample_weight)
        results = {"oob_score_": np.array(score), self._oob_name: self._oob_result(predictions)}
        return replace(fitted, extras=fitted.extras | results)

    def _oob_extra(self, name: str) -> NDArray:
        extras = self._state.extras
        if name not in extras:
            raise AttributeError(f"{name} needs a fit with oob_score=True.")
        return extras[name]


def _check_same_rows(earlier: Ensemble, trainer: Trainer, purpose: str) -> None:
    """A tree knows the rows that it has seen only by their positions."""
    new = trainer.sampler
    is_same = all(
        old.table == new.table and np.array_equal(old.groups, new.groups)  # type: ignore[arg-type]
        for old in earlier.samplers
    )
    if not (is_same and earlier.is_training_table(trainer.X_by_row)):
        raise ValueError(
            f"With {purpose}, a warm start needs the same X, y and groups as the earlier trees "
            "had, in the same order: otherwise those trees would be tested on rows that they have "
            "seen. Pass the same table, or set warm_start=False."
        )
