"""Causal forests: a criterion, a leaf, an estimator and its reports."""

from graftwood.causal.forest import CausalForest
from graftwood.causal.ranking import RankAverageEffect
from graftwood.causal.results import Estimate, Estimates

__all__ = ["CausalForest", "Estimate", "Estimates", "RankAverageEffect"]
