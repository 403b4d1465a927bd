"""Build an estimator of your own. The causal and survival forests use nothing else."""

from graftwood.additive import assign_folds, cross_fit
from graftwood.custom.estimators import CustomForest, CustomModel, CustomTree
from graftwood.custom.snapshot import Snapshot
from graftwood.custom.trend import Trend
from graftwood.estimators import checks
from graftwood.estimators.docstrings import documented
from graftwood.estimators.groups import read_groups
from graftwood.estimators.parameters import parameters
from graftwood.partitions import gathered, lazy_on_dask
from graftwood.tables import Schema, read_targets, read_training, read_weights
from graftwood.tables.containers import as_array

__all__ = [
    "CustomForest",
    "CustomModel",
    "CustomTree",
    "Schema",
    "Snapshot",
    "Trend",
    "as_array",
    "assign_folds",
    "checks",
    "cross_fit",
    "documented",
    "gathered",
    "lazy_on_dask",
    "parameters",
    "read_groups",
    "read_targets",
    "read_training",
    "read_weights",
]
