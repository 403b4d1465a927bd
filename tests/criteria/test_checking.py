import numpy as np
import pytest
from scipy import sparse

from graftwood.criteria import CriterionError, PartialLinear, check_criteria
from graftwood.criteria.checking import report as checking
from graftwood.criteria.checking import search
from graftwood.criteria.names import BUILT_IN


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    monkeypatch.setattr(checking, "_scan_seconds", lambda criterion, data: 1e-6 * len(data.y))


@pytest.mark.parametrize("cls", dict.fromkeys(BUILT_IN.values()))
def test_the_built_ins_pass(cls):
    assert check_criteria(cls).kind == "impurity"


@pytest.mark.parametrize(
    "name",
    [
        *("Variance", "PrunedVariance", "RowVariance"),
        *("Misclassification", "ExtraVariance", "FeatureVariance"),
        # A built-in's shortcuts would fail "proxy" or "bound" if they hid these overrides.
        *("SquaredVariance", "InverseGini", "OffsetAbsolute"),
    ],
)
def test_sound_criteria_pass(sound, name):
    assert check_criteria(getattr(sound, name))


@pytest.mark.parametrize(
    ("name", "parameters", "check"),
    [
        ("NoImpurity", {}, "evaluation"),
        ("NanImpurity", {}, "evaluation"),
        ("RaisesInNoexcept", {}, "evaluation"),
        ("RaisesInOneRow", {}, "evaluation"),
        ("Miscounted", {"count": 0}, "evaluation"),
        ("IndexesByPosition", {}, "row_order"),
        ("TrustsTheCentre", {}, "centring"),
        ("IgnoresWeights", {}, "weights"),
        ("BackwardProxy", {}, "proxy"),
        ("UnweightedProxy", {}, "proxy"),
        ("Running", {"never_resets": True}, "state"),
        ("Running", {"assumes_no_skips": True}, "state"),
        ("FalseBound", {}, "bound"),
        ("PrunesButReadsRows", {}, "bound"),
        ("DeniesReadingRows", {}, "reads_rows"),
        ("Distance", {"sign": -1}, "gain"),
        ("Distance", {"sign": 0}, "gain"),
        ("Distance", {"sign": 1, "counts_rows": True}, "weights"),
        ("NanKey", {}, "evaluation"),
    ],
)
def test_each_fault_is_found_with_a_small_input(broken, name, parameters, check):
    report = check_criteria(getattr(broken, name)(**parameters), raise_on_failure=False)
    assert not report
    assert report.failures[0].check == check
    assert len(report.failures[0].data.y) <= 4
    assert f"y = {report.failures[0].data.y.tolist()}" in str(report)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "impurity") for name in ("Variance", "PrunedVariance", "FiveTreated")),
        *((name, "split score") for name in ("TTest", "LogRank", "Newton", "KolmogorovSmirnov")),
        *((name, "relabelling") for name in ("Relabelled", "Dropout")),
    ],
)
def test_each_kind_is_recognised(papers, name, kind):
    rng = np.random.default_rng(0)
    extra = rng.uniform(0.5, 1, 300) if name == "Newton" else rng.integers(2, size=300)
    report = check_criteria(getattr(papers, name), y=rng.integers(6, size=300), sample_data=extra)
    assert report.kind == kind
    assert kind in str(report)


def test_split_scores_pass_on_generated_data(papers, broken):
    for criterion in papers.TTest, papers.Newton(gamma=1), broken.Distance(sign=1):
        assert check_criteria(criterion).kind == "split score"


def test_a_constant_impurity_is_to_be_deleted(papers):
    with pytest.raises(CriterionError, match="Delete `impurity`"):
        check_criteria(papers.ConstantImpurity)


@pytest.mark.parametrize(
    "kind", ["continuous", "few-valued", "binary", "missing", "categorical", "sparse"]
)
def test_a_wrong_search_is_found_on_each_kind_of_column(monkeypatch, kind):
    right = search._split

    def wrong(subject, column, each):
        return None if each == kind else right(subject, column, each)

    monkeypatch.setattr(search, "_split", wrong)
    with pytest.raises(CriterionError, match=f"search: on the {kind} column.*makes no split"):
        check_criteria("squared_error", skip=["evaluation", "weights", "proxy"])


def test_the_search_is_the_real_one(broken):
    """It takes a false declaration at its word, and so goes wrong."""
    report = check_criteria(broken.DeniesReadingRows, raise_on_failure=False)
    assert [failure.check for failure in report.failures] == ["reads_rows", "search"]
    assert check_criteria(broken.DeniesReadingRows, skip=["reads_rows"])


def test_the_input_shows_the_fault(broken):
    criterion = broken.IgnoresWeights()
    data = check_criteria(criterion, raise_on_failure=False).failures[0].data
    repeated = np.repeat(data.y, np.ceil(data.sample_weight).astype(int))
    assert criterion.evaluate(data.y, None, data.sample_weight) != criterion.evaluate(repeated)


def test_correct_running_state_passes(broken):
    assert check_criteria(broken.Running)


def test_a_failure_raises_unless_it_is_skipped(broken):
    with pytest.raises(CriterionError, match=r"IgnoresWeights\(\) failed"):
        check_criteria(broken.IgnoresWeights)
    assert check_criteria(broken.IgnoresWeights, skip=["weights"])
    with pytest.raises(ValueError, match="wieghts"):
        check_criteria(broken.IgnoresWeights, skip=["wieghts"])


def test_given_data(sound, broken):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(50, 9)), rng.integers(0, 3, 50) / 3
    tied = rng.choice([0, 0.1, 0.7], 50, p=[0.1, 0.8, 0.1])
    assert check_criteria(sound.PrunedVariance, X, tied, sample_weight=w)
    assert check_criteria(sound.ExtraVariance, X, tied, sample_data=X)
    assert check_criteria(sound.Misclassification, X, tied.astype(str))
    assert check_criteria(PartialLinear(8), sparse.csr_array(X), tied)
    assert check_criteria("poisson", X, rng.poisson(0.2, 50))
    assert not check_criteria(broken.BackwardProxy, X, tied, raise_on_failure=False)


@pytest.mark.parametrize(
    ("seconds", "verdict"),
    [
        (lambda n: 1e-5 + 1e-8 * n, "linear"),
        (lambda n: 1e-8 * n * np.log(n), "linear"),
        (lambda n: 1e-5 + 1e-10 * n**2, "quadratic"),
        (lambda n: 1e-9 * n**3, "quadratic"),
    ],
)
def test_the_verdict_on_scan_times(monkeypatch, seconds, verdict):
    monkeypatch.setattr(checking, "_scan_seconds", lambda criterion, data: seconds(len(data.y)))
    assert check_criteria("gini", skip=list(checking.PROPERTIES)).scan == verdict


def test_a_level_one_criterion_is_measured_as_quadratic(monkeypatch, sound):
    monkeypatch.undo()
    assert "its scan is quadratic" in str(check_criteria(sound.RowVariance))
