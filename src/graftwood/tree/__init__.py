"""Fitted trees: their flat arrays, and routing rows to their leaves."""

from graftwood.tree.routes import Routes
from graftwood.tree.routing import Router
from graftwood.tree.skimming import Skimmer
from graftwood.tree.tree import MISSING_LEFT, REVERSED, RULE, Tree

__all__ = ["MISSING_LEFT", "REVERSED", "RULE", "Router", "Routes", "Skimmer", "Tree"]
