"""Bring the header of an older format up to date, so that only the newest need be decoded."""

from collections.abc import Callable
from typing import Any

from graftwood.codec.archive import Json


def migrate_parameters(saved: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Saved parameters, or a pickle's attributes, for a class that now has these `defaults`."""
    saved = saved | {name: value for name, value in defaults.items() if name not in saved}
    # Pickles state no version, but only those of format 1 have this parameter.
    if "category_penalty" in saved and "category_penalty" not in defaults:
        del saved["category_penalty"]
        if saved["categorical_features"] is None:  # which has since come to mean no column
            saved["categorical_features"] = "from_dtype"
    return saved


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
