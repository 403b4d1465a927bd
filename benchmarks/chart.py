"""Draw one suite's speed ratios: `python -m benchmarks.chart results.json chart.svg`."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.report import ratio


def draw(rows: list[dict]) -> Figure:
    labels = dict.fromkeys(label for row in rows for label in row["results"] if ratio(row, label))
    rows = sorted(rows, key=lambda row: ratio(row, next(iter(labels))) or 0)
    figure = Figure(figsize=(8, 1.8 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for label, marker in zip(labels, "osD^vP*X", strict=False):
        points = {i: times for i, row in enumerate(rows) if (times := ratio(row, label))}
        legend = f"{label}: {geometric_mean(points.values()):.1f}×"
        axes.scatter(list(points.values()), list(points), marker=marker, label=legend, zorder=2)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("The peer's time over graftwood's (right of the line, graftwood is faster)")
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows], parse_math=False)
    axes.grid(color="0.9")
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, title="Geometric means")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="written by `python -m benchmarks --json`")
    parser.add_argument("image", type=Path)
    parser.add_argument("--suite", default="held_out")
    arguments = parser.parse_args()
    draw(json.loads(arguments.results.read_text())["suites"][arguments.suite]).savefig(
        arguments.image, dpi=150
    )
