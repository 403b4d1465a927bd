import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import graftwood as gw
from graftwood import export_rules


def table(rng, n_rows):
    frame = pd.DataFrame(
        {
            "x": rng.integers(20, size=n_rows).astype(float),
            "z": rng.integers(9, size=n_rows).astype(float),
            "few": rng.choice(list("abcdef"), n_rows),
            "many": [f"k{each}" for each in rng.integers(70, size=n_rows)],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.15)


def meets(frame, rule, or_missing):
    """Follow a rule as its reader would."""
    met = np.ones(len(frame), bool)
    for condition in rule.split(" and "):
        name, test, rest = re.fullmatch(r"(\w+) (not in|\S+) (.*)", condition).groups()
        column = frame[name]
        if test == "is":
            met &= column.isna() == (rest == "missing")
            continue
        if test in "≤>":
            holds = (column <= float(rest)) == (test == "≤")
        else:
            holds = column.isin(rest.strip("{}").split(", ")) == (test in ("in", "="))
        met &= np.where(column.isna(), name in or_missing.split(", "), holds)
    return met


@pytest.mark.parametrize("seed", range(4))
def test_each_rule_holds_of_just_the_rows_in_its_leaf(seed):
    rng = np.random.default_rng(seed)
    X, new = table(rng, 600), table(rng, 1500)
    effects = X["many"].str[1:].astype(float).fillna(0) % 3 + X["few"].isin(["a", "c"])
    y = rng.normal(size=600) + X["x"].isna() + effects
    tree = gw.DecisionTreeRegressor(max_leaf_nodes=50, random_state=0).fit(X, y)
    rules, nodes, predictions = pd.DataFrame(export_rules(tree)), tree.apply(new), tree.predict(new)
    assert rules["n_rows"].sum() == 600
    for each in rules.itertuples():
        assert_array_equal(meets(new, each.rule, each.or_missing), nodes == each.node, each.rule)
        assert (predictions[nodes == each.node] == each.prediction).all()
        assert each.rule.count("x ≤") <= 1 and each.rule.count("x >") <= 1


def test_classes_other_leaves_and_a_lone_root():
    rules = export_rules(gw.DecisionTreeClassifier().fit([[0]] * 4, ["no", "yes", "yes", "yes"]))
    assert repr(rules).splitlines() == [
        "node  n_rows  prediction  P(no)  P(yes)  rule    or_missing",
        "   0       4  yes          0.25    0.75  always",
    ]
    x = np.arange(9.0)[:, None]
    line = gw.GradientTreeRegressor(degree=1).fit(x, 1 + 2 * x[:, 0])
    assert export_rules(line, feature_names=["t"])["prediction"].tolist() == ["1 + 2·t"]
    with pytest.raises(TypeError, match="not a forest"):
        export_rules(gw.RandomForestRegressor(1).fit(x, x[:, 0]))
