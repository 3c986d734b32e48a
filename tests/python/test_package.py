"""The wheel as it is installed: the package, its command and its pytest plug-in."""

import json
import subprocess
import sys

import pytest

from harness import ROOT, Gbrun, run, statuses

pytestmark = pytest.mark.slow

TESTS = """
import numpy as np, pytest

@pytest.mark.parametrize("n", [100, 200])
def test_twice(gbrun, n):
    x = np.arange(n) + 1.0
    gbrun.measure(lambda: x + x, returns=2 * x, target_samples=20)

class TestSides:
    def test_both(self, gbrun):
        gbrun.contrast({"a": int, "b": float}, target_samples=20)

def test_wrong(gbrun):
    gbrun(lambda: np.zeros(3), returns=np.ones(3))

def test_too_slow(gbrun):
    assert gbrun(int, target_samples=20).median < 0, "\\0\\udcff"

def test_skipped(gbrun):
    pytest.skip()

def test_unrelated():
    assert True
"""


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("é x")
    run(sys.executable, "-m", "venv", "--system-site-packages", folder)
    pip = [folder / "bin/python", "-m", "pip"]
    run(*pip, "wheel", "--config-settings=cmake.define.GBRUN_CUDA=OFF", "-w", folder, ROOT)
    [wheel] = folder.glob("gbrun-*-cp310-abi3-*.whl")
    run(*pip, "install", "--no-index", wheel)
    return folder


def test_the_command_has_its_scripts(venv, tmp_path):
    results = Gbrun(venv / "bin/gbrun", tmp_path).results("matmul_sweep.lua", "--timeout", "0.01")
    assert results["files"] and all(path.startswith(str(venv)) for path in results["files"])


def test_importing_it_imports_no_framework(venv, tmp_path):
    code = (
        "import gbrun, sys; print(gbrun.__file__, 'numpy' in sys.modules, gbrun.do_bench(int) > 0)"
    )
    assert run(venv / "bin/python", "-c", code, cwd=tmp_path).startswith(str(venv))
    assert run(venv / "bin/python", "-c", code, cwd=tmp_path).endswith("False True\n")


def test_free_threaded_python_is_refused(venv, tmp_path):
    code = "import sys; sys.abiflags = 't'; import gbrun"
    done = subprocess.run([venv / "bin/python", "-c", code], cwd=tmp_path, capture_output=True)
    assert b"ImportError: gbrun does not work with free-threaded Python" in done.stderr


def test_type_checkers_find_its_types(venv):
    [package] = venv.glob("lib/*/site-packages/gbrun")
    assert (package / "py.typed").is_file() and (package / "_engine.pyi").is_file()


def test_the_fixture_writes_results_that_gbrun_reads(venv, tmp_path):
    gbrun = Gbrun(venv / "bin/gbrun", tmp_path)
    gbrun.write("test_mine.py", TESTS)
    pytest_ = [venv / "bin/python", "-m", "pytest", "--gbrun-json", "out/r.json"]
    done = subprocess.run(pytest_, cwd=tmp_path, capture_output=True, errors="replace")
    assert "2 failed, 4 passed, 1 skipped" in done.stdout, done.stdout + done.stderr
    assert "test_mine.py::test_twice[100] on the CPU" in done.stdout
    cases = json.loads(gbrun.read("out/r.json"))["cases"]
    assert statuses(cases) == ["pass", "pass", "pass", "wrong", "error"]
    assert [cases[1][key] for key in ("script", "bench", "id", "params")] == [
        "test_mine.py",
        "test_twice",
        "test_twice[200]",
        {"n": 200},
    ]
    assert cases[0]["measurements"][0]["proved"] and "verdict" in cases[2]["measurements"][1]
    assert "test_twice" in gbrun("report", "out/r.json", "--html", "r.html").out
    assert "4 unchanged" in gbrun("compare", "out/r.json", "out/r.json", code=3).out


def test_the_command_names_pips_nvidia_folders(venv, tmp_path):
    gbrun = Gbrun(venv / "bin/gbrun", tmp_path, PYTHONPATH="site", GBRUN_CUDA_ROOTS="/mine")
    gbrun.write("site/nvidia/cu13/lib/libnvrtc.so.13", "")
    gbrun.script('print(os.getenv "GBRUN_CUDA_ROOTS"); gb.bench { name = "b", run = tostring }')
    assert f"/mine:{tmp_path}/site/nvidia/cu13" in gbrun("s.lua").text


def test_the_command_runs_python_with_its_own_interpreter(venv, tmp_path):
    gbrun = Gbrun(venv / "bin/gbrun", tmp_path)
    gbrun.write("bench_a.py", "import gbrun, sys\n@gbrun.bench\ndef b(): print('in', sys.prefix)")
    assert f"in {venv}" in gbrun("bench_a.py").text
