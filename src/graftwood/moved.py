"""Names that stored pickles refer to, and what they are now."""

import sys
from types import ModuleType
from typing import Any

from graftwood.codec import criterion_pickling
from graftwood.criteria import class_pickling
from graftwood.criteria.compiling import compiler
from graftwood.estimators import random_forests

MOVED: dict[str, dict[str, Any]] = {
    "graftwood.codec.sealing": {"unseal": criterion_pickling.load_criterion},
    "graftwood.criteria.compiler": {"Source": compiler.Source},
    "graftwood.criteria.shipping": {
        "_from_source": class_pickling._from_source,
        "_from_binary": class_pickling._from_binary,
    },
    "graftwood.estimators.forests": {
        "ExtraTreesClassifier": random_forests.ExtraTreesClassifier,
        "ExtraTreesRegressor": random_forests.ExtraTreesRegressor,
        "RandomForestClassifier": random_forests.RandomForestClassifier,
        "RandomForestRegressor": random_forests.RandomForestRegressor,
    },
}


def register() -> None:
    """Let pickle import the old modules."""
    for name, contents in MOVED.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(contents)
