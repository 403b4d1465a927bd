"""An estimator that validates with graftwood.tables alone must satisfy scikit-learn."""

import numpy as np
import pytest
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from sklearn.utils.validation import check_is_fitted

from graftwood.tables import read_labels, read_targets, read_training, read_weights


def dense(matrix):
    return np.nan_to_num(matrix.toarray() if issparse(matrix) else matrix)


class Nearest(BaseEstimator):
    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X, y, sample_weight=None):
        self.schema_, X = read_training(X)
        self.n_features_in_ = self.schema_.n_features
        if self.schema_.names:
            self.feature_names_in_ = np.array(self.schema_.names, dtype=object)
        y = self.read_y(y, X.shape[0])
        weights = read_weights(sample_weight, len(y))
        rows = slice(None) if weights is None else weights > 0
        self.X_, self.y_ = dense(X)[rows], y[rows]
        return self

    def predict(self, X):
        check_is_fitted(self)
        X = dense(self.schema_.read(X))
        y = self.write_y(self.y_[((X[:, None] - self.X_) ** 2).sum(axis=2).argmin(axis=1)])
        return y[:, 0] if y.shape[1] == 1 else y


class NearestRegressor(RegressorMixin, Nearest):
    read_y, write_y = staticmethod(read_targets), staticmethod(np.asarray)


class NearestClassifier(ClassifierMixin, Nearest):
    def read_y(self, y, n_rows):
        codes, self._classes = read_labels(y, n_rows)
        self.classes_ = self._classes[0]
        return codes

    def write_y(self, codes):
        return np.column_stack([c[codes[:, k].astype(int)] for k, c in enumerate(self._classes)])


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([NearestRegressor(), NearestClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names():
    check_dataframe_column_names_consistency("NearestRegressor", NearestRegressor())
