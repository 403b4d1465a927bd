"""Many trees: their samples of rows, growing them in parallel, and what they say together."""

from graftwood.ensemble.grove import Grove, Member
from graftwood.ensemble.running import train_members
from graftwood.ensemble.sampling import Sampler
from graftwood.ensemble.training import Filler, Trainer

__all__ = ["Filler", "Grove", "Member", "Sampler", "Trainer", "train_members"]
