"""Rank coding, the split search, and the growing and pruning of trees."""

from graftwood.growth.data.encoding import rank_encode
from graftwood.growth.grower import Grower
from graftwood.growth.pruning import pruning_path
from graftwood.growth.settings import Settings

__all__ = ["Grower", "Settings", "pruning_path", "rank_encode"]
