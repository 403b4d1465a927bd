"""Compile a Cython file of criteria, once, and import it."""

import hashlib
import importlib.metadata
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path

from graftwood.criteria.compiling.inlining import with_scorers

PACKAGE = "graftwood.criteria.compiled"
_ROOT = Path(__file__).resolve().parents[2]  # the package
_SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
_INCLUDABLE = (".pxd", ".pxi", ".h", ".hpp", ".c", ".cpp")

# In a process of its own, since Cython and setuptools keep global state and print their errors.
_SETUP = """
import sys
from Cython.Build import cythonize
from setuptools import Extension, setup

name, source, *folders = sys.argv[1:]
# Hidden methods are called directly, and not through the table for shared libraries.
flags = [] if sys.platform == "win32" else ["-fvisibility=hidden"]
extension = Extension(name, [source], include_dirs=folders, extra_compile_args=flags)
modules = cythonize(extension, include_path=folders, language_level=3, quiet=True)
setup(packages=[], ext_modules=modules, script_args=["-q", "build_ext", "--build-lib", "built"])
"""
_NEEDS_A_COMPILER = """
This needs a C compiler: build-essential on Debian or Ubuntu, `xcode-select --install` on macOS, or
the Microsoft C++ Build Tools on Windows. A NumpyCriteria needs none."""


class CompileError(ImportError):
    """A criterion could not be compiled. The message is the compiler's."""


class Source(NamedTuple):
    """A .pyx file's name, and the contents of it and of the local files that it includes."""

    main: str
    files: dict[str, bytes]

    @property
    def own_pxd(self) -> str:
        return Path(self.main).with_suffix(".pxd").name


sources: dict[str, Source] = {}  # of the modules imported so far, by name
_lock = threading.RLock()


def compile_criteria(path: str | os.PathLike[str]) -> ModuleType:
    """Compile a Cython file and return it as a module.

    Each criterion in it gets a loop of its own for scoring splits, with its methods inlined. So it
    runs faster than the same code in a ``%%cython`` cell or a package.

    The result is cached by the source, the local files that it includes, and the versions of
    Python, Cython, NumPy and graftwood. Any number of processes may call this at once. The cache
    is the folder named by ``GRAFTWOOD_CACHE``, or else the platform's usual one, such as
    ``~/.cache/graftwood``.

    Parameters
    ----------
    path : str or path
        A ``.pyx`` file.

    Returns
    -------
    module
        Its classes are criteria or splitters, for `criterion=` or `splitter=`.

    Raises
    ------
    CompileError
        With the message of Cython or the C compiler, or if there is no compiler, or if the cache
        cannot be written.

    See Also
    --------
    check_criteria : Test a criterion against brute force.
    graftwood.criteria.NumpyCriteria : A criterion that needs no compiler.

    Examples
    --------
    With the README's example saved as ``variance.pyx``:

    >>> from graftwood import RandomForestRegressor, compile_criteria
    >>> Variance = compile_criteria("variance.pyx").Variance  # doctest: +SKIP
    >>> forest = RandomForestRegressor(criterion=Variance)  # doctest: +SKIP
    """
    path = Path(path)
    if path.suffix != ".pyx":
        raise ValueError(f"compile_criteria takes the path of a .pyx file, not {str(path)!r}")
    return load(_read(path))


def load(source: Source) -> ModuleType:
    """Return the module that has this source, compiling it if need be."""
    stem = re.sub(r"\W|^(?=\d)", "_", Path(source.main).stem, flags=re.ASCII)
    name = f"{PACKAGE}.{stem}_{_digest(sorted(source.files.items()))}"
    with _lock:
        if name not in sys.modules:
            binary = cache_folder() / (name.rpartition(".")[2] + _SUFFIX)
            if not binary.exists():
                _build(name, source, binary)
            import_file(name, binary)
        sources[name] = source
        return sys.modules[name]


def import_file(name: str, path: str | Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules[name] = module
    return module


def cache_folder() -> Path:
    """Return the folder of the binaries that suit this installation."""
    root = os.environ.get("GRAFTWOOD_CACHE") or user_cache_path("graftwood", appauthor=False)
    versions = [
        distribution.version
        for name in ("Cython", "graftwood")
        for distribution in importlib.metadata.distributions(name=name)
    ]
    patterns = "criteria/*.pxd", "criteria/compiling/*.py", "splitters/*.pxd", "simd.*"
    interface = [path.read_bytes() for each in patterns for path in sorted(_ROOT.glob(each))]
    digest = _digest([_SUFFIX, np.__version__, versions, interface, _flags()])
    return Path(os.path.expanduser(root)).absolute() / digest


def _flags() -> str:
    # Fused multiply-add rounds differently, and would make trees depend on the processor.
    vectors = "-fno-math-errno -fno-trapping-math"
    return f"-O3 -g0 -fwrapv -ffp-contract=off {vectors} {os.environ.get('CFLAGS', '')}"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _read(path: Path) -> Source:
    """Collect the file and, in turn, every neighbour that is mentioned in what was collected."""
    files = {path.name: path.read_bytes()}
    pending = [(Path(), files[path.name] + b" " + os.fsencode(path.stem))]
    while pending:
        folder, text = pending.pop()
        for word in set(re.findall(r"\w[\w./-]*", text.decode(errors="replace"))):
            for file in folder / word, Path(word), Path(word.replace(".", "/") + ".pxd"):
                is_new = file.as_posix() not in files and ".." not in file.parts
                if is_new and file.suffix in _INCLUDABLE and os.path.isfile(path.parent / file):
                    files[file.as_posix()] = (path.parent / file).read_bytes()
                    pending.append((file.parent, files[file.as_posix()]))
    return Source(path.name, files)


def _private_folder(cache: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=cache)
    except OSError as error:
        raise CompileError(
            f"Could not write to {cache}, where compiled criteria are kept ({error.strerror}). Set "
            "the environment variable GRAFTWOOD_CACHE to a folder that you can write to."
        ) from error


def _build(name: str, source: Source, binary: Path) -> None:
    """Build with scorers, or if they are what the compiler objects to, as the user wrote it."""
    plain = source.files[source.main]
    inlined = with_scorers(plain, source.files.get(source.own_pxd, b""))
    if inlined != plain:
        with suppress(CompileError):
            return _compile(
                name, Source(source.main, source.files | {source.main: inlined}), binary
            )
    return _compile(name, source, binary)


def _compile(name: str, source: Source, binary: Path) -> None:
    """Build in a private folder and publish by renaming, so that nobody sees half a file."""
    location = name.replace(".", "/")
    with _private_folder(binary.parent) as folder:
        for file, text in source.files.items():
            target = Path(folder, location + ".pxd" if file == source.own_pxd else file)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(text)
        includes = [".", str(_ROOT.parent), np.get_include()]
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        run = subprocess.run(
            [sys.executable, "-c", _SETUP, name, source.main, *includes],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": search_path, "CFLAGS": _flags()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if run.returncode != 0:
            # Cython's hints and its own traceback would bury the message.
            message = re.sub(r"(?m)^(performance hint.*\n|Traceback (?s:.*))", "", run.stdout)
            if not re.search(r"\.\w+(:\d+|\(\d+\))", message):  # no line of code is to blame
                message = (message or run.stdout) + _NEEDS_A_COMPILER
            raise CompileError(f"Could not compile {source.main}:\n{message}")
        if not binary.exists():
            Path(folder, "built", location + _SUFFIX).replace(binary)
