"""Inlining may never change a result, hide a use of `rows`, or keep a file from compiling."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_same_splits

from graftwood import DecisionTreeClassifier, DecisionTreeRegressor, compile_criteria
from graftwood.criteria.compiling import compiler
from graftwood.criteria.compiling.inlining import with_scorers
from graftwood.criteria.data import gather
from graftwood.criteria.probe import Probe

PAPERS = Path(__file__).parents[1] / "papers.pyx"
MINE = """
from graftwood.criteria cimport Criteria, Summary
{before}
cdef class Mine({base}):
    cdef double impurity(self, const Summary* node) noexcept nogil:
        return {result}
{after}
"""
HELPER = "cdef double first(const Summary* s) noexcept nogil:\n    return s.rows[0]"
START_NODE = "    cdef int start_node(self, const Summary* node):\n        self.a = node.rows[0]\n"
PARENT = "cdef class Parent(Criteria):\n    cdef double f(self, Summary* s):\n        return {}"


def reads_rows(before="", base="Criteria", result="node.sums[0]", after="", pxd=""):
    source = with_scorers(MINE.format(**locals()).encode(), pxd.encode()).decode()
    return "register(Mine, _gw_score_Mine, False, 0)" not in source


@pytest.mark.parametrize(
    "parts",
    [
        {"result": "node.rows[0]"},
        {"result": "node[0] . rows[0]"},
        {"result": "(node.\nrows[0])"},
        {"result": "node. \\\nrows[0]"},
        {"result": "len('#') + node.rows[0]"},
        {"before": HELPER, "result": "first(node)"},
        {"pxd": HELPER, "result": "first(node)"},
        {"before": "from mine cimport first"},
        {"before": "from numpy_extras cimport first"},
        {"before": "cimport numpy, mine"},
        {"before": "import os; from mine cimport first"},
        {"before": "from cython.cimports.mine import first"},
        {"pxd": "from mine cimport first"},
        {"before": 'include "first.pxi"'},
        {"after": '    include "methods.pxi"'},
        {"before": 'cdef extern from "first.h":\n    double first(const void*)'},
        {"before": PARENT.format("s.rows[0]"), "base": "Parent"},
        {"before": PARENT.format("s.rows[0]"), "result": "(<Parent>self.other).f(node)"},
        {"before": PARENT.format("s.rows[0]").replace("(Criteria)", "")},
        {
            "before": PARENT.format("0"),
            "base": "Parent",
            "result": "(<Parent>self.other).f(node)",
            "after": PARENT.format("s.rows[0]").replace("Parent(Criteria)", "Other(Parent)"),
        },
        {"result": "self.other.impurity(node)"},
        {"result": "Criteria.proxy_improvement(self.other, node, node)"},
        {"before": "cdef f(Criteria self, Summary* s):\n    return self.impurity(s)"},
        {"result": "self.start_node(node)", "after": START_NODE},
        {"after": START_NODE + "# a comment\n    cdef f(self, Summary* s): return s.rows[0]"},
        {"base": "AbsoluteError"},
        {"base": "Unknown"},
    ],
    ids=str,
)
def test_any_way_to_reach_the_rows_counts(parts):
    assert reads_rows(**parts)


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"result": "node.n_rows  # not node.rows"},
        {"before": '"""Include no node.rows."""\nfrom libc.math cimport log\ncimport numpy as cnp'},
        {"after": START_NODE},
        {"before": PARENT.format("s.rows[0]")},
        {"before": PARENT.format("s.rows[0]").replace("Criteria", "Splitter")},
        {"after": "def make():\n    return Mine()"},
        {"base": "SquaredError", "result": "SquaredError.impurity(self, node)"},
        {"pxd": "cdef class Mine(Criteria):\n    cdef double impurity(self, const Summary* node)"},
    ],
    ids=str,
)
def test_usual_code_is_seen_not_to(parts):
    assert not reads_rows(**parts)


def traits(criterion):
    return Probe(criterion._bound(*gather([0, 1], None, None, [0, 1], None)), [0, 1]).traits


AWKWARD = '''# distutils: language = c++
"""
cdef class InAString(Criteria):
    pass
