import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from graftwood.criteria import Criteria, CriterionError, SquaredError, faults

Y = np.arange(100.0)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("NoImpurity", "does not define `cdef double impurity"),
        ("NoRowStatistics", "not row_statistics"),
        ("Raises", "KeyError: 'no luck'"),
        ("RaisesInNoexcept", "ZeroDivisionError"),
        ("RaisesInOneRow", "KeyError: 'no luck'"),
        ("RaisesInOneRowNoexcept", "ZeroDivisionError"),
        ("UncheckedExtra", "NaN\nNote: no sample_data"),
    ],
)
def test_the_error_names_the_criterion_and_the_cause(broken, name, message):
    with pytest.raises(CriterionError, match=f"Criterion {name} failed.*{message}"):
        getattr(broken, name)().evaluate(Y)


@pytest.mark.parametrize("count", [-1, -7, 0, 1, 10**6, 2**62])
def test_a_wrong_number_of_statistics(broken, count):
    with pytest.raises(CriterionError, match=f"Miscounted.*n_statistics is {count}"):
        broken.Miscounted(count=count).evaluate(Y)


def test_reading_data_that_is_not_there(sound):
    with pytest.raises(CriterionError, match=r"IndexError.*\nNote: no sample_data"):
        sound.ExtraVariance().evaluate(Y)
    with pytest.raises(CriterionError, match=r"IndexError.*\nNote: X is sparse"):
        sound.FeatureVariance().evaluate(Y, sparse.csc_array(Y[:, None]))


@pytest.mark.parametrize("base", [Criteria, SquaredError])
def test_a_python_override_is_refused_rather_than_ignored(base):
    class Hopeful(base):
        def impurity(self, node):
            return 0

    with pytest.raises(CriterionError, match=r"Hopeful.*NumpyCriteria"):
        Hopeful().evaluate(Y)


def test_each_thread_hears_of_its_own_failures(sound, broken):
    def outcome(cls):
        try:
            return cls().evaluate([0, 2])
        except CriterionError as error:
            return type(error.__cause__)

    hook = sys.unraisablehook
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(outcome, [sound.Variance, broken.RaisesInNoexcept] * 100))
    assert outcomes == [1, ZeroDivisionError] * 100
    assert sys.unraisablehook is hook


def test_other_unraisable_exceptions_reach_the_usual_hook(monkeypatch):
    class Untidy:
        def __del__(self):
            raise OSError

    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda event: seen.append(event.exc_type))
    with faults.named(SquaredError()):
        Untidy()
    assert seen == [OSError]


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_errors_that_are_not_the_criterions_fault_pass(error):
    with pytest.raises(error), faults.named(SquaredError()):
        raise error
