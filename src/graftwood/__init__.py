"""Fast, exact decision trees and random forests that take your own split criterion."""

from graftwood.codec import ModelFileError
from graftwood.estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from graftwood.estimators.gradient import GradientForestRegressor, GradientTreeRegressor
from graftwood.estimators.quantile import QuantileForestRegressor, QuantileTreeRegressor
from graftwood.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from graftwood.io.files import load, save
from graftwood.io.onnx import to_onnx

__version__ = "0.1.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientForestRegressor",
    "GradientTreeRegressor",
    "ModelFileError",
    "QuantileForestRegressor",
    "QuantileTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "load",
    "save",
    "to_onnx",
]
