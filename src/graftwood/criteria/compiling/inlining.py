"""Write a block scorer for each criterion in a source file, so that its methods are inlined.

The source is matched, not parsed, so every doubt is settled on the slow side. A class that is not
recognised here works all the same, through a call for each candidate.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from Cython.Build.Dependencies import strip_string_literals

# The built-in criteria that never read the rows of a candidate's side.
BASES = {
    *("Criteria", "ClassCounts", "GiniIndex", "Entropy", "SquaredError", "Poisson"),
    *("PartialPolynomial", "PartialLinear", "PartialQuadratic"),
}
INLINED = "n_statistics", "impurity", "proxy_improvement"
UNROLLED_CLASSES = range(2, 11)

# A statement, with the lines that are indented under it.
_CLASS = re.compile(r"^cdef +class +(\w+) *\( *([\w.]+) *\) *:(.*\n(?: .*\n)*)", re.M)
_START_NODE = re.compile(r"^( +)cdef +int +start_node\b.*\n(?:\1 .*\n)*", re.M)

# Code from anywhere else could read a summary's rows, unseen.
_LIBRARY = r"(?:(?:libc|libcpp|cython|numpy|scipy)(?:\.\w+)*|graftwood\.(?:criteria|splitters))"
_HARMLESS = re.compile(rf"\bfrom +{_LIBRARY} +cimport\b|^cimport +{_LIBRARY}( +as +\w+)? *$", re.M)
_FOREIGN = re.compile(r"\b(cimports?|include|extern)\b")
_TAKES_SUMMARY = r"\s*\.\s*(?:impurity|proxy_improvement|level_key|monotonic_value|start_\w+)\b"

_IMPORTS = """
cimport graftwood.criteria.base as _gw_base
cimport graftwood.criteria.blocks as _gw_blocks
cimport graftwood.simd as _gw_simd
"""
# With no indentation, which would have to match the file's tabs or spaces. GCC inlines the methods
# only if it has already resolved their addresses, in a function of its own.
_SCORER = """
cdef inline void _gw_loop_{label}(void* c, const _gw_base.Block* b) noexcept nogil: \
_gw_blocks.{call}
cdef _gw_simd.cloned_void _gw_score_{label}(void* c, const _gw_base.Block* b) noexcept nogil: \
_gw_loop_{label}(c, b)
_gw_base.register({name}, _gw_score_{label}, {reads_rows}, {n_classes})
"""


class _Class(NamedTuple):
    name: str
    base: str
    body: str


def with_scorers(source: bytes, declarations: bytes = b"") -> bytes:
    """Append the scorers, which leaves the line numbers of errors as they were.

    `declarations` is the text of the file's own .pxd.
    """
    code = _statements(source)
    lineages: dict[str, list[_Class]] = {}  # each class with its ancestors in the file
    for cls in map(_Class._make, _CLASS.findall(code)):
        base = cls.base.rpartition(".")[2]
        if (cls.base in lineages or base in {*BASES, "Splitter"}) and not _adds_arguments(cls):
            lineages[cls.name] = [cls, *lineages.get(cls.base, [])]
    shared = _CLASS.sub(lambda found: "" if found[1] in lineages else found[0], code)
    shared += _CLASS.sub(r"\3", _statements(declarations))
    classes = [lineage[0] for lineage in lineages.values()]
    scorers = [
        scorer
        for lineage in lineages.values()
        if not lineage[-1].base.endswith("Splitter")
        for scorer in _scorers(lineage, _may_read_rows(lineage, shared, classes))
    ]
    return source + "\n".join(["", _IMPORTS, *scorers]).encode() if scorers else source


def _scorers(lineage: list[_Class], reads_rows: bool) -> Iterator[str]:
    """One for any data, and one for each small number of classes if the code may loop over them."""
    name, code = lineage[0].name, "".join(cls.body for cls in lineage)
    methods = [f"<void*>{_definer(lineage, each)}.{each}" for each in INLINED]
    if lineage[-1].base.endswith("Criteria") and not re.search("proxy_improvement|include", code):
        methods[-1] = "NULL"
    arguments = ", ".join(["c", "b", *methods])
    scorer = partial(_SCORER.format, name=name, reads_rows=reads_rows)
    yield scorer(label=name, call=f"score_inlined({arguments})", n_classes=0)
    for n in UNROLLED_CLASSES if "n_classes" in code and not reads_rows else ():
        yield scorer(label=f"{n}_{name}", call=f"score_classes({arguments}, {n})", n_classes=n)


def _statements(source: bytes) -> str:
    """One statement to a line, with no comments, blank lines or text in strings."""
    text = re.sub(r"\r\n?", "\n", source.decode("utf-8-sig", errors="replace")).replace("\f", "")
    code = strip_string_literals(text.expandtabs() + "\n")[0]
    code = re.sub(r"#.*", "", code).replace("\\\n", " ")
    lines, depth = [], 0
    for line in filter(str.strip, code.split("\n")):
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        lines.append(line + (" " if depth else "\n"))
    return "".join(lines)


def _adds_arguments(cls: _Class) -> bool:
    """An override may add optional arguments, which the scorer would not pass."""
    return bool(re.search(rf"(?<![.\w])({'|'.join(INLINED)})\s*\(.*=.*\).*:", cls.body))


def _definer(lineage: list[_Class], method: str) -> str:
    """Cython calls a method directly only through the class that defines it.

    Naming a class that merely inherits it is slower, but passing over an override would be wrong.
    """
    may_define = re.compile(rf"(?<![.\w])({method}|include)\b")
    return next((cls for cls in lineage if may_define.search(cls.body)), lineage[0]).name


def _may_read_rows(lineage: list[_Class], shared: str, classes: list[_Class]) -> bool:
    """False only if nothing but `start_node` could read a summary's rows."""
    ancestors = "|".join({cls.name for cls in lineage} | BASES)
    own_call = re.compile(
        rf"(?<![.\w])(self|({ancestors})(?=\.\w+\( *self *[,)]))\.(?!start_|rows)\w+"
    )

    def scoring_code(classes: list[_Class]) -> str:
        return shared + "".join(own_call.sub("", _START_NODE.sub("", cls.body)) for cls in classes)

    code = scoring_code(lineage)
    if {cls.name for cls in classes} & set(re.findall(r"\w+", code)):  # it may hold one of them
        code = scoring_code(classes)
    return bool(
        re.search(rf"\.\s*rows\b|{_TAKES_SUMMARY}", code)
        or _FOREIGN.search(_HARMLESS.sub("", code))
    )
