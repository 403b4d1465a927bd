"""The names of a table's columns, and whether a later table has the same."""

import warnings
from collections import Counter
from typing import NamedTuple


class Header(NamedTuple):
    """What a table calls its columns."""

    names: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None  #: as text, if none is a string and so there are no names

    @classmethod
    def of(cls, labels: list) -> Header:
        texts = tuple(labels if set(map(type, labels)) == {str} else map(str, labels))
        if not any(isinstance(label, str) for label in labels):
            return cls(labels=texts)
        if len(set(texts)) < len(texts):
            raise ValueError(f"X has several columns named {Counter(texts).most_common()[0][0]!r}.")
        return cls(texts)


def check_header(fitted: Header, given: Header, warns: bool) -> None:
    if fitted == given:
        return
    old, new = fitted.names or fitted.labels, given.names or given.labels
    if old and new:
        if old == new:
            return
        are_comparable = bool(fitted.names) == bool(given.names) or not set(old).isdisjoint(new)
        if sorted(old) == sorted(new) or (
            are_comparable and not (_are_positions(fitted) or _are_positions(given))
        ):
            raise ValueError(_name_mismatch(old, new))
    if warns and (fitted.names or given.names):
        # The wording is scikit-learn's, which its checks and users' warning filters look for.
        warnings.warn(
            "X has feature names, but the model was fitted without feature names"
            if given.names
            else "X does not have valid feature names, but the model was fitted with feature names",
            stacklevel=5,
        )


def _are_positions(header: Header) -> bool:
    """Whether the labels are 0, 1, 2 and so on, which pandas gives to columns that have none."""
    return header.labels == tuple(map(str, range(len(header.labels or ()))))


def _name_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    problems = {
        "unseen at fit time:": sorted(set(given) - set(fitted)),
        "seen at fit time, yet now missing:": sorted(set(fitted) - set(given)),
    }
    if not any(problems.values()):
        moved = [f"{b} is where {a} was" for a, b in zip(fitted, given, strict=True) if a != b]
        problems = {"must be in the same order as they were in fit.": moved}
    lines = ["The feature names should match those that were passed during fit."]
    for problem, items in problems.items():
        if items:
            shown = items if len(items) <= 10 else [*items[:10], "..."]
            lines += [f"Feature names {problem}", *(f"- {item}" for item in shown)]
    return "\n".join(lines) + "\n"
