"""The base class for a splitter of your own, which says what a node's search may try."""

from graftwood.splitters.base import Splitter
from graftwood.splitters.node import Node

__all__ = ["Node", "Splitter"]
