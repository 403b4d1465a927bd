"""How exporters and explanations get at a model, and how they refuse one."""

from typing import Any

from graftwood.estimators.fitted import Fitted, FittedAttributes


def fitted_state(model: Any) -> Fitted:
    if not isinstance(model, FittedAttributes):
        kind = type(model)
        raise TypeError(f"Expected a graftwood model; got a {kind.__module__}.{kind.__name__}.")
    return model._state


def constant_state(model: Any, purpose: str) -> Fitted:
    """The state of a model that predicts the mean of the values stored in its leaves."""
    state = fitted_state(model)
    if not state.leaf.is_constant:
        raise ValueError(
            f"{purpose} needs a model that predicts the mean of constant leaves; "
            f"this {type(model).__name__} has {type(state.leaf).__name__} leaves."
        )
    return state
