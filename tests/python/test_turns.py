"""Processes that share a GPU measure one at a time, with the others at rest."""

import json
import os
import subprocess
import sys

import pytest

from harness import statuses

gb = pytest.importorskip("gbrun")
ENV = {**os.environ, "PYTHONPATH": os.path.dirname(gb.__path__[0]), "CUDA_VISIBLE_DEVICES": ""}

# A file stands for work on the GPU while it lasts.
WORK = """import os, pathlib, sys, time, gbrun
from gbrun import _turns

def work():
    mine = pathlib.Path(f"{os.getpid()}.busy")
    mine.touch()
    time.sleep(0.002)
    others = [path for path in pathlib.Path().glob("*.busy") if path != mine]
    mine.unlink()
    return others

def alone():
    assert not work()

def work_and_measure(measure=gbrun.measure):
    for _ in range(10):
        work()
    measure(alone, target_samples=10, device="cpu")

def turn():
    return _turns.sharing(os.open("turns", os.O_RDWR | os.O_CREAT))
"""


def start(tmp_path, code):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", WORK + code]
    return subprocess.Popen(command, cwd=tmp_path, env=ENV, text=True, **pipes)


def finish(child):
    _, complaints = child.communicate(timeout=120)
    assert child.returncode == 0, complaints
    return complaints


def test_all_may_want_a_turn_at_once(tmp_path):
    code = "for _ in range(8):\n with turn(): work_and_measure()"
    assert list(map(finish, [start(tmp_path, code) for _ in range(3)])) == [""] * 3


def test_a_turn_ends_with_its_process(tmp_path):
    first = start(tmp_path, "with turn(): gbrun.measure(lambda: input('measuring\\n'))")
    assert first.stdout.readline() == "measuring\n"
    second = start(tmp_path, "with turn(): work_and_measure()")
    first.kill()
    first.communicate()
    assert finish(second) == ""


def test_a_measurement_may_hold_another_or_be_in_a_forked_child(tmp_path):
    code = """
with turn():
    inner = []
    gbrun.measure(lambda: inner or inner.append(work_and_measure()), target_samples=10)
    if not (child := os.fork()):
        os._exit(work_and_measure() or 0)
    assert os.waitpid(child, 0)[1] == 0
"""
    assert finish(start(tmp_path, code)) == ""


def test_a_test_that_never_ends_is_not_waited_for_for_ever(tmp_path):
    first = start(tmp_path, "with turn(): sys.stdin.read(print('working', flush=True))")
    assert first.stdout.readline() == "working\n"
    second = start(tmp_path, "_turns.PATIENCE = 0.01\nwith turn(): work_and_measure()")
    assert "measuring beside another test" in finish(second)
    finish(first)


TESTS = """
import pytest
@pytest.mark.parametrize("n", range(12))
def test_mixed(n, request):
    if n % 2:
        for _ in range(30): work()
    else:
        work_and_measure(request.getfixturevalue("gbrun").measure)
def test_crash(gbrun): gbrun.measure(lambda: os._exit(1))
def test_after(gbrun): work_and_measure(gbrun.measure)
"""


def test_the_workers_of_pytest_take_turns_and_one_may_die(tmp_path):
    pytest.importorskip("xdist")
    (tmp_path / "test_mine.py").write_text(WORK + TESTS)
    plugins = ["-p", "gbrun._pytest", "-p", "xdist.plugin", "-n", "3", "--gbrun-json=r.json"]
    env = {**ENV, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *plugins]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=120)
    assert b"1 failed, 13 passed" in done.stdout, done.stdout.decode()
    cases = json.loads((tmp_path / "r.json").read_text())["cases"]
    assert statuses(cases) == ["pass"] * 6 + ["error", "pass"]
