import io
import shutil
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import graftwood as gw

matplotlib.use("Agg")

AWKWARD = ['"q" <b>&amp;', "$x^$ \\N ]", "a\\"]
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def mixed_tree(n_classes, **parameters):
    rng = np.random.default_rng(n_classes)
    X = pd.DataFrame({"a rather long name for one column": rng.normal(size=400)})
    X["c"] = rng.choice([f"level {i}" for i in range(30)], 400)
    if not n_classes:
        return gw.DecisionTreeRegressor(**parameters).fit(X, rng.normal(size=400))
    return gw.DecisionTreeClassifier(**parameters).fit(X, rng.integers(n_classes, size=400))


def awkward_tree():
    X = pd.DataFrame({AWKWARD[0]: [AWKWARD[1]] * 2 + ["b", "b", "c"]})
    return gw.DecisionTreeClassifier().fit(X, [AWKWARD[2]] * 2 + ["z"] * 3)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize("size", [None, (6.4, 4.8), (20, 5)])
@pytest.mark.parametrize(
    ("n_classes", "parameters"),
    [(0, {}), (0, {"criterion": "partial_quadratic"}), (2, {"missing": "surrogate"}), (12, {})],
)
def test_nothing_overlaps_or_leaves_the_figure(n_classes, parameters, size):
    ax = gw.plot_tree(mixed_tree(n_classes, **parameters), max_depth=3)
    if size:
        ax.figure.set_size_inches(size)
    ax.figure.canvas.draw()
    shapes = [path.get_extents(ax.transData) for path in ax.collections[1].get_paths()]
    words = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(shapes, 2))
    # Lines are measured with their ascenders and descenders, to the nearest pixel.
    assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in combinations(words, 2))
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in shapes + words)


def test_what_a_plot_says():
    X = pd.DataFrame({"size": [1, 2, 3, np.nan, 8]})
    model = gw.DecisionTreeClassifier().fit(X, ["small"] * 4 + ["large"])
    ax = gw.plot_tree(model, ax=Figure().subplots())
    assert texts(ax) == [
        *["small", "0.20  0.80", "5 rows (100%)", "size ≤ 5.5", "yes", "no"],
        *["small", "0.00  1.00", "4 rows (80%)"],
        *["large", "1.00  0.00", "1 row (20%)"],
        *["large", "small", "missing values"],
    ]
    root, dot, left, right = ax.collections[1].get_paths()[:4]
    assert dot.get_extents().x1 < root.get_extents().x0 + root.get_extents().width / 2
    assert left.get_extents().x1 < right.get_extents().x0
    assert len(np.unique(ax.collections[1].get_facecolor()[[0, 2, 3]], axis=0)) == 3
    assert not plt.get_fignums()


def test_scikit_learns_options():
    plt.figure(figsize=(20, 20))
    options = {"impurity": True, "node_ids": True, "proportion": True, "label": "root"}
    ax = gw.plot_tree(mixed_tree(2), max_depth=1, filled=False, fontsize=9, **options)
    assert ax is plt.gca()
    assert {"node #0", "#1", "100%"} <= set(texts(ax))
    assert (ax.collections[1].get_facecolor() == 1).all()
    ax.figure.canvas.draw()
    assert ax.texts[0].get_fontsize() == pytest.approx(9)


def test_depth_1499():
    model = gw.DecisionTreeClassifier().fit(np.arange(1500.0)[:, None], np.arange(1500) % 2)
    assert "... 1,493 leaves" in texts(gw.plot_tree(model))
    assert sum("≤" in text for text in texts(gw.plot_tree(model, max_depth=None))) == 1499
    assert gw.export_graphviz(model).count(" -> ") == 2998


def test_fill_colors():
    model = gw.DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    colours = ["pink", (0, 1, 0)]
    dot = gw.export_graphviz(model, fill_colors=colours)
    assert dot.index('fillcolor="#ffc0cb"') < dot.index('fillcolor="#00ff00"')
    shapes = gw.plot_tree(model, fill_colors=colours).collections
    drawn = [to_hex(colour) for each in shapes for colour in each.get_facecolor()]
    assert drawn.count("#ffc0cb") == drawn.count("#00ff00") == 2  # a leaf, and the key
    with pytest.raises(ValueError, match="each of the 2 classes"):
        gw.plot_tree(model, fill_colors=["pink"])
    with pytest.raises(ValueError, match="predicts classes"):
        gw.export_graphviz(gw.DecisionTreeRegressor().fit([[0]], [1]), fill_colors=colours)


def test_a_lone_leaf():
    model = gw.DecisionTreeRegressor().fit([[0], [1]], [2.5, 2.5])
    assert texts(gw.plot_tree(model)) == ["2.5", "2 rows (100%)"]


def test_names_stay_text_in_a_plot():
    out = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        gw.plot_tree(awkward_tree()).figure.savefig(out, format="svg")
    assert all(name in " ".join(svg_texts(out.getvalue())) for name in AWKWARD)


@needs_dot
@pytest.mark.parametrize("options", [{}, {"rotate": True, "leaves_parallel": True}])
def test_names_stay_text_in_graphviz(options):
    dot = gw.export_graphviz(awkward_tree(), **options).encode()
    result = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True)
    assert all(name in " ".join(svg_texts(result.stdout)) for name in AWKWARD)


def test_graphviz_files(tmp_path):
    model, stream = mixed_tree(3, max_depth=3), io.StringIO()
    assert gw.export_graphviz(model, tmp_path / "tree.dot") is None
    gw.export_graphviz(model, stream)
    assert (tmp_path / "tree.dot").read_text("utf-8") == stream.getvalue()
    assert stream.getvalue() == gw.export_graphviz(model)
    assert gw.export_graphviz(model, special_characters=False).isascii()
    with pytest.raises(ValueError, match="fontname"):
        gw.export_graphviz(model, fontname='a"b')


def test_optional_packages_are_not_imported_with_graftwood():
    code = "import sys, graftwood; assert not {'matplotlib', 'onnx'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
