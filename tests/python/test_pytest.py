"""The pytest plug-in: its fixture, and its gate against a baseline."""

import json
import os
import subprocess
import sys

import pytest

from harness import statuses

gb = pytest.importorskip("gbrun")

TESTS = """import pytest
@pytest.mark.parametrize("n", [1, 2])
def test_a(gbrun, n): gbrun.measure(int, target_samples=20)
def test_b(gbrun): gbrun.measure(int, target_samples=20)
"""
SAME_FILE = ["--gbrun-json=old.json", "--gbrun-baseline=./old.json"]


@pytest.fixture(params=["alone", "with workers"])
def run(request, tmp_path):
    """Runs pytest on a file's text, and returns what it printed."""
    package = os.path.dirname(gb.__path__[0])
    env = {**os.environ, "PYTHONPATH": package, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-Bm", "pytest", "-p", "gbrun._pytest"]
    if request.param == "with workers":
        pytest.importorskip("xdist")
        command += ["-p", "xdist.plugin", "-n", "2"]

    def run(*args, text=TESTS, code=0):
        (tmp_path / "test_mine.py").write_text(text)
        done = subprocess.run(
            [*command, *args], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def cases(path):
    return json.loads(path.read_text())["cases"]


def rewritten(path, factor, device=None):
    """With every time so many times as long, and as certain as can be."""
    results = json.loads(path.read_text())
    for case in results["cases"]:
        for m in case["measurements"]:
            m.update(dict.fromkeys(["median", "ci_lo", "ci_hi"], factor * m["median"]))
    results["devices"][0].update({"name": device} if device else {})
    path.write_text(json.dumps(results))
    return path.read_text()


@pytest.fixture
def old(run, tmp_path):
    assert "test_mine.py::test_a[2] on the CPU" in run("--gbrun-json=old.json")
    assert [c["id"] for c in cases(tmp_path / "old.json")] == ["test_a[1]", "test_a[2]", "test_b"]
    return tmp_path / "old.json"


def test_a_regression_fails_the_run_and_the_baseline_is_kept(run, old):
    before = rewritten(old, 1e-3)
    said = run(*SAME_FILE, code=1)
    assert "slower than the baseline" in said and "old.json.new" in said
    assert old.read_text() == before
    assert statuses(cases(old.with_suffix(".json.new"))) == ["miss"] * 3
    assert "passes against" in run("--gbrun-baseline=old.json", "--gbrun-tolerance=1e9")


def test_a_run_of_some_tests_updates_those_and_keeps_the_rest(run, old):
    rewritten(old, 1e3)
    before = [c["measurements"][0]["median"] for c in cases(old)]
    assert "improved" in run(*SAME_FILE, "-k", "2")
    after = {c["id"]: c["measurements"][0]["median"] for c in cases(old)}
    assert [after["test_a[1]"], after["test_b"]] == pytest.approx(before[::2])
    assert after["test_a[2]"] < before[1] / 2


def test_a_baseline_that_cannot_be_compared_fails_and_loses_nothing(run, old):
    before = rewritten(old, 1, device="another card")
    assert "was measured on another card" in run(*SAME_FILE, code=1)
    assert "is left as it is" in run(*SAME_FILE, text="def test_c(): pass", code=1)
    assert old.read_text() == before and len(cases(old.with_suffix(".json.new"))) == 3


def test_a_bad_baseline_is_refused_before_any_test_runs(run, tmp_path):
    for name in ["nonesuch.json", "test_mine.py"]:
        said = run(f"--gbrun-baseline={name}", text="open('ran', 'w')", code=4)
        assert "--gbrun-baseline" in said and name in said and not (tmp_path / "ran").exists()


FIXTURE = """import gbrun as package, pytest
from gbrun import _measure
def test_names(gbrun, monkeypatch):
    monkeypatch.setattr(package, "__all__", [*package.__all__, "later"])
    monkeypatch.setattr(package, "later", 7, raising=False)
    own = [name for name in package.__all__ if getattr(gbrun, name) is not getattr(package, name)]
    assert own == ["contrast", "measure"] and not hasattr(gbrun, "nonesuch")
def test_backward(gbrun, monkeypatch):
    c = package.contrast({"a": int, "b": int}, target_samples=12)
    c.set_backward(package.contrast({"a backward": int, "b backward": int}, target_samples=12))
    monkeypatch.setattr(_measure, "contrast", lambda *_, **__: c)
    gbrun.contrast({})
def test_skipped(gbrun): pytest.skip()
"""


def test_the_fixture_has_all_that_the_package_has_and_stores_backward_passes(run, tmp_path):
    assert "b backward" in run("--gbrun-json=r.json", text=FIXTURE)
    _, case = cases(tmp_path / "r.json")
    assert [m["name"] for m in case["measurements"]] == ["a", "b", "a backward", "b backward"]
