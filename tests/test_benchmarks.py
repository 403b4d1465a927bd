import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmarks fork")


def run(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_quick_run_and_its_chart(tmp_path):
    rows = [f"{i},{'abc'[i % 3]},{'yes' if i < 40 else 'no'}" for i in range(80)]
    (tmp_path / "step.csv").write_text("\n".join(["x,letter,target", *rows]))
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    options = ["--quick", "--match", "step", "--data", tmp_path, "--json", results]
    output = run("benchmarks", "forests", "raw", "--peers", "scikit-learn", *options)

    assert "| step | 60 × 2, 2 classes | 2 |" in output and "geometric mean" in output
    (row,) = json.loads(results.read_text())["suites"]["forests"]
    assert list(row["results"]) == ["graftwood", "scikit-learn"]
    assert all(result["score"] > 0.7 for result in row["results"].values())
    run("benchmarks.chart", results, chart, "--suite", "forests")
    assert "scikit-learn" in chart.read_text()


def test_one_hard_case_at_both_sizes():
    output = run("benchmarks", "hard_fits", "hard_predictions", "--quick", "--match", "^50,000")
    assert output.count('"50,000 words, 10x" takes graftwood') == 2
    assert "failed" not in output
