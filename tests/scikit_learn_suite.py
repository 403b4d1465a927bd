"""Run scikit-learn's own tree and forest tests, as installed, with our estimators swapped in.

    python tests/scikit_learn_suite.py [options for pytest]

It fails if fewer than 90% pass. docs/migrating.md lists the differences behind the rest.
"""

import os
import sys
from collections import Counter

import pytest
from sklearn import ensemble, tree

import graftwood

MODULES = [
    "sklearn.tree.tests.test_tree",
    "sklearn.tree.tests.test_monotonic_tree",
    "sklearn.ensemble.tests.test_forest",
]
TARGET = 0.9


class Swap:
    def __init__(self):
        self.outcomes = Counter()

    def pytest_configure(self):
        for package in tree, ensemble:
            for name in set(package.__all__) & set(graftwood.__all__):
                if isinstance(getattr(package, name), type):
                    setattr(package, name, getattr(graftwood, name))

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or report.failed:
            self.outcomes[report.outcome] += 1


if __name__ == "__main__":
    swap = Swap()
    options = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--tb=line", *sys.argv[1:]]
    pytest.main([*options, "--pyargs", *MODULES], plugins=[swap])
    passed, failed = swap.outcomes["passed"], swap.outcomes["failed"]
    print(f"{passed} of {passed + failed} pass: {passed / (passed + failed):.1%}")
    sys.exit(passed < TARGET * (passed + failed))
