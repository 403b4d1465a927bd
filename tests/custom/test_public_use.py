"""The causal and survival forests use only what the manual gives to users."""

import ast
import importlib
import re
from pathlib import Path

import pytest

import graftwood
from graftwood.custom import CustomForest, CustomTree
from graftwood.leaves import Leaf

SOURCE, DOCS = Path(graftwood.__file__).parent, Path(__file__).parents[2] / "docs"
PACKAGES = "causal", "survival"
#: Where each module's public names are described.
PAGES = {
    "graftwood": "*.md",
    "graftwood.criteria": "criteria.md",
    "graftwood.custom": "custom-forests.md",
}
LEAF_NAMES = {"Groups", "Leaf", "MeanLeaf", "Rows", "ShownNode"}
IMPORT = re.compile(r"^\s*from (\S+) (c?import) (\([^)]*\)|.*)", re.MULTILINE)
PRIVATE = re.compile(r"(?<!\w)_[a-z]\w*")


def files(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".py", ".pyx", ".pxd", ".pyi")]


def imports(text):
    for module, verb, names in IMPORT.findall(text):
        for name in re.findall(r"(\w+)(?: as \w+)?", re.sub("#.*", "", names)):
            yield module, verb, name
    for module in re.findall(r"^\s*c?import (\S+)", text, re.MULTILINE):
        if module != "graftwood":
            yield module, "import", ""
    for name in re.findall(r"(?<!from )\bgraftwood\.(\w+)", text):
        yield "graftwood", "import", name


def is_public(module, verb, name):
    if module not in PAGES:
        return module == "graftwood.leaves" and name in LEAF_NAMES
    if verb == "cimport":
        declared = imports((SOURCE / module.partition(".")[2] / "__init__.pxd").read_text("utf-8"))
        exported = [each for _, _, each in declared]
    else:
        exported = importlib.import_module(module).__all__
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob(PAGES[module]))
    return name in exported and re.search(rf"`@?{name}\b", manual) is not None


def private_imports(text, package):
    return [
        (module, name)
        for module, verb, name in imports(text)
        if module.startswith(("graftwood", "."))
        and not module.startswith(f"graftwood.{package}")
        and not is_public(module, verb, name)
    ]


@pytest.mark.parametrize("package", PACKAGES)
def test_only_public_names_are_imported(package):
    for path in files(SOURCE / package):
        assert private_imports(path.read_text("utf-8"), package) == [], path.name


@pytest.mark.parametrize("package", PACKAGES)
def test_no_private_member_is_used_or_overridden(package):
    """Whatever follows a dot, or is defined in a class, must be the package's own."""
    own, used = set(), set()
    for path in files(SOURCE / package):
        text = path.read_text("utf-8")
        used |= set(re.findall(r"[.\"'](_[a-z]\w*)", text))
        if path.suffix == ".py":
            classes = [each for each in ast.walk(ast.parse(text)) if isinstance(each, ast.ClassDef)]
            heads = (ast.unparse(line).split("(")[0] for cls in classes for line in cls.body)
            own |= {name for head in heads for name in PRIVATE.findall(head.split("=")[0])}
    assert used - own == set()
    assert own & {"_fitted", *dir(CustomForest), *dir(CustomTree), *dir(Leaf)} == set()


@pytest.mark.parametrize(
    "line",
    [
        "from graftwood.estimators.fitted import Fitted",
        "from graftwood.leaves import (\n    Leaf,\n    LeafModel,\n)",
        "from graftwood.custom import estimators",
        "from graftwood.memory cimport Buffer",
        "from graftwood.custom cimport data_of",
        "from ..ensemble import Sampler",
        "import graftwood.ensemble",
        "sampler = graftwood.ensemble.Sampler(3)",
    ],
)
def test_a_private_import_would_be_found(line):
    assert private_imports(line, "causal")
