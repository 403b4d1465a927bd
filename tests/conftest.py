from pathlib import Path

import pytest

from graftwood import compile_criteria

pytest.register_assert_rewrite("oracle")


@pytest.fixture(scope="session")
def compiler_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAFTWOOD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CFLAGS", "-O0")  # compiles several times faster
        yield


@pytest.fixture(scope="session")
def papers(compiler_cache):
    return compile_criteria(Path(__file__).with_name("papers.pyx"))
