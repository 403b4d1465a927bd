"""The built-in criteria against their formulas, written out in NumPy."""

import doctest
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from graftwood import interrupts
from graftwood.criteria import (
    AbsoluteError,
    CriterionError,
    GiniIndex,
    PairwiseDistance,
    PartialLinear,
    PartialQuadratic,
    Poisson,
    SquaredError,
    resolve,
)
from graftwood.criteria.data import gather
from graftwood.criteria.names import BUILT_IN
from graftwood.criteria.probe import Probe

STEP_X, STEP_Y = np.arange(8.0), np.repeat([0.0, 1.0], 4)


def shares(y, w):
    return np.bincount(y.astype(int), w) / w.sum()


def polynomial_error(degree):
    def error(x, y, w):
        design = np.vander(x - x.mean(), degree + 1) * np.sqrt(w)[:, None]
        fit = np.linalg.lstsq(design, y * np.sqrt(w), rcond=1e-10)[0]
        return np.sum((design @ fit - y * np.sqrt(w)) ** 2) / w.sum()

    return error


ONE_OUTPUT = {
    "gini": lambda x, y, w: 1 - np.sum(shares(y, w) ** 2),
    "entropy": lambda x, y, w: -xlogy(shares(y, w), shares(y, w)).sum() / np.log(2),
    "squared_error": lambda x, y, w: np.cov(y, aweights=w, ddof=0),
    "absolute_error": lambda x, y, w: np.min(np.abs(y[:, None] - y) @ w) / w.sum(),
    "poisson": lambda x, y, w: (w @ xlogy(y, y) - xlogy(w @ y, w @ y / w.sum())) / w.sum(),
    "partial_linear": polynomial_error(1),
    "partial_quadratic": polynomial_error(2),
}
NAMES = [*ONE_OUTPUT, "pairwise_distance"]
REGRESSION = NAMES[2:]


def formula(name, x, y, w):
    if name == "pairwise_distance":
        return w @ cdist(y, y) @ w / w.sum() ** 2
    return np.mean([ONE_OUTPUT[name](x, column, w) for column in y.T])


def table(name, seed, n_outputs, n_rows=30):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 6, n_rows) / 3 if seed % 2 else rng.normal(size=n_rows)
    y = rng.integers(1, 5, (n_rows, n_outputs)).astype(float)
    if name in REGRESSION and seed % 3:
        y += rng.random(y.shape)
    return x, y, rng.exponential(size=n_rows) + 0.01


def probe(criterion, x, y, w):
    return Probe(criterion._bound(*gather(y, x, w, None, criterion.task)), np.arange(len(y)))


def scan(criterion, x, y, w=None):
    return probe(criterion, x, y, w).scan(np.arange(len(y)), np.arange(1, len(y)))


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("name", NAMES)
def test_every_part_of_a_node_follows_the_formula(name, n_outputs):
    for seed in range(6):
        x, y, w = table(name, seed, n_outputs)
        node = probe(resolve(name), x, y, w)
        for size in 1, 2, 3, 4, 11, 30:
            part = np.random.default_rng(size).permutation(30)[:size]
            expected = formula(name, x[part], y[part], w[part])
            assert node.impurity(part) == pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("name", NAMES)
def test_the_proxy_is_a_falling_line_in_the_cost(name, n_outputs):
    for seed in range(4):
        x, y, w = table(name, seed, n_outputs)
        costs = [
            sum(w[s].sum() * formula(name, x[s], y[s], w[s]) for s in (np.s_[:i], np.s_[i:]))
            for i in range(1, len(y))
        ]
        assert np.corrcoef(scan(resolve(name), x, y, w), costs)[0, 1] == pytest.approx(-1, abs=1e-9)


