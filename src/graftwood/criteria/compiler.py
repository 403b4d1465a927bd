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
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

PACKAGE = "graftwood.criteria.compiled"
_HERE = Path(__file__).resolve().parent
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


class CompileError(ImportError):
    """A criterion could not be compiled. The message is the compiler's."""


class Source(NamedTuple):
    """A .pyx file's name, and the contents of it and of the local files that it includes."""

    main: str
    files: dict[str, bytes]


sources: dict[str, Source] = {}  # of the modules imported so far, by name
_lock = threading.RLock()


def compile_criteria(path: str | os.PathLike[str]) -> ModuleType:
    """Compile a Cython file and return it as a module.

    The result is cached by the source, the local files that it includes, and the versions of
    Python, Cython, NumPy and graftwood. Any number of processes may call this at once. The cache
    is the folder named by ``GRAFTWOOD_CACHE``, or else ``~/.cache/graftwood``.

    Parameters
    ----------
    path : str or path
        A ``.pyx`` file.

    Returns
    -------
    module

    Raises
    ------
    CompileError
        With the message of Cython or the C compiler.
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
    root = os.environ.get("GRAFTWOOD_CACHE") or Path.home() / ".cache" / "graftwood"
    versions = [
        distribution.version
        for name in ("Cython", "graftwood")
        for distribution in importlib.metadata.distributions(name=name)
    ]
    interface = [path.read_bytes() for path in sorted(_HERE.glob("*.pxd"))]
    return Path(root).absolute() / _digest([_SUFFIX, np.__version__, versions, interface, _flags()])


def _flags() -> str:
    # Fused multiply-add rounds differently, and would make trees depend on the processor.
    return f"-O3 -g0 -fwrapv -ffp-contract=off {os.environ.get('CFLAGS', '')}"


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


def _build(name: str, source: Source, binary: Path) -> None:
    """Build in a private folder and publish by renaming, so that nobody sees half a file."""
    binary.parent.mkdir(parents=True, exist_ok=True)
    location = name.replace(".", "/")
    own_pxd = Path(source.main).with_suffix(".pxd").name
    with tempfile.TemporaryDirectory(dir=binary.parent) as folder:
        for file, text in source.files.items():
            target = Path(folder, location + ".pxd" if file == own_pxd else file)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(text)
        includes = [".", str(_HERE.parents[1]), np.get_include()]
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
            raise CompileError(f"Could not compile {source.main}:\n{message or run.stdout}")
        if not binary.exists():
            Path(folder, "built", location + _SUFFIX).replace(binary)
