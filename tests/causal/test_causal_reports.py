"""Each report against its formula, from the forest's own effects and centring."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit

from graftwood.causal import CausalForest

RNG = np.random.default_rng(0)
N = 600
X = RNG.normal(size=(N, 3))
W = (RNG.random(N) < 0.2 + 0.6 * expit(X[:, 0])).astype(float)
y = X[:, 0] + W * (1 + X[:, 1]) + RNG.normal(size=N)
WEIGHTS, GROUPS = RNG.uniform(0.5, 2, N), RNG.integers(80, size=N)

FOREST = CausalForest(100, random_state=0).fit(X, y, WEIGHTS, treatment=W, groups=GROUPS)
TAU, E, M = FOREST.oob_prediction_, FOREST.treatment_estimates_, FOREST.outcome_estimates_
CONTROL, TREATED = M - E * TAU, M + (1 - E) * TAU
SCORES = TAU + W * (y - TREATED) / E - (1 - W) * (y - CONTROL) / (1 - E)


def clustered_least_squares(design, target):
    (n_rows, n_terms), n_groups = design.shape, len(set(GROUPS))
    bread = np.linalg.inv(design.T * WEIGHTS @ design)
    slopes = bread @ (design.T * WEIGHTS @ target)
    terms = design * (WEIGHTS * (target - design @ slopes))[:, None]
    sums = np.array([terms[group == GROUPS].sum(axis=0) for group in set(GROUPS)])
    factor = n_groups / (n_groups - 1) * (n_rows - 1) / (n_rows - n_terms)
    return slopes, np.sqrt(factor * np.diag(bread @ sums.T @ sums @ bread))


def pair(result):
    return result.estimate, result.std_error


def test_the_average_effect():
    expected = clustered_least_squares(np.ones((N, 1)), SCORES)
    assert_allclose(pair(FOREST.average_effect()), np.ravel(expected))
    assert_allclose(pair(FOREST.best_linear_projection()), expected)


def test_other_targets():
    treated = W * (y - CONTROL) - (1 - W) * E / (1 - E) * (y - CONTROL)
    controls = (1 - W) * (TREATED - y) + W * (1 - E) / E * (y - TREATED)
    expected = {
        "treated": WEIGHTS @ treated / (WEIGHTS @ W),
        "control": WEIGHTS @ controls / (WEIGHTS @ (1 - W)),
        "overlap": np.polyfit(W - E, y - M, 1, w=np.sqrt(WEIGHTS))[0],
    }
    for target, value in expected.items():
        assert FOREST.average_effect(target).estimate == pytest.approx(value)


def test_a_subset():
    mask = X[:, 1] > 0
    result = FOREST.average_effect(subset=mask)
    assert result.estimate == pytest.approx(np.average(SCORES[mask], weights=WEIGHTS[mask]))
    assert result == FOREST.average_effect(subset=np.flatnonzero(mask))
    for bad in mask[:5], mask.astype(int), [N], [], W > 0:
        with pytest.raises(ValueError, match="subset"):
            FOREST.average_effect(subset=bad)


def test_a_projection_on_a_frame():
    frame = pd.DataFrame({"age": X[:, 1], "town": np.where(X[:, 2] > 0, "Oslo", "Bergen")})
    result = FOREST.best_linear_projection(frame)
    design = np.column_stack([np.ones(N), X[:, 1], X[:, 2] > 0])
    assert_allclose(pair(result), clustered_least_squares(design, SCORES))
    assert result.names == ["intercept", "age", "town = Oslo"]
    shifted = FOREST.best_linear_projection(frame.assign(age=X[:, 1] + 1e5))
    assert_allclose(pair(shifted["age"]), pair(result["age"]), rtol=1e-6)
    with pytest.raises(ValueError, match="follows from the others"):
        FOREST.best_linear_projection(X[:, [1, 1]])


def test_the_calibration_test():
    mean = np.average(TAU, weights=WEIGHTS)
    design = np.column_stack([(W - E) * mean, (W - E) * (TAU - mean)])
    result = FOREST.calibration_test()
    assert_allclose(pair(result), clustered_least_squares(design, y - M))
    assert result["differential prediction"].p_value < 0.001


@pytest.mark.parametrize("target", ["autoc", "qini"])
@pytest.mark.parametrize("priorities", [X[:, 1], X[:, 1].round()], ids=["distinct", "tied"])
def test_the_rank_average_effect(priorities, target):
    shared = [np.average(SCORES, weights=WEIGHTS * (priorities == p)) for p in priorities]
    order = np.argsort(-priorities)
    fine = np.repeat(np.take(shared, order), (1000 * WEIGHTS[order]).round().astype(int))
    taken = np.arange(1, len(fine) + 1)
    curve = fine.cumsum() / taken - fine.mean()
    result = FOREST.rank_average_effect(priorities, target)
    area = np.mean(curve * taken / len(fine) if target == "qini" else curve)
    assert result.estimate == pytest.approx(area, rel=1e-3)
    assert_allclose(result.curve, np.interp(result.fractions, taken / len(fine), curve), atol=1e-3)
    assert 3 < result.estimate / result.std_error < 12
    assert_allclose(result.plot(Figure().subplots()).lines[0].get_ydata(), result.curve)


def test_results_print_as_tables():
    header, row = str(FOREST.average_effect()).splitlines()
    assert header.split() == ["estimate", "std.", "error", "95%", "interval", "p"]
    assert row.startswith("average effect") and len(row) == len(header)


@pytest.mark.parametrize("has_groups", [False, True])
def test_errors_match_the_spread_over_repeated_studies(has_groups):
    rng, groups, deviations = np.random.default_rng(1), np.arange(300) // (1 + 4 * has_groups), []
    for _ in range(40):
        table = rng.normal(size=(300, 2))[groups]
        treated = rng.random(300)[groups] < 0.3 + 0.4 * expit(2 * table[:, 0])
        outcome = table[:, 0] + treated + rng.normal(size=300)[groups] + rng.normal(size=300) / 2
        forest = CausalForest(40, random_state=0)
        result = forest.fit(table, outcome, treatment=treated, groups=groups).average_effect(
            "overlap"
        )
        deviations.append((result.estimate - 1) / result.std_error)
    assert abs(np.mean(deviations)) < 0.45
    assert 0.7 < np.std(deviations) < 1.3
