"""The tables: generated ones, and a folder of CSV files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks.harness import Options


@dataclass(frozen=True)
class Dataset:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    n_classes: int  #: 0 for regression

    @property
    def size(self) -> str:
        task = f"{self.n_classes} classes" if self.n_classes else "regression"
        outputs = f", {self.y.shape[1]} outputs" if self.y.ndim > 1 else ""
        return f"{self.X.shape[0]:,} × {self.X.shape[1]:,}, {task}{outputs}"

    def map(self, convert: Any) -> Dataset:
        return replace(self, X=convert(self.X), X_test=convert(self.X_test))

    def score(self, model: Any) -> float | None:
        """R², accuracy, or ROC AUC where one of two classes has under 5% of the rows."""
        is_binary = self.n_classes == 2 and self.y.ndim == 1
        if is_binary and 0 < np.bincount(self.y_test).min() < 0.05 * len(self.y_test):
            if not hasattr(model, "predict_proba"):
                return None
            return roc_auc_score(self.y_test, model.predict_proba(self.X_test)[:, 1])
        return self.score_predictions(model.predict(self.X_test))

    def score_predictions(self, predictions: Any) -> float:
        if self.n_classes:  # over all the outputs
            return np.mean(self.y_test == predictions)
        return r2_score(self.y_test, predictions)


def generate(
    n_rows: int, n_features: int, n_classes: int = 0, kind: str = "continuous", seed: int = 0
) -> Dataset:
    """Friedman's first problem on five of the features. Classes are its quantile bands.

    `kind` is "continuous", "heavy-tailed", "low-cardinality", "one-hot", "sorted" or "99:1".
    """
    rng = np.random.default_rng(seed)
    total = n_rows + min(max(n_rows, 1000), 5000)
    X = rng.random((total, n_features // 10 if kind == "one-hot" else n_features))
    if kind in ("low-cardinality", "one-hot"):
        n_values = 10 if kind == "one-hot" else 4
        codes = (X * n_values).astype(int)
        X = (codes + 0.5) / n_values
    a, b, c, d, e = X.T[:5]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=total)

    if n_classes:
        cuts = [0.99] if kind == "99:1" else np.arange(1, n_classes) / n_classes
        y = np.quantile(y, cuts).searchsorted(y)
    if kind == "one-hot":
        X = np.eye(n_values)[codes].reshape(total, -1)
    elif kind == "heavy-tailed":
        X = np.tan(np.pi * (X - 0.5))
        y = y if n_classes else y + rng.standard_t(2.5, total)
    elif kind == "sorted":
        order = X[:n_rows, 0].argsort()
        X[:n_rows], y[:n_rows] = X[order], y[order]
    return Dataset(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


def from_frame(frame: pd.DataFrame, options: Options) -> Dataset:
    """Shuffle, and hold out a quarter. The last column is the target: classes, unless it is a
    number with more than 30 values."""
    frame = frame.dropna(subset=frame.columns[-1])
    frame = frame.sample(options.rows(len(frame)), random_state=0, ignore_index=True)
    X, y, n_classes = frame.iloc[:, :-1], frame.iloc[:, -1], 0
    if pd.api.types.is_numeric_dtype(y) and y.nunique() > 30:
        y = y.to_numpy(float)
    else:
        y, classes = pd.factorize(y, sort=True)
        n_classes = len(classes)
    cut = len(X) * 3 // 4
    return Dataset(X[:cut], y[:cut], X[cut:], y[cut:], n_classes)


def folder_tables(options: Options) -> Iterator[tuple[str, Dataset]]:
    for path in sorted(options.data.glob("*.csv*")) if options.data else ():
        name, frame = path.name.split(".")[0], pd.read_csv(path)
        if name == "stagec":  # its target comes second, after another outcome
            frame = frame[[*frame.columns[2:], "pgstat"]]
        yield name, from_frame(frame, options)


def text_columns(frame: pd.DataFrame) -> list[str]:
    return list(frame.select_dtypes(exclude=["number", "bool"]))


def as_numbers(data: Dataset) -> Dataset:
    """What every library accepts: an array, with text as ordinal codes and medians for gaps."""
    frame = pd.concat([data.X, data.X_test])
    for name in text_columns(frame):
        frame[name] = pd.factorize(frame[name], sort=True)[0]
    cut = len(data.y)
    X = np.ascontiguousarray(frame.fillna(frame[:cut].median()).fillna(0), dtype=float)
    return replace(data, X=X[:cut], X_test=X[cut:])
