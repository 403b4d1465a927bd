"""What stands in for a user's object that a file could name but not hold."""

from dataclasses import dataclass
from typing import Any, NoReturn

from graftwood.criteria import Criteria, TrainingData
from graftwood.splitters import Splitter


@dataclass(repr=False, eq=False)
class Placeholder:
    """The name and parameters of a function, class or object. Using it is an error."""

    name: str
    parameters: dict[str, Any]
    reason: str = "model files hold no code"

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(
            f"{self.name} was not loaded with this model ({self.reason}). "
            "Give it to the model with set_params."
        )

    def __repr__(self) -> str:
        return f"<not loaded: {self.call}>"

    @property
    def call(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        return f"{self.name}({arguments})"


class Missing:
    """Stands in for a user's extension. The model predicts as before, but cannot be fitted again.

    Attributes
    ----------
    placeholder : Placeholder
    pickled : bytes or None
        The extension's pickle, kept for a process that can load it.
    """

    def __init__(self, placeholder: Placeholder, pickled: bytes | None = None) -> None:
        self.placeholder, self.pickled = placeholder, pickled

    def prepare(self, data: TrainingData) -> None:
        self.placeholder()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.placeholder.parameters)

    def set_params(self, **params: Any) -> NoReturn:
        self.placeholder()

    def __repr__(self) -> str:
        return repr(self.placeholder)


class MissingCriterion(Missing, Criteria):
    """Stands in for a criterion that was not loaded."""


class MissingSplitter(Missing, Splitter):
    """Stands in for a splitter that was not loaded."""


def describe(value: Any) -> Placeholder:
    """The placeholder that would stand in for `value`."""
    if isinstance(value, Missing):
        return value.placeholder
    if isinstance(value, Placeholder):
        return value
    named = value if hasattr(value, "__qualname__") else type(value)
    has_parameters = hasattr(value, "get_params") and not isinstance(value, type)
    name = f"{getattr(named, '__module__', '')}.{named.__qualname__}"
    return Placeholder(name, value.get_params() if has_parameters else {})
