"""Results as Markdown."""

import inspect
import os
import platform
import re
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean

import graftwood
from benchmarks.harness import SUBJECT

PEERS = (
    "scikit-learn",
    "scikit-learn-intelex",
    "lightgbm",
    "xgboost",
    "adaxt",
    "ydf",
    "onnxruntime",
    "quantile-forest",
    "shap",
)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    installed = {
        d.name.lower().replace("_", "-").removesuffix("-cpu"): d.version for d in distributions()
    }
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"graftwood {graftwood.__version__}, "
        + ", ".join(f"{peer} {installed.get(peer, 'absent')}" for peer in PEERS)
    )


def ratio(row: dict, label: str, key: str = "seconds") -> float | None:
    """A peer's figure over graftwood's, if both have one."""
    theirs, ours = (row["results"].get(name, {}).get(key) for name in (label, SUBJECT))
    return theirs / ours if theirs and ours and label != SUBJECT else None


def format_suite(name: str, description: str | None, rows: list[dict]) -> str:
    parts = [f"## {name}", inspect.cleandoc(description or "")]
    if not rows:
        return "\n\n".join([*parts, "No cases.\n"])
    labels = list(dict.fromkeys(label for row in rows for label in row["results"]))
    details = list(dict.fromkeys(key for row in rows for key in row["details"]))

    times = [["time", *details, *labels]]
    for row in rows:
        sizes = [str(row["details"].get(key, "")) for key in details]
        times.append([row["name"], *sizes, *(_time_cell(row, label) for label in labels)])
    for group in dict.fromkeys(row["group"] for row in rows):
        means = [_mean([row for row in rows if row["group"] == group], x) for x in labels]
        times.append([f"**geometric mean** {group}".strip(), *[""] * len(details), *means])
    parts += [_markdown(times), *_against_the_fastest(rows), *_growth(rows)]
    parts += _figures("held-out score", rows, labels, "score", "{:.4f}".format)
    parts += _figures("peak memory, MB", rows, labels, "peak_bytes", lambda n: f"{n / 1e6:,.1f}")
    return "\n\n".join(parts) + "\n"


def _time_cell(row: dict, label: str) -> str:
    result = row["results"].get(label, {})
    if "seconds" not in result:
        return result.get("note", "")
    seconds, times = result["seconds"], ratio(row, label)
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_short(seconds * scale)} {unit}" + (f" ({_short(times)}×)" if times else "")


def _short(number: float) -> str:
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def _mean(rows: list[dict], label: str) -> str:
    ratios = [times for row in rows if (times := ratio(row, label))]
    if not ratios:
        return ""
    coverage = f" on {len(ratios)} of {len(rows)}" if len(ratios) < len(rows) else ""
    return f"**{_short(geometric_mean(ratios))}×**{coverage}, least {_short(min(ratios))}×"


def _against_the_fastest(rows: list[dict]) -> list[str]:
    groups: dict[str, list[float]] = {}
    for row in rows:
        peers = [label for label in row["results"] if not label.startswith(SUBJECT)]
        ratios = [times for label in peers if (times := ratio(row, label))]
        if len(peers) > 1 and ratios:
            groups.setdefault(row["group"], []).append(min(ratios))
    return [
        f"Against each case's fastest peer, the geometric mean {group}".strip()
        + f" is {_short(geometric_mean(ratios))}×, and the least {_short(min(ratios))}×."
        for group, ratios in groups.items()
    ]


def _growth(rows: list[dict]) -> list[str]:
    seconds = {row["name"]: row["results"][SUBJECT].get("seconds") for row in rows}
    return [
        f'"{row["name"]}" takes {SUBJECT} {after / before:.1f} times as long as '
        f'"{row["grows_from"]}".'
        for row in rows
        if (before := seconds.get(row["grows_from"])) and (after := seconds[row["name"]])
    ]


def _figures(title: str, rows: list[dict], labels: list[str], key: str, show: Callable) -> list:
    lines = []
    for row in rows:
        values = [row["results"].get(label, {}).get(key) for label in labels]
        if any(value is not None for value in values):
            lines.append([row["name"], *("" if v is None else show(v) for v in values)])
    return [_markdown([[title, *labels], *lines])] if lines else []


def _markdown(lines: list[list[str]]) -> str:
    header, *body = lines
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body))
