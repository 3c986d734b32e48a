"""Fixtures that drive the real program. GBRUN_BUILD names the build folder, if it is not build/."""

import functools
import os
import subprocess
import sys

import pytest

from harness import BUILD, Gbrun
from judging import Judge

# A package that is installed comes first.
sys.path.append(str(BUILD / "python"))

PROGRAMS = ["gbrun", pytest.param("gbrun_sanitized", marks=pytest.mark.slow)]


@functools.lru_cache
def devices():
    return subprocess.run([BUILD / "gbrun", "devices"], capture_output=True, text=True).stdout


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests that are marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real GPU")
    config.addinivalue_line("markers", "slow: skipped with --quick")
    config.addinivalue_line("markers", "toolkit: needs a build with the CUDA Toolkit")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and item.config.getoption("quick"):
        pytest.skip("it is slow; `tests/run --all` runs it")
    if item.get_closest_marker("gpu") and "cuda:0" not in devices():
        pytest.skip("there is no GPU")
    if item.get_closest_marker("toolkit") and "without the CUDA Toolkit" in devices():
        pytest.skip("the build has no CUDA Toolkit")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    # The leak checker can misjudge where a loaded library's thread-local data lies, and crash.
    os.environ["ASAN_OPTIONS"] = (
        "handle_segv=0:handle_abort=0:allocator_may_return_null=1:intercept_tls_get_addr=0"
    )
    for name in ["NO_COLOR", "GBRUN_CACHE_MB", "COLUMNS"]:
        os.environ.pop(name, None)


@pytest.fixture(params=PROGRAMS)
def gbrun(request, tmp_path):
    """On a machine that shows no GPU, with and without sanitizers."""
    return Gbrun(request.param, tmp_path, CUDA_VISIBLE_DEVICES="")


@pytest.fixture
def plain(tmp_path):
    """The same without sanitizers, for what is slow."""
    return Gbrun("gbrun", tmp_path, CUDA_VISIBLE_DEVICES="")


@pytest.fixture(params=PROGRAMS)
def standin(request, tmp_path):
    if not (BUILD / "standin/libcuda.so.1").exists():
        pytest.skip("the build has no CUDA Toolkit")
    return Gbrun(request.param, tmp_path, LD_LIBRARY_PATH=str(BUILD / "standin"))


@pytest.fixture
def gb():
    return pytest.importorskip("gbrun")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def gpu(tmp_path):
    return Gbrun("gbrun", tmp_path)


@pytest.fixture(params=["plain", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def judge(device):
    """The same, with a Python that has PyTorch."""
    return Judge(device)
