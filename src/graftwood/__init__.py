"""Fast, exact decision trees and random forests that take your own split criterion."""

from graftwood.codec import ModelFileError
from graftwood.estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from graftwood.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from graftwood.io.files import load, save
from graftwood.io.onnx import to_onnx

__version__ = "0.1.0"

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ModelFileError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "load",
    "save",
    "to_onnx",
]
