"""Every library behind scikit-learn's interface, with the same settings."""

import importlib
import logging
import math
from contextlib import suppress
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree

import graftwood
from benchmarks.harness import SUBJECT, Unavailable

SKLEARN, INTELEX, ADAXT, YDF = "scikit-learn", "intelex (binned)", "adaXT", "ydf"
LIGHTGBM, XGBOOST = "LightGBM (binned)", "XGBoost (binned)"

#: The share of distinct rows in a bootstrap sample, for peers that draw without replacement.
BOOTSTRAP_SHARE = 1 - math.exp(-1)

# Loaded once here rather than in each forked process. An absent one is reported where it is used.
for _module in "sklearnex.ensemble", "adaXT.random_forest", "ydf", "lightgbm", "xgboost":
    with suppress(ModuleNotFoundError):
        importlib.import_module(_module)


def make(library: str, family: str, classify: bool, **settings: Any) -> Any:
    """An unfitted, seeded "DecisionTree", "RandomForest" or "ExtraTrees" model."""
    name = family + ("Classifier" if classify else "Regressor")
    if family != "DecisionTree":
        settings.setdefault("n_jobs", 1)
    if library == SUBJECT:
        return getattr(graftwood, name)(random_state=0, **settings)
    if library == SKLEARN:
        module = sklearn.tree if family == "DecisionTree" else sklearn.ensemble
        return getattr(module, name)(random_state=0, **settings)
    if library == INTELEX:
        return Intelex(name, settings)
    if library in (LIGHTGBM, XGBOOST):
        return Booster(library, classify, **settings)
    return {ADAXT: AdaXT, YDF: Ydf}[library](family, classify, **settings)


class Intelex:
    """scikit-learn-intelex, refusing to go on if it hands a call back to scikit-learn."""

    def __init__(self, name: str, settings: dict) -> None:
        from sklearnex import ensemble

        self.model = getattr(ensemble, name)(random_state=0, **settings)

    def __getattr__(self, name: str) -> Any:
        if name not in ("fit", "predict", "predict_proba"):
            raise AttributeError(name)

        def confirmed(*arguments: Any) -> Any:
            logger, log = logging.getLogger("sklearnex"), BufferingHandler(1000)
            logger.handlers, logger.propagate = [log], False
            logger.setLevel(logging.INFO)
            result = getattr(self.model, name)(*arguments)
            logger.setLevel(logging.WARNING)
            messages = " ".join(record.getMessage() for record in log.buffer)
            if "running accelerated version" not in messages or "fallback" in messages:
                raise Unavailable("fell back")
            setattr(self, name, getattr(self.model, name))  # later calls pay nothing for this
            return result

        return confirmed


class Booster:
    """LightGBM's or XGBoost's forest mode, with trees as deep and as random as scikit-learn's.

    Both fit gradients, with a tree for each class where there are more than two.
    """

    def __init__(self, library: str, classify: bool, n_estimators: int, n_jobs: int) -> None:
        self.library, self.classify, self.n_trees = library, classify, n_estimators
        self.settings = {"subsample": BOOTSTRAP_SHARE, "n_jobs": n_jobs, "random_state": 0}

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        n_rows, n_features = X.shape
        share_tried = math.isqrt(n_features) / n_features if self.classify else 1.0
        if self.library == LIGHTGBM:
            import lightgbm

            model = (lightgbm.LGBMClassifier if self.classify else lightgbm.LGBMRegressor)(
                boosting_type="rf",
                n_estimators=self.n_trees,
                num_leaves=min(n_rows, 2**17),  # its limit
                min_child_samples=1,
                subsample_freq=1,
                feature_fraction_bynode=share_tried,
                verbose=-1,
                **self.settings,
            )
        else:
            import xgboost

            model = (xgboost.XGBClassifier if self.classify else xgboost.XGBRegressor)(
                n_estimators=1,
                num_parallel_tree=self.n_trees,
                learning_rate=1,
                reg_lambda=1e-5,
                max_depth=0,
                min_child_weight=0,
                colsample_bynode=share_tried,
                **self.settings,
            )
        self.model = model.fit(X, np.unique(y, return_inverse=True)[1] if self.classify else y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(X)


class AdaXT:
    """adaXT's tree or forest. Its forests give no probabilities."""

    def __init__(
        self, family: str, classify: bool, criterion: str | None = None, **settings: Any
    ) -> None:
        from adaXT import criteria

        self.family, self.classify = family, classify
        self.kind, formula = {
            "gini": ("Classification", criteria.GiniIndex),
            "squared_error": ("Regression", criteria.SquaredError),
            "partial_linear": ("Gradient", criteria.PartialLinear),
            "partial_quadratic": ("Gradient", criteria.PartialQuadratic),
        }[criterion or ("gini" if classify else "squared_error")]
        self.settings = settings | {"criteria": formula}

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        from adaXT.decision_tree import DecisionTree
        from adaXT.random_forest import RandomForest

        if self.family == "DecisionTree":
            self.model = DecisionTree(self.kind, **self.settings)
        else:
            # A count, since its own "sqrt" can ask for more features than there are.
            n_tried = math.isqrt(X.shape[1]) if self.classify else None
            self.model = RandomForest(self.kind, seed=0, max_features=n_tried, **self.settings)
        self.model.fit(X, y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X).reshape(len(X), -1)[:, 0]  # any others are derivatives


class Ydf:
    """Yggdrasil's forest, set like scikit-learn's. It has no Gini index, and uses entropy."""

    def __init__(
        self, family: str, classify: bool, n_estimators: int, n_jobs: int, max_depth: int = -2
    ) -> None:
        self.classify, self.n_jobs = classify, n_jobs
        self.settings = {"num_trees": n_estimators, "max_depth": max_depth + 1}

    def fit(self, X: Any, y: np.ndarray) -> None:
        import ydf

        self.model = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if self.classify else ydf.Task.REGRESSION,
            min_examples=1,
            num_candidate_attributes=math.isqrt(X.shape[1]) if self.classify else -1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=self.n_jobs,
            **self.settings,
        ).train({"X": np.asarray(X), "y": y}, verbose=0)
        if self.classify:
            self.classes = np.array(self.model.label_classes(), dtype=int)

    def predict(self, X: Any) -> np.ndarray:
        if self.classify:
            return self.classes[self.predict_proba(X).argmax(axis=1)]
        return self._outputs(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = self._outputs(X)
        return np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares

    def _outputs(self, X: Any) -> np.ndarray:
        return self.model.predict({"X": np.asarray(X)}, num_threads=self.n_jobs)
