"""A tree in Graphviz's DOT language."""

import html
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TextIO

from graftwood.estimators import checks
from graftwood.inspection.boxes import MAX_LEVELS, Line, lines_below, lines_inside
from graftwood.inspection.captions import WHITE
from graftwood.inspection.outline import Node, outline


def export_graphviz(
    decision_tree: Any,
    out_file: str | os.PathLike | TextIO | None = None,
    *,
    max_depth: int | Literal["auto"] | None = None,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence | bool | None = None,
    label: Literal["all", "root", "none"] = "all",
    filled: bool = True,
    leaves_parallel: bool = False,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = True,
    special_characters: bool = True,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Sequence | None = None,
) -> str | None:
    """Write a tree in the DOT language, which `dot -Tsvg` draws.

    Parameters
    ----------
    decision_tree : estimator
        A fitted tree, or one of a forest's `estimators_`.
    out_file : path or text file, optional
        Where to write, in UTF-8. By default the text is returned.
    max_depth : int, "auto" or None, default=None
        How many levels of splits to show. "auto" shows as many as stay readable; None shows all.
    feature_names, class_names : sequence of str, optional
        In place of the training table's column names, and of `classes_`.
    label : {"all", "root", "none"}, default="all"
        Which nodes have words such as "rows" beside their numbers.
    filled : bool, default=True
        Colour the nodes by their prediction.
    impurity, node_ids : bool, default=False
        Add each node's impurity, or its number in `tree_`.
    proportion : bool, default=False
        Give only each node's share of the rows, without their count.
    rounded : bool, default=True
        Round the corners of the boxes.
    precision : int, default=3
        The decimals of thresholds, and the significant digits of predictions. Numbers get more
        where they would look alike.
    leaves_parallel : bool, default=False
        Put all the leaves in one row.
    rotate : bool, default=False
        Grow from left to right.
    special_characters : bool, default=True
        Write "≤" rather than "<=", and so on.
    fontname : str, default="helvetica"
        The typeface.
    fill_colors : sequence of matplotlib colours, optional
        One for each class. Light ones keep the text readable.

    Returns
    -------
    str, or None if `out_file` is given

    Examples
    --------
    >>> from graftwood import DecisionTreeRegressor, export_graphviz
    >>> tree = DecisionTreeRegressor().fit([[0], [1]], [2, 5])
    >>> export_graphviz(tree).startswith("digraph")
    True
    """
    nodes = outline(
        decision_tree,
        max_depth=max_depth,
        feature_names=feature_names,
        class_names=class_names,
        precision=precision,
        label=label,
        impurity=impurity,
        node_ids=node_ids,
        proportion=proportion,
        is_ascii=not special_characters,
        max_levels=MAX_LEVELS,
        fill_colors=fill_colors,
    ).nodes
    if set(fontname) & set('"\\<>&'):  # Graphviz copies the name into an SVG file unescaped
        checks.refuse("fontname", fontname, "the name of a font")
    font = f'fontname="{fontname}"'
    style = "filled,rounded" if rounded else "filled"
    statements = [
        f"graph [ordering=out, rankdir={'LR' if rotate else 'TB'}]",
        f'node [shape=box, style="{style}", color="#777777", fontsize=11, {font}]',
        f'edge [color="#777777", arrowhead=none, fontsize=10, {font}]',
    ]
    for number, node in nodes.items():
        statements += _statements(number, node, filled)
    if leaves_parallel:
        ends = "; ".join(str(number) for number, node in nodes.items() if node.split is None)
        statements.append(f"{{rank=same; {ends}}}")
    text = "digraph Tree {\n" + "".join(f"  {each};\n" for each in statements) + "}\n"

    if out_file is None:
        return text
    if isinstance(out_file, str | os.PathLike):
        Path(out_file).write_text(text, encoding="utf-8")
    else:
        out_file.write(text)
    return None


def _statements(number: int, node: Node, filled: bool) -> Iterator[str]:
    rows = _rows(lines_inside(node))
    if below := lines_below(node):
        rows += "<HR/>" + _rows(below)
    table = f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="2">{rows}</TABLE>'
    yield f'{number} [label=<{table}>, fillcolor="{node.caption.colour if filled else WHITE}"]'
    if node.split is not None:
        missing = ", all missing" if node.split.surrogates else ", missing"
        for side, child in enumerate(node.split.children):
            answer = ("yes", "no")[side] + missing * (side == node.split.missing_side)
            yield f'{number} -> {child} [label=" {answer} "]'


def _rows(lines: list[Line]) -> str:
    return "".join(f"<TR><TD>{_markup(line)}</TD></TR>" for line in lines)


def _markup(line: Line) -> str:
    # Graphviz expands \N, \G and the like even in HTML labels, and its lexer trips on "]".
    text = html.escape(line.text).replace("\\", "\\\\").replace("]", "&#93;")
    if line.is_bold:
        return f"<B>{text}</B>"
    return f'<FONT COLOR="#444444">{text}</FONT>' if line.is_faint else text