def test_absolute_error_when_the_median_jumps_at_every_row():
    # Heavy rows alternate between the two ends, across a crowd of light ones.
    n = 200
    y = np.r_[np.linspace(-1, 1, n), np.tile([-5.0, 5.0], n // 2), np.linspace(-1, 1, n)]
    w = np.r_[np.full(n, 1e-4), 1, np.full(n - 1, 2.0), np.full(n, 1e-4)]

    def cost(rows):
        return np.min(np.abs(y[rows, None] - y[rows]) @ w[rows])

    proxies = scan(AbsoluteError(), None, y, w)
    for i in range(1, len(y), 7):
        assert -proxies[i - 1] == pytest.approx(cost(np.s_[:]) + cost(np.s_[:i]) + cost(np.s_[i:]))


@pytest.mark.parametrize(("counts", "gini"), [((10, 10), 0.5), ((15, 5), 0.375), ((20, 0), 0)])
def test_textbook_gini(counts, gini):
    assert GiniIndex().evaluate(np.repeat(["yes", "no"], counts)) == pytest.approx(gini, abs=1e-15)


def test_weighted_variance_and_median():
    assert SquaredError().evaluate([0, 10], sample_weight=[1, 3]) == 18.75
    assert AbsoluteError().evaluate([0, 1, 2], sample_weight=[1, 1, 98]) == pytest.approx(0.03)


@pytest.mark.parametrize("name", [name for name in REGRESSION if name != "poisson"])
def test_offset_and_scale_of_y(name):
    criterion, power = resolve(name), 1 if name in ("absolute_error", "pairwise_distance") else 2
    plain = criterion.evaluate(STEP_Y, STEP_X)
    assert criterion.evaluate(STEP_Y + 1e8, STEP_X) == pytest.approx(plain, rel=1e-12)
    assert criterion.evaluate(STEP_Y * 1e-9, STEP_X) / 1e-9**power == pytest.approx(plain)
    for y in STEP_Y + 1e8, STEP_Y * 1e-9:
        assert scan(criterion, STEP_X, y).argmax() == 3


@pytest.mark.parametrize("offset", [1, 2, 2.1, 4, 50, 1e4, 1e8])
def test_poisson_keeps_its_digits_when_counts_are_large(offset):
    y = [Decimal(value) for value in STEP_Y + offset]
    exact = sum(value * (value / (sum(y) / 8)).ln() for value in y) / 8
    assert Poisson().evaluate(STEP_Y + offset) == pytest.approx(float(exact), rel=1e-13, abs=0)
    assert scan(Poisson(), None, STEP_Y + offset).argmax() == 3


def test_poisson_forbids_a_child_of_zeros():
    proxies = scan(Poisson(), None, [0, 0, 0.1, 0.7, 0, 0], [0.1, 0.2, 0.3, 0.7, 1.1, 1.3])
    assert np.isfinite(proxies).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(("y", "message"), [([1, -1], "negative"), ([0, 0], "not positive")])
def test_poisson_refuses(y, message):
    with pytest.raises(CriterionError, match=f"Poisson.*{message}"):
        Poisson().evaluate(y)


@pytest.mark.parametrize("name", REGRESSION)
def test_a_constant_response_is_exactly_pure(name):
    x, _, w = table(name, 0, 1, 200)
    assert resolve(name).evaluate(np.full(200, 123.456), x, w) == 0


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("scale", [0.5, 1e-200, 1e200])
def test_the_scale_of_the_weights_does_not_matter(name, scale):
    x, y, w = table(name, 2, 2)
    assert resolve(name).evaluate(y, x, w * scale) == pytest.approx(formula(name, x, y, w))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e-150, 0), (1e150, 0)])
def test_an_exact_polynomial_is_exactly_pure(scale, offset):
    x = np.arange(500.0)
    assert PartialLinear().evaluate(0.3 * x + 0.1, x * scale + offset) == 0
    assert PartialQuadratic().evaluate(0.3 * x**2 - x, x * scale + offset) == 0
    assert PartialLinear().evaluate(x**2, x * scale + offset) > 0


def test_the_degree_drops_to_what_the_rows_support():
    assert PartialQuadratic().evaluate([0, 1, 1, 0], [0, 1, 1, 0]) == 0
    y = [0, 0.1, 0.7]
    for criterion in PartialLinear(), PartialQuadratic():
        assert criterion.evaluate(y, [0.1] * 3) == pytest.approx(np.var(y))


def test_the_feature_by_position_or_name():
    X = pd.DataFrame({"noise": STEP_Y, "dose": STEP_X})
    assert PartialLinear().evaluate(STEP_X, X) > 0
    for feature, columns in ("dose", X), (1, X), (-1, X), (1, sparse.csr_array(X.to_numpy())):
        assert PartialLinear(feature).evaluate(STEP_X, columns) == 0


@pytest.mark.parametrize(
    ("feature", "message"),
    [(0, "contains NaN"), (1, "out of range"), ("age", "no column named 'age'"), (0.5, "position")],
)
def test_a_bad_feature(feature, message):
    with pytest.raises(CriterionError, match=f"PartialLinear.*{message}"):
        PartialLinear(feature).evaluate([1, 2], [0, np.nan])


def test_pairwise_distance_stops_when_asked():
    def work():
        interrupts.obey(stop := threading.Event())
        stop.set()
        PairwiseDistance().evaluate(np.arange(20_000.0))

    with ThreadPoolExecutor(1) as pool, pytest.raises(CancelledError):
        pool.submit(work).result()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": []}, "must have rows"),
        ({"y": [1, np.nan]}, "NaN"),
        ({"y": [1, None]}, "NaN"),
        ({"y": [1, 2], "sample_weight": [1, -1]}, "negative"),
        ({"y": [1, 2], "sample_weight": [0, 0]}, "all zero"),
        ({"y": [1, 2], "sample_weight": [1]}, "shape"),
        ({"y": [1, 2], "X": [[1]]}, "X has 1 rows"),
        ({"y": [1, 2], "sample_data": [1]}, "sample_data has 1 rows"),
    ],
)
def test_evaluate_refuses_bad_arrays(arguments, message):
    with pytest.raises(ValueError, match=message):
        SquaredError().evaluate(**arguments)


def test_resolve():
    instance = Poisson()
    assert resolve(instance) is instance
    assert type(resolve(Poisson)) is type(resolve("poisson")) is Poisson
    assert type(resolve("friedman_mse")) is SquaredError
    for wrong in "ginni", int, None, ["gini"]:
        with pytest.raises(ValueError, match="squared_error"):
            resolve(wrong)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_example_in_the_docstring(name):
    example = doctest.DocTestParser().get_doctest(resolve(name).__doc__, {}, name, None, 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
