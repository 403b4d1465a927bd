"""Compile every .pyx file under src. GRAFTWOOD_CHECKED=1 keeps Cython's run-time checks on."""

import os
import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("GRAFTWOOD_CHECKED") == "1"

# Fused multiply-add rounds differently, and would make trees depend on the processor.
flags = ["-O1" if checked else "-O3", "-ffp-contract=off", "-g1"]
# These let criteria be inlined in their block scorers, and conditions become vector masks.
flags += ["-fno-math-errno", "-fno-trapping-math", "-fvisibility=hidden"]
if sys.platform == "win32":
    flags = ["/O2"]

# One copy of Cython's memoryview code for all modules cuts the build time by two thirds.
runtime = Extension("graftwood._cython_runtime", sources=[])
modules = Extension(
    "*",
    ["src/**/*.pyx"],
    include_dirs=["src"],
    extra_compile_args=flags,
)

if __name__ == "__main__":  # Cython's worker processes import this file
    setup(
        ext_modules=cythonize(
            [modules, runtime],
            build_dir="build/checked" if checked else "build/cython",
            nthreads=os.cpu_count(),
            include_path=["src"],
            shared_utility_qualified_name=runtime.name,
            compiler_directives={
                "language_level": 3,
                "boundscheck": checked,
                "initializedcheck": checked,
                "wraparound": False,
                "cdivision": True,
                "auto_pickle": False,
                "show_performance_hints": not checked,
            },
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
