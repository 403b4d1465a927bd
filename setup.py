"""Compile every .pyx file under src. GRAFTWOOD_CHECKED=1 keeps Cython's run-time checks on."""

import os
import sys
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

checked = os.environ.get("GRAFTWOOD_CHECKED") == "1"

# Fused multiply-add rounds differently, and would make trees depend on the processor.
flags = ["/O2"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off"]

setup(
    ext_modules=cythonize(
        Extension(
            "*",
            ["src/**/*.pyx"],
            include_dirs=["src"],
            depends=glob("src/**/*.h", recursive=True),
            extra_compile_args=flags,
        ),
        build_dir="build/checked" if checked else "build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )
)
