"""The model format: the parts of a fitted model as bytes, and back. docs/format.md describes it."""

from graftwood.codec.archive import ModelFileError
from graftwood.codec.placeholders import MissingCriterion, MissingSplitter, Placeholder

__all__ = ["MissingCriterion", "MissingSplitter", "ModelFileError", "Placeholder"]
