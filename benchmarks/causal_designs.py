"""Simulated studies with known effects, from the papers on causal forests.

WA is Wager and Athey (2018), ATW is Athey, Tibshirani and Wager (2019), and NW is Nie and Wager
(2021). "Friedman" takes the function of Friedman (1991) as the effect. Designs marked as held out
had no part in choosing the method. Each has ten columns and noise of variance 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

N_FEATURES = 10


class Design(NamedTuple):
    """Functions of the columns x. The outcome is baseline + (treatment − ½) × effect + noise."""

    distribution: str
    baseline: Callable
    propensity: Callable
    effect: Callable


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    treatment: np.ndarray
    effect: np.ndarray
    mean: np.ndarray  # of y, given X


def hump(x: np.ndarray) -> np.ndarray:
    return (1 + 20 * x[0] * (1 - x[0]) ** 3) / 4


def steps(x: np.ndarray) -> np.ndarray:
    return (1 + expit(20 * (x[0] - 1 / 3))) * (1 + expit(20 * (x[1] - 1 / 3)))


def friedman(x: np.ndarray) -> np.ndarray:
    return np.sin(np.pi * x[0] * x[1]) + 2 * (x[2] - 0.5) ** 2 + x[3] + x[4] / 2


def softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, x)


DESIGNS = {
    "WA confounding": Design("uniform", lambda x: 2 * x[0] - 1, hump, lambda x: 0 * x[0]),
    "WA heterogeneity": Design("uniform", lambda x: 0, lambda x: 0.5, steps),
    "WA corner": Design(
        "uniform",
        lambda x: 0,
        lambda x: 0.5,
        lambda x: 4 * expit(12 * (x[0] - 0.5)) * expit(12 * (x[1] - 0.5)),
    ),
    "ATW both": Design("uniform", lambda x: 2 * x[2] - 1, lambda x: hump(x[2:]), steps),
    "NW A": Design(
        "uniform",
        friedman,
        lambda x: np.clip(np.sin(np.pi * x[0] * x[1]), 0.1, 0.9),
        lambda x: (x[0] + x[1]) / 2,
    ),
    "NW B": Design(
        "normal",
        lambda x: np.maximum(np.maximum(x[0] + x[1], x[2]), 0) + np.maximum(x[3] + x[4], 0),
        lambda x: 0.5,
        lambda x: x[0] + softplus(x[1]),
    ),
    "NW C, held out": Design(
        "normal",
        lambda x: 2 * softplus(x[0] + x[1] + x[2]),
        lambda x: expit(-x[1] - x[2]),
        lambda x: 1 + 0 * x[0],
    ),
    "NW D, held out": Design(
        "normal",
        lambda x: (np.maximum(x[0] + x[1] + x[2], 0) + np.maximum(x[3] + x[4], 0)) / 2,
        lambda x: 1 / (1 + np.exp(-x[0]) + np.exp(-x[1])),
        lambda x: np.maximum(x[0] + x[1] + x[2], 0) - np.maximum(x[3] + x[4], 0),
    ),
    "Friedman, held out": Design(
        "uniform", lambda x: 2 * x[5] - 1, lambda x: hump(x[5:]), friedman
    ),
}


def draw(name: str, n_rows: int, seed: int) -> Sample:
    design, rng = DESIGNS[name], np.random.default_rng(seed)
    X = getattr(rng, design.distribution)(size=(n_rows, N_FEATURES))
    treatment = (rng.random(n_rows) < design.propensity(X.T)).astype(float)
    effect = design.effect(X.T)
    y = design.baseline(X.T) + (treatment - 0.5) * effect + rng.normal(size=n_rows)
    mean = design.baseline(X.T) + (design.propensity(X.T) - 0.5) * effect
    return Sample(X, y, treatment, effect, mean)
