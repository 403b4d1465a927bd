"""Many trees: their samples of rows, growing them in parallel, and what they say together."""

from graftwood.ensemble.ensemble import Ensemble, FittedTree
from graftwood.ensemble.running import train_trees
from graftwood.ensemble.sampling import Sampler
from graftwood.ensemble.training import LeafFitter, Trainer

__all__ = ["Ensemble", "FittedTree", "LeafFitter", "Sampler", "Trainer", "train_trees"]
