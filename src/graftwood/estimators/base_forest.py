"""What all forests share: samples of rows, warm starts and out-of-bag results."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from graftwood.criteria import TrainingData
from graftwood.ensemble import Ensemble, FittedTree, LeafFitter, Sampler, Trainer, train_trees
from graftwood.estimators import checks
from graftwood.estimators.base import Model
from graftwood.estimators.fitted import Fitted
from graftwood.estimators.parameters import parameters
from graftwood.estimators.trees import SingleTree
from graftwood.tables import Schema

MAX_TREES = 10_000_000

# `estimators_` is made on first use, and kept outside the model so that reading it changes nothing.
_tree_estimators: WeakKeyDictionary[Fitted, tuple[SingleTree, ...]] = WeakKeyDictionary()


@parameters
class Forest(Model):
    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: int | float | None = None
    honest: str | None = None
    honest_fraction: float = 0.5
    oob_score: Any = False
    warm_start: bool = False
    verbose: int = 0

    _tree_class: ClassVar[type[SingleTree]]
    _splitter: ClassVar[str] = "best"
    _oob_name: ClassVar[str]

    @property
    def estimators_(self) -> tuple[SingleTree, ...]:
        """The trees, as fitted estimators. Assign to it to keep some, or to join two forests."""
        state = self._state
        if state not in _tree_estimators:
            accepted = self._tree_class().get_params(deep=False)
            shared = {k: v for k, v in self.get_params(deep=False).items() if k in accepted}
            shared |= {"splitter": self._splitter, "n_jobs": None}
            if "class_weight" in shared:
                shared["class_weight"] = None  # the forest has applied it
            _tree_estimators[state] = tuple(
                self._as_tree(m, shared) for m in state.ensemble.fitted_trees
            )
        return _tree_estimators[state]

    @estimators_.setter
    def estimators_(self, trees: Sequence[SingleTree]) -> None:
        if len(trees) == 0:
            raise ValueError("A forest needs at least one tree.")
        for tree in trees:
            state = tree._state
            self._check_compatible(state.schema, state.classes, state.leaf, tree.n_outputs_)
        self._fitted = self._state.with_trees(
            [tree._state.ensemble.fitted_trees[0] for tree in trees]
        )

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """The rows drawn for each tree, in rising order and with repeats."""
        samples = (
            fitted_tree.sampler.counts(fitted_tree.seed)
            for fitted_tree in self._state.ensemble.fitted_trees
        )
        counts = (np.maximum(*sample).astype(np.intp) for sample in samples)
        return [np.repeat(np.arange(len(count)), count) for count in counts]

    @property
    def oob_score_(self) -> float:
        """The score of the out-of-bag predictions, over the rows that have one."""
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
        """The node number of the leaf that each row reaches, of shape (n_rows, n_trees)."""
        return self._nodes(X)

    def decision_path(self, X: Any) -> tuple[csr_matrix, NDArray[np.intp]]:
        """The trees' decision paths side by side, and the column at which each tree starts."""
        return self._paths(X)

    def _as_tree(self, fitted_tree: FittedTree, shared: dict[str, Any]) -> SingleTree:
        tree = self._tree_class(**shared)
        tree.random_state = fitted_tree.seed
        tree._fitted = self._state.with_trees([fitted_tree])
        return tree

    def _has_random_splits(self) -> bool:
        return self._splitter == "random"

    def _sampler(self, weights: NDArray | None, data: TrainingData, seed: int) -> Sampler:
        bootstrap = checks.flag("bootstrap", self.bootstrap)
        honest = checks.option("honest", self.honest, (None, "tree", "forest"))
        fraction = checks.number("honest_fraction", self.honest_fraction, 0, 1, "()")
        n_draws = self._n_draws(len(data.y), weights)
        wants_oob = callable(self.oob_score) or checks.flag("oob_score", self.oob_score)
        if wants_oob and n_draws is None:
            raise ValueError("Out of bag estimation needs bootstrap=True, or max_samples.")
        if self._earlier_trees():
            seed = self._earlier_trees()[0].sampler.division_seed
        return Sampler(len(data.y), weights, n_draws, bootstrap, honest, fraction, seed)

    def _n_draws(self, n_rows: int, weights: NDArray | None) -> int | None:
        size = self.max_samples
        if size is None:
            return n_rows if self.bootstrap else None
        available: float = n_rows
        if weights is not None:
            available = weights.sum() if self.bootstrap else int(np.count_nonzero(weights))
        if checks.is_fraction(size):
            n_draws = max(1, int(checks.number("max_samples", size, 0, ends="()") * available))
            if self.bootstrap and n_draws < 10 and available < n_rows:
                warnings.warn(
                    f"max_samples={size} of a total weight of {available:.3g} draws only "
                    f"{n_draws} rows for each tree. Pass an integer to draw more.",
                    stacklevel=4,
                )
        else:
            n_draws = checks.integer("max_samples", size, 1, ", a fraction or None")
        limit = checks.UNLIMITED - 1 if self.bootstrap else available
        if n_draws > limit:
            raise ValueError(f"max_samples={size} asks for more than the {limit} rows possible.")
        return n_draws

    def _earlier_trees(self) -> tuple[FittedTree, ...]:
        is_warm = checks.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        return self._state.ensemble.fitted_trees if is_warm else ()

    def _read_training(self, X: Any) -> tuple[Schema, Any]:
        if not self._earlier_trees():
            return super()._read_training(X)
        # All the trees must code categories alike.
        matrix = self._state.schema.read(X)
        return self._state.schema, matrix if isinstance(matrix, np.ndarray) else matrix.tocsc()

    def _grow(self, trainer: Trainer, seed: int, schema: Schema, classes: Any) -> Ensemble:
        n_trees = checks.integer("n_estimators", self.n_estimators, 1)
        checks.number("n_estimators", n_trees, 1, MAX_TREES, "[]")
        verbose = checks.integer("verbose", self.verbose, 0)
        earlier = self._earlier_trees()
        if earlier:
            self._check_compatible(schema, classes, trainer.leaf, trainer.data.y.shape[1])
        if n_trees < len(earlier):
            raise ValueError(
                f"n_estimators={n_trees} must be at least len(estimators_)={len(earlier)} "
                "when warm_start=True."
            )
        if n_trees == len(earlier):
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=3)
            return self._state.ensemble
        seeds = np.random.SeedSequence(seed).generate_state(n_trees)[len(earlier) :].tolist()
        return Ensemble([*earlier, *train_trees(trainer, seeds, self.n_jobs, verbose)])

    def _check_compatible(self, schema: Schema, classes: Any, leaf: Any, n_outputs: int) -> None:
        state = self._state
        matches = {
            "columns": schema == state.schema,
            "number of outputs": n_outputs == self.n_outputs_,
            "kind of leaf": leaf == state.leaf,
            "classes": all(map(np.array_equal, classes or (), state.classes or ())),
        }
        for name, match in matches.items():
            if not match:
                raise ValueError(f"The new trees differ from the forest's in their {name}.")

    @abstractmethod
    def _oob_result(self, predictions: NDArray) -> NDArray: ...

    @abstractmethod
    def _oob_score(self, metric: Any, y: NDArray, predictions: NDArray, classes: Any) -> float: ...

    def _finish(self, fitted: Fitted, leaf_fitter: LeafFitter) -> Fitted:
        if not self.oob_score:
            return fitted
        routes = fitted.ensemble.routes(leaf_fitter.X_by_row, self.n_jobs, oob=True)
        predictions, is_scored = fitted.leaf.predict(routes), routes.n_voters() > 0
        if not is_scored.all():
            warnings.warn(
                f"{np.sum(~is_scored)} rows are in every tree's sample, so their out-of-bag "
                "predictions are NaN and the score leaves them out. More trees would cover them.",
                stacklevel=3,
            )
        score = np.nan
        if is_scored.any():
            metric = self.oob_score if callable(self.oob_score) else None
            y = leaf_fitter.data.y[is_scored]
            score = self._oob_score(metric, y, predictions[is_scored], fitted.classes)
        results = {"oob_score_": np.array(score), self._oob_name: self._oob_result(predictions)}
        return replace(fitted, extras=fitted.extras | results)

    def _oob_extra(self, name: str) -> NDArray:
        if name not in self._state.extras:
            raise AttributeError(f"{name} needs a fit with oob_score=True.")
        return self._state.extras[name]
