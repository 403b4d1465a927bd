import os
import subprocess
import sys
from pathlib import Path

import pytest

import graftwood
from graftwood.criteria import compile_criteria

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def sound(compiler_cache):
    return compile_criteria(HERE / "sound.pyx")


@pytest.fixture(scope="session")
def broken(compiler_cache):
    return compile_criteria(HERE / "broken.pyx")


@pytest.fixture
def python(tmp_path, compiler_cache):
    """Run Python in a folder outside the checkout, and return what it prints."""

    def run(*arguments, stdin=b"", **variables):
        path = {"PYTHONPATH": str(Path(graftwood.__file__).parents[1])}
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | path | variables,
            input=stdin,
            capture_output=True,
        )
        assert result.returncode == 0, result.stdout.decode() + result.stderr.decode()
        return result.stdout.decode().strip()

    return run
