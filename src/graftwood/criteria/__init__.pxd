# The base comes first, so that a module checks its layout before it imports anything else.
from graftwood.criteria.base cimport Criteria, Summary

from graftwood.criteria.absolute_error cimport AbsoluteError
from graftwood.criteria.classification cimport ClassCounts, Entropy, GiniIndex
from graftwood.criteria.pairwise cimport PairwiseDistance
from graftwood.criteria.partial cimport PartialLinear, PartialPolynomial, PartialQuadratic
from graftwood.criteria.poisson cimport Poisson
from graftwood.criteria.squared_error cimport SquaredError
