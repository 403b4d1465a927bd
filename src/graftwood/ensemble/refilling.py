"""Fill the leaves of grown trees again."""

from collections.abc import Sequence

from graftwood.ensemble.grove import Member
from graftwood.ensemble.training import Filler
from graftwood.parallel import thread_map


def refill(filler: Filler, members: Sequence[Member], n_threads: int) -> list[Member]:
    """The same splits, with leaves from the filler's table."""

    def fill(member: Member) -> Member:
        return filler.fill(member.tree, member.seed, filler.sampler.sample(member.seed).filling)

    return thread_map(fill, members, n_threads)
