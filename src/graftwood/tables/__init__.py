"""Reading what users pass (tables, labels, weights) into validated float64 arrays."""

from graftwood.tables.schema import Matrix, Schema
from graftwood.tables.table import as_matrix
from graftwood.tables.targets import read_labels, read_sample_data, read_targets, read_weights
from graftwood.tables.training import named_columns, read_training

__all__ = [
    "Matrix",
    "Schema",
    "as_matrix",
    "named_columns",
    "read_labels",
    "read_sample_data",
    "read_targets",
    "read_training",
    "read_weights",
]
