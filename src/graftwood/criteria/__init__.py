"""Split criteria: the built-in ones, and the base classes and tools for writing your own."""

from graftwood.criteria.absolute_error import AbsoluteError
from graftwood.criteria.base import Criteria
from graftwood.criteria.checking.report import check_criteria
from graftwood.criteria.classification import ClassCounts, Entropy, GiniIndex
from graftwood.criteria.compiling.compiler import CompileError, compile_criteria
from graftwood.criteria.data import TrainingData
from graftwood.criteria.faults import CriterionError
from graftwood.criteria.names import resolve
from graftwood.criteria.pairwise import PairwiseDistance
from graftwood.criteria.partial import PartialLinear, PartialPolynomial, PartialQuadratic
from graftwood.criteria.poisson import Poisson
from graftwood.criteria.squared_error import SquaredError
from graftwood.criteria.vectorised import NumpyCriteria

__all__ = [
    "AbsoluteError",
    "ClassCounts",
    "CompileError",
    "Criteria",
    "CriterionError",
    "Entropy",
    "GiniIndex",
    "NumpyCriteria",
    "PairwiseDistance",
    "PartialLinear",
    "PartialPolynomial",
    "PartialQuadratic",
    "Poisson",
    "SquaredError",
    "TrainingData",
    "check_criteria",
    "compile_criteria",
    "resolve",
]
