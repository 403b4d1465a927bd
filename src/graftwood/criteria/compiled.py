"""The package of the modules that `compile_criteria` makes, so that pickle finds them by name."""

from graftwood.criteria.compiling.compiler import cache_folder

__path__ = [str(cache_folder())]
