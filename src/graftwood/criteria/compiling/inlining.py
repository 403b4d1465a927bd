"""Write a block scorer for each criterion in a source file, so that its methods are inlined.

A class that is not recognised here works all the same, through a call for each candidate.
"""

import re
from typing import NamedTuple

from Cython.Build.Dependencies import strip_string_literals

BASES = {
    *("Criteria", "ClassCounts", "GiniIndex", "Entropy", "SquaredError", "Poisson"),
    *("PartialPolynomial", "PartialLinear", "PartialQuadratic"),
}

# Code from anywhere else could read a summary's rows, unseen.
_HARMLESS = r"(libc|libcpp|cython|numpy|scipy)\b|graftwood\.(criteria|randomness|splitters)\s"
_FOREIGN = re.compile(
    rf"^\s*(from\s+(?!{_HARMLESS})\S+\s+cimport|cimport\s+(?!{_HARMLESS})|include\s|cdef\s+extern)",
    re.MULTILINE,
)
# A statement, with the lines that are indented under it.
_CLASS = re.compile(r"^cdef +class +(\w+) *\( *(?:\w+\.)*(\w+) *\) *:.*\n(?:[ \t].*\n|\n)*", re.M)
_START_NODE = re.compile(r"^([ \t]+)cdef +int +start_node\b.*\n(?:\1[ \t)].*\n|[ \t]*\n)*", re.M)

_IMPORTS = """
cimport graftwood.criteria.base as _gw_base
cimport graftwood.criteria.blocks as _gw_blocks
cimport graftwood.simd as _gw_simd
"""
_SCORER = """
cdef _gw_simd.cloned_void _gw_score_{name}(void* c, const _gw_base.Block* block) noexcept nogil:
    _gw_blocks.score_inlined(
        c, block, <void*>{n_statistics}.n_statistics, <void*>{impurity}.impurity,
        <void*>{proxy_improvement}.proxy_improvement,
    )
_gw_base.register({name}, _gw_score_{name}, {reads_rows})
"""


class _Class(NamedTuple):
    name: str
    base: str
    code: str


def with_scorers(source: bytes) -> bytes:
    """Append the scorers, which leaves the line numbers of errors as they were."""
    code = strip_string_literals(source.decode(errors="replace").replace("\r", "") + "\n")[0]
    code = re.sub("#.*", "", code)
    criteria: dict[str, list[_Class]] = {}  # each with its ancestors in the file, nearest first
    for found in _CLASS.finditer(code):
        cls = _Class(found[1], found[2], found[0])
        if cls.base in criteria or cls.base in BASES:
            criteria[cls.name] = [cls, *criteria.get(cls.base, [])]
    shared = _CLASS.sub(lambda found: "" if found[1] in criteria else found[0], code)
    scorers = [
        _SCORER.format(
            name=name,
            reads_rows=_may_read_rows(lineage, shared, set(criteria)),
            **{m: _definer(lineage, m) for m in ("n_statistics", "impurity", "proxy_improvement")},
        )
        for name, lineage in criteria.items()
    ]
    return source + "\n".join(["", _IMPORTS, *scorers]).encode() if scorers else source


def _definer(lineage: list[_Class], method: str) -> str:
    """Cython calls a method directly only through the class that defines it."""
    defines = re.compile(rf"^[ \t]+cdef\b[\w *]*\b{method} *\(", re.MULTILINE)
    return next((cls for cls in lineage if defines.search(cls.code)), lineage[0]).name


def _may_read_rows(lineage: list[_Class], shared: str, criteria: set[str]) -> bool:
    """False only if nothing but `start_node` could read a summary's rows."""
    code = shared + "".join(_START_NODE.sub("", cls.code) for cls in lineage)
    own = {cls.name for cls in lineage}
    receivers = set(re.findall(r"(\w*)\s*\.\s*(?:impurity|proxy_improvement|level_key)\b", code))
    return bool(
        re.search(r"\.\s*rows\b", code)
        or _FOREIGN.search(code)
        or receivers - own - BASES - {"self"}
        or set(re.findall(r"\w+", code)) & (criteria - own)
    )
