"""Bring the header of an older format up to date, so that only the newest need be decoded."""

from collections.abc import Callable

from graftwood.codec.archive import Json

#: Parameters that old files and pickles carry, and that estimators may no longer take.
RETIRED_PARAMETERS = ("category_penalty",)


def _from_format_1(fitted: Json) -> None:
    trees = fitted["trees"]
    trees |= {"has_gains": None, "split_gains": None, "parameters": [{}], "parameter_ids": None}
    for sampler in trees["samplers"]:
        sampler |= {"groups": None, "caps_chances": False, "is_paired": False}


#: The step from format 1 to 2, from 2 to 3, and so on. Each changes the entry `fitted` in place.
STEPS: tuple[Callable[[Json], None], ...] = (_from_format_1,)


def migrate(header: Json) -> None:
    if header["fitted"] is not None:
        for step in STEPS[header["version"] - 1 :]:
            step(header["fitted"])
