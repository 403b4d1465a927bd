"""Fast, exact decision trees and random forests that take your own split criterion."""

from graftwood import moved
from graftwood.causal import CausalForest
from graftwood.codec import ModelFileError
from graftwood.criteria import check_criteria, compile_criteria
from graftwood.estimators.gradient import GradientForestRegressor, GradientTreeRegressor
from graftwood.estimators.quantile import QuantileForestRegressor, QuantileTreeRegressor
from graftwood.estimators.random_forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from graftwood.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from graftwood.inspection import (
    export_graphviz,
    export_rules,
    export_text,
    oob_permutation_importance,
    plot_pruning,
    plot_tree,
)
from graftwood.io.files import ESTIMATORS as _ESTIMATORS
from graftwood.io.files import load, save
from graftwood.io.forestci import register_with_forestci as _register_with_forestci
from graftwood.io.onnx import register_with_skl2onnx as _register_with_skl2onnx
from graftwood.io.onnx import to_onnx
from graftwood.io.scikit_learn import to_sklearn
from graftwood.splitters import Splitter
from graftwood.survival import RandomSurvivalForest, SurvivalTree

moved.register()
_register_with_forestci()
_register_with_skl2onnx(_ESTIMATORS.values())

__version__ = "0.2.0"

__all__ = [
    "CausalForest",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientForestRegressor",
    "GradientTreeRegressor",
    "ModelFileError",
    "QuantileForestRegressor",
    "QuantileTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomSurvivalForest",
    "Splitter",
    "SurvivalTree",
    "check_criteria",
    "compile_criteria",
    "export_graphviz",
    "export_rules",
    "export_text",
    "load",
    "oob_permutation_importance",
    "plot_pruning",
    "plot_tree",
    "save",
    "to_onnx",
    "to_sklearn",
]