"""
cimport cython
cimport graftwood.criteria as gw
cimport numpy as cnp
from libcpp.vector cimport vector

from graftwood.criteria cimport Criteria, Summary

cdef class Helper:
    cdef double impurity(self) noexcept nogil:
        return 0

@cython.auto_pickle(False)
cdef class Mean(
    Criteria
):  # a comment
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 1
# A comment at the margin.
    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row,
0]

    cdef double impurity(self, const Summary* node) noexcept nogil:
        return 0

@cython.final
cdef class Final(Mean):
    @cython.cdivision(True)
    cdef inline cnp.float64_t impurity(self, const Summary* node) noexcept nogil:
        return -square(node.sums[0] / node.weight)

cdef class Optional(Mean):
    cdef double impurity(self, const Summary* node, double scale=-1) noexcept nogil:
        return scale * square(node.sums[0] / node.weight)

cdef class OneLine(Optional): pass'''
AWKWARD_PXD = """
from graftwood.criteria cimport Criteria, Summary

cdef class Mean(Criteria):
    cdef double unused

cdef inline double square(double x) noexcept nogil:
    return x * x
"""


def test_an_awkward_file(compiler_cache, tmp_path):
    source = AWKWARD.replace("    ", "\t").replace("\n", "\r\n")
    if not shutil.which("c++"):
        source = re.sub(r".*(distutils|libcpp).*", "", source)
    (tmp_path / "awkward.pyx").write_bytes(source.encode())
    (tmp_path / "awkward.pxd").write_text(AWKWARD_PXD)
    module, x = compile_criteria(tmp_path / "awkward.pyx"), np.arange(100.0)[:, None]
    assert not traits(module.Final())["reads_rows"]
    for cls in module.Final, module.Optional, module.OneLine:
        stump = DecisionTreeRegressor(criterion=cls, max_depth=1).fit(x, x[:, 0] > 89.5)
        assert stump.tree_.threshold[0] == 89.5


def test_a_file_that_cannot_take_scorers_compiles_without(compiler_cache, tmp_path):
    source = "cdef class Entropy:\n    pass\ncdef class Mine(Entropy):\n    bits = 8"
    (tmp_path / "namesake.pyx").write_text(source)
    assert compile_criteria(tmp_path / "namesake.pyx").Mine.bits == 8


def test_optimised_scorers_agree_with_calls_to_the_methods(compiler_cache, tmp_path, monkeypatch):
    """Each class has a twin that the source analysis does not recognise."""
    names = "Variance", "PrunedVariance", "TTest"
    blocks = PAPERS.read_text().split("\n\n\n")
    kept = [blocks[0], *(b for b in blocks if re.match(rf"cdef class ({'|'.join(names)})\(", b))]
    sound = (PAPERS.parent / "criteria/sound.pyx").read_text().split("\n\n\n")
    kept += [block for block in sound if block.startswith("cdef class Misclassification")]
    names += ("Misclassification",)
    kept += [f"cdef class {name}Twin(({name})):\n    pass" for name in names]
    (tmp_path / "twins.pyx").write_text("\n".join(kept))
    monkeypatch.delenv("CFLAGS")
    assert "-O3" in compiler._flags()
    module = compile_criteria(tmp_path / "twins.pyx")

    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(n, size=3000) for n in (10**6, 10**6, 40, 2, 6)]) * 1.0
    X[::9, 1] = np.nan
    y, weights = np.sin(X[:, 0] / 1e5) + X[:, 4] % 2 + rng.normal(size=3000), rng.random(3000)
    for name in names:
        inlined, twin = getattr(module, name), getattr(module, name + "Twin")
        assert not traits(inlined())["reads_rows"]
        assert traits(twin())["reads_rows"] or name == "PrunedVariance"
        is_classes = name == "Misclassification"
        cls = DecisionTreeClassifier if is_classes else DecisionTreeRegressor
        for target in [y > 0, y.astype(int)] if is_classes else [y, np.column_stack([y, y])]:
            first, second = (
                cls(criterion=each, min_samples_leaf=3, categorical_features=[4], random_state=0)
                for each in (inlined, twin)
            )
            assert_same_splits(first.fit(X, target, weights), second.fit(X, target, weights))
