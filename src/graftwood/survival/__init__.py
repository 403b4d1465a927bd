"""Survival trees and forests: a criterion, a leaf and two estimators."""

from graftwood.survival.estimators import RandomSurvivalForest, SurvivalTree
from graftwood.survival.step_function import StepFunction

__all__ = ["RandomSurvivalForest", "StepFunction", "SurvivalTree"]
