"""Survival statistics straight from their definitions, and tables to try them on."""

import numpy as np


def outcomes(event, time):
    return np.array(list(zip(event, time, strict=True)), [("event", "?"), ("time", "f8")])


def table(n_rows, seed=0, decimals=8, n_features=4):
    """Risk rises with the first column. Few `decimals` give tied times, and times of 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    X[:, -1] = X[:, -1].round()
    failure, last_seen = rng.exponential(np.exp(-X[:, 0])), rng.exponential(2, n_rows)
    return X, outcomes(failure <= last_seen, np.minimum(failure, last_seen).round(decimals))


def log_rank(y, weights, is_left, unit=1):
    """-inf if the statistic has no variance."""
    excess = variance = 0
    for time in np.unique(y["time"][y["event"]]):
        at_risk, fails = y["time"] >= time, y["event"] & (y["time"] == time)
        total, events = weights[at_risk].sum(), weights[fails].sum()
        left, right = weights[at_risk & is_left].sum(), weights[at_risk & ~is_left].sum()
        excess += weights[fails & is_left].sum() - events * left / total
        if survivors := weights[at_risk & ~fails].sum():
            variance += events * left * right / total**2 * survivors / (total - unit)
    return excess**2 / variance if variance else -np.inf


def curves(y, weights, times):
    """Kaplan–Meier and Nelson–Aalen."""
    survival, hazard = np.ones(len(times)), np.zeros(len(times))
    for time in np.unique(y["time"][y["event"] & (weights > 0)]):
        share = weights[y["event"] & (y["time"] == time)].sum() / weights[y["time"] >= time].sum()
        survival[times >= time] *= 1 - share
        hazard[times >= time] += share
    return np.array([survival, hazard])


def concordance(y, risks, weights=None):
    time, event = y["time"], y["event"]
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = event[:, None] * outlasts * (1 if weights is None else np.outer(weights, weights))
    gaps = risks[:, None] - risks
    return (pairs * np.where(abs(gaps) <= 1e-8, 0.5, gaps > 0)).sum() / pairs.sum()
