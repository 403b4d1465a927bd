"""Tell forestci which rows each tree drew. It takes an unknown forest to have drawn none."""

from collections.abc import Callable
from typing import Any

import numpy as np
from wrapt import register_post_import_hook, wrap_function_wrapper

from graftwood.estimators.base_forest import Forest


def register_with_forestci() -> None:
    """Register now if forestci has been imported, or else as soon as it is."""

    def register(package: Any) -> None:
        for module in package, package.forestci:
            wrap_function_wrapper(module, "calc_inbag", _calc_inbag)

    register_post_import_hook(register, "forestci")


def _calc_inbag(original: Callable[..., Any], _: None, args: tuple, kwargs: dict) -> Any:
    def counts(n_samples: int, forest: Any) -> Any:
        if not isinstance(forest, Forest) or not forest.bootstrap:  # which it refuses itself
            return original(n_samples, forest)
        samples = forest.estimators_samples_
        return np.column_stack([np.bincount(rows, minlength=n_samples) for rows in samples])

    return counts(*args, **kwargs)
