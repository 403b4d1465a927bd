"""Train many trees at once."""

from collections.abc import Sequence

from joblib import effective_n_jobs

from graftwood.ensemble.grove import Member
from graftwood.ensemble.training import Trainer
from graftwood.parallel import thread_map


def train_members(
    trainer: Trainer, seeds: Sequence[int], n_jobs: int | None, verbose: int
) -> list[Member]:
    """One tree for each seed, in order."""
    return thread_map(trainer.train, seeds, effective_n_jobs(n_jobs))
