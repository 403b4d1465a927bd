"""Fit a forest on a Dask collection. `graftwood.partitions` does the work."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from graftwood.ensemble import Ensemble, FittedTree, Sampler
from graftwood.ensemble.progress import progress_bar
from graftwood.ensemble.row_leaves import RowLeaves
from graftwood.ensemble.sampling import ON_A_CLUSTER
from graftwood.estimators import checks
from graftwood.estimators.fitted import Fitted
from graftwood.partitions.memory import trees_per_wave
from graftwood.partitions.reading import partitions
from graftwood.partitions.samples import Recipe, Share, grow_trees
from graftwood.partitions.survey import Strata, survey
from graftwood.tables import read_training

if TYPE_CHECKING:
    from graftwood.estimators.base_forest import Forest


def fit_partitioned(
    forest: "Forest", X: Any, y: Any, sample_weight: Any, groups: Any, sample_data: Any
) -> Fitted:
    _refuse_what_needs_all_rows(forest, groups)
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    earlier, seed = forest._earlier_fit(), forest._seed()
    seeds = forest._new_seeds(seed, earlier, is_paired=False)

    parts = partitions(X, y, sample_weight, sample_data)
    digest, strata = survey(parts, forest.categorical_features, forest._task != "regression")
    known = None if earlier is None else earlier.schema
    schema, _ = read_training(digest, forest.categorical_features, known)
    shares, classes = _shares(forest, parts, strata)
    n_rows, n_outputs = sum(share.n_rows for share in shares), shares[0].codes.shape[1]
    n_classes = 0 if classes is None else max(map(len, classes))

    settings, criterion, leaf = forest._design(schema, n_rows, n_outputs, classes, earlier)
    scheme = forest._sampled(Sampler(n_rows), seed)
    n_draws = scheme.n_draws or n_rows
    within = replace(scheme, n_draws=None, replace=False)
    balances = forest._balances_samples()
    recipe = Recipe(
        schema, criterion, settings, leaf, n_classes, n_draws, scheme.replace, within, balances
    )
    n_extra = 0 if sample_data is None else int(np.prod(np.shape(sample_data)[1:]))
    n_columns = schema.n_features + n_outputs + 1 + n_extra
    per_wave = trees_per_wave(min(n_draws, n_rows), n_columns, n_outputs * max(n_classes, 1))

    used = forest._remembered()
    with progress_bar(len(seeds), forest.verbose) as advance:
        grown = grow_trees(recipe, shares, seeds, per_wave, advance) if seeds else []
    trees = [] if earlier is None else list(earlier.ensemble.fitted_trees)
    no_rows = RowLeaves(np.empty(0, np.uint8), 0)
    trees += [
        FittedTree(t, ON_A_CLUSTER, s, no_rows, used) for t, s in zip(grown, seeds, strict=True)
    ]
    return Fitted(schema, classes, leaf, Ensemble(trees), settings.max_features)


def _refuse_what_needs_all_rows(forest: "Forest", groups: Any) -> None:
    asked = {
        "oob_score": forest._oob_metric() is not None,
        "honest='forest'": forest.honest == "forest",
        "groups": groups is not None,
    }
    for name, is_asked in asked.items():
        if is_asked:
            raise ValueError(
                f"{name} needs all the rows in one place, but X is a Dask collection. Do without "
                "it, or call .compute() on a sample of the table."
            )
    checks.integer("verbose", forest.verbose, 0)


def _shares(
    forest: "Forest", parts: list[Any], strata: list[Strata | None]
) -> tuple[list[Share], list[NDArray] | None]:
    """Code the labels and weigh the classes, with each stratum standing in for its rows."""
    found = [(part, each) for part, each in zip(parts, strata, strict=True) if each is not None]
    labels, n_rows, weights = map(np.concatenate, zip(*(each for _, each in found), strict=True))
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    with warnings.catch_warnings(action="ignore"):  # that there are so many classes for each row
        codes, classes = forest._read_y(labels, len(labels))
    weighed: Any = forest._weigh(weights, codes, classes)
    factors = np.divide(weighed, weights, out=np.zeros(len(weights)), where=weights > 0)
    edges = np.cumsum([len(each.labels) for _, each in found])[:-1]
    columns = (np.split(each, edges) for each in (n_rows * (factors > 0), weighed, codes, factors))
    shares = [
        Share(part, int(counts.sum()), totals.sum(), *rest)
        for (part, _), counts, totals, *rest in zip(found, *columns, strict=True)
    ]
    return shares, classes
