"""The three ways to compile a criterion, each from a folder outside the checkout."""

import hashlib
import pickle
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from graftwood import criteria
from graftwood.criteria import CompileError, class_pickling, compile_criteria
from graftwood.criteria.compiling import compiler

PACKAGE = Path(criteria.__file__).parent
VARIANCE = """
from graftwood.criteria cimport Criteria, Summary

cdef class Variance(Criteria):
    cdef Py_ssize_t n_statistics(self) noexcept nogil:
        return 2

    cdef void row_statistics(self, Py_ssize_t row, double* out) noexcept nogil:
        out[0] = self.y[row, 0]
        out[1] = self.y[row, 0] ** 2

    cdef double impurity(self, const Summary* node) noexcept nogil:
        cdef double mean = node.sums[0] / node.weight
        return node.sums[1] / node.weight - mean * mean
"""
SETUP = """
from Cython.Build import cythonize
from setuptools import setup

setup(name="mine", packages=["mine"], ext_modules=cythonize("mine/variance.pyx"))
"""
UNPICKLE = "import pickle, sys; print(pickle.load(sys.stdin.buffer).evaluate([0, 4]))"


def test_several_processes_compile_at_once_and_later_ones_do_not(python, tmp_path):
    (tmp_path / "my-variance.pyx").write_text(VARIANCE)
    code = (
        "from graftwood.criteria import compile_criteria\n"
        "print(compile_criteria('my-variance.pyx').Variance().evaluate([0, 4]))"
    )
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: python("-c", code), range(2))) == ["4.0"] * 2
    assert python("-c", code, CC="no-such-compiler") == "4.0"
    assert [path.name for path in tmp_path.iterdir()] == ["my-variance.pyx"]


def test_a_change_to_an_included_file_recompiles(compiler_cache, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "main.pyx").write_text('include "parts/value.pxi"\nvalue = VALUE + OWN')
    (tmp_path / "main.pxd").write_text("cdef enum:\n    OWN = 10")
    (tmp_path / "parts/value.pxi").write_text('cdef extern from "value.h":\n    int VALUE')
    for value in 1, 2:
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        assert compile_criteria(tmp_path / "main.pyx").value == 10 + value
    assert compile_criteria(tmp_path / "main.pyx") is compile_criteria(tmp_path / "main.pyx")


def test_the_cache_depends_on_versions(monkeypatch):
    before = compiler.cache_folder()
    monkeypatch.setattr("numpy.__version__", "99")
    assert compiler.cache_folder() != before


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
def test_where_the_cache_is(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GRAFTWOOD_CACHE", "~/mine")
    assert compiler.cache_folder().parent == tmp_path / "mine"
    monkeypatch.delenv("GRAFTWOOD_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert compiler.cache_folder().parent == tmp_path / "xdg/graftwood"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert compiler.cache_folder().parent == tmp_path / ".cache/graftwood"


def test_a_cache_that_cannot_be_written(monkeypatch, tmp_path):
    (tmp_path / "new.pyx").write_text("value = 1")
    monkeypatch.setenv("GRAFTWOOD_CACHE", str(tmp_path / "new.pyx/cache"))
    with pytest.raises(CompileError, match=r"Could not write to .* Set .* GRAFTWOOD_CACHE"):
        compile_criteria(tmp_path / "new.pyx")


def test_no_compiler(compiler_cache, monkeypatch, tmp_path):
    (tmp_path / "uncompiled.pyx").write_text("value = 1")
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(CompileError, match=r"no-such-compiler(?s:.*)needs a C compiler"):
        compile_criteria(tmp_path / "uncompiled.pyx")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ncdef int x = nonsense", r"wrong.pyx:2:\d+: undeclared name not builtin: nonsense"),
        ('cdef extern from "absent.h":\n    pass', "absent.h"),
    ],
)
def test_the_compilers_message_is_shown(compiler_cache, tmp_path, source, message):
    (tmp_path / "wrong.pyx").write_text(source)
    with pytest.raises(CompileError, match=message):
        compile_criteria(tmp_path / "wrong.pyx")


def test_a_wrong_path(tmp_path):
    with pytest.raises(FileNotFoundError):
        compile_criteria(tmp_path / "absent.pyx")
    with pytest.raises(ValueError, match=r"\.pyx file"):
        compile_criteria(VARIANCE)


def test_a_class_loads_by_name_on_the_same_machine(python, sound):
    code = UNPICKLE.replace(".evaluate", "().evaluate")
    assert python("-c", code, stdin=pickle.dumps(sound.Variance)) == "4.0"
    assert pickle.loads(pickle.dumps(class_pickling.portable(sound.Variance))) is sound.Variance


def test_a_pickle_carries_its_source_to_another_machine(python, sound, tmp_path):
    pickled, empty = pickle.dumps(sound.PublicAlpha(alpha=2)), str(tmp_path / "other cache")
    assert python("-c", UNPICKLE, stdin=pickled, GRAFTWOOD_CACHE=empty) == "8.0"


def test_a_notebook_cell_and_its_pickle(python, tmp_path):
    cells = (
        "%load_ext cython",
        "%%cython\n" + VARIANCE,
        "import pickle, pathlib; pathlib.Path('saved').write_bytes(pickle.dumps(Variance()))",
    )
    code = (
        "from IPython.core.interactiveshell import InteractiveShell\n"
        f"for cell in {cells!r}: InteractiveShell.instance().run_cell(cell).raise_error()"
    )
    folder = str(tmp_path / "ipython")
    assert "warning" not in python("-c", code, IPYTHONDIR=folder, XDG_CACHE_HOME=folder).lower()
    assert python("-c", UNPICKLE, stdin=(tmp_path / "saved").read_bytes()) == "4.0"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").touch()
    (tmp_path / "mine/variance.pyx").write_text(VARIANCE)
    (tmp_path / "setup.py").write_text(SETUP)


def test_a_package_of_ones_own(python, project):
    python("setup.py", "build_ext", "--inplace")
    code = "from mine.variance import Variance; print(Variance().evaluate([0, 4]))"
    assert python("-c", code) == "4.0"


def test_a_module_built_for_another_layout_asks_to_be_recompiled(python, project, tmp_path):
    other = tmp_path / "other/graftwood/criteria"
    other.mkdir(parents=True)
    (other.parent / "__init__.pxd").touch()
    for path in PACKAGE.glob("*.pxd"):
        shutil.copy(path, other)
    base = re.sub(r"Layout\d+", "Layout0", (other / "extension.pxd").read_text())
    (other / "extension.pxd").write_text(re.sub(r".*cdef const double.* X\n", "", base))
    python("setup.py", "build_ext", "--inplace", PYTHONPATH=str(tmp_path / "other"))
    with pytest.raises(AssertionError, match=r"ImportError: .*Layout0.*recompile"):
        python("-c", "import mine.variance")


def test_a_change_of_layout_has_a_new_number():
    """If this fails, rename the Layout class in extension.pxd and .pyx, and record it here."""
    public = [
        "extension",
        "../splitters/base",
        "scanned",
        *re.findall(r"criteria\.(\w+) cimport", read("__init__")),
    ]
    declarations = "".join(re.sub(r"#.*|\s", "", read(name)) for name in sorted(set(public)))
    layout = re.search(r"Layout\d+", declarations)[0]
    assert (layout, hashlib.sha256(declarations.encode()).hexdigest()[:8]) == (
        "Layout2",
        "9f05cd6f",
    )


def read(name):
    return (PACKAGE / f"{name}.pxd").read_text()
