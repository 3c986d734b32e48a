"""scripts/run and tests/run, in a checkout of their own and with mocks for all that they call."""

import os
import shutil
import threading
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import ROOT, Gbrun, run

MOCKS = {
    "dpkg-query": "exit 1",
    "sudo": 'exec "$@"',
    "apt-get": 'echo "$@" >>"$HOME/installed"',
    "micromamba": 'echo "$@" >>"$HOME/installed"',
    "cmake": """if [ "$1" != --build ]; then
        printf '%s\\n' "$@" >"$HOME/configured"
        mkdir -p "$HOME/build" && : >"$HOME/build/CMakeCache.txt"
        exit
      fi
      . "$HOME/building"
      printf '#!/bin/sh\\necho ran "$@"' >"$HOME/build/gbrun" && chmod +x "$HOME/build/gbrun"
    """,
}
QUICK = 'def pytest_addoption(parser): parser.addoption("--quick", action="store_true")'
TOOLS = "cat chmod dirname env grep id mkdir nproc sed tee".split()


class Checkout(Gbrun):
    def mock(self, name, text):
        (self.folder / self.write(f"bin/{name}", f"#!/bin/sh\n{text}\n")).chmod(0o755)


def checkout(folder, command):
    for name in "scripts/run", "scripts/build/setup.sh", "tests/run":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    made = Checkout(folder / command, folder, PATH=str(folder / "bin"), HOME=str(folder))
    made.write("building", "")
    made.write("tests/conftest.py", QUICK)
    for name, text in {**MOCKS, "python3": 'echo "$@"'}.items():
        made.mock(name, text)
    for name in TOOLS:
        (folder / "bin" / name).symlink_to(shutil.which(name))
    return made


@pytest.mark.parametrize("options", [[], ["--all"]])
def test_daemons_and_a_browser_are_installed_only_with_all(tmp_path, options):
    tests = checkout(tmp_path, "tests/run")
    tests.write("tests/test_one.py", "def test_one(): pass")
    said = tests(*options, "-k", "one").out
    assert "1 passed" in said or said.endswith("-k one\n")
    installed = set(tests.read("installed").split())
    heavy = {"slurmctld", "slurmd", "slurm-client", "munge", "pytorch-cpu", "mcp"}
    if "ID=ubuntu" not in Path("/etc/os-release").read_text().splitlines():
        heavy.add("chromium")
    assert "python3-pytest" in installed
    assert installed & {*heavy, "chromium"} == (heavy if options else set())


def test_the_first_build_shows_progress_as_it_goes(tmp_path):
    first = checkout(tmp_path, "scripts/run")
    first.write(
        "building",
        """echo '[  3%] Generating a.fatbin'; echo '[  7%] Building C object b.o'
        read -r _
        echo '[ 42%] Building C object c.o'; echo '[ 55%] Built target c'
        echo '[100%] Building C object d.o'""",
    )
    process = first.start("s.lua", stdin=PIPE)
    timer = threading.Timer(60, process.kill)
    timer.start()
    early = next((line for line in process.stderr if "%" in line), None)
    timer.cancel()
    out, err = process.communicate("\n")
    assert (early, err, out) == ("[  3%]\n", "[ 42%]\n[100%]\n", "ran s.lua\n")
    first.write("building", "echo '[100%] Built target gbrun'")
    assert "%" not in first("s.lua").err


def test_a_build_that_fails_shows_its_log(tmp_path):
    first = checkout(tmp_path, "scripts/run")
    first.write("building", "echo 'a.c:1: error: no'; exit 1")
    done = first(code=2)
    assert "a.c:1: error: no" in done.err and not done.out


@pytest.mark.toolkit
@pytest.mark.parametrize(
    "answer,wanted",
    [
        ("echo 8.9", "89-real"),
        ("echo 8.6; echo 7.5; echo 8.6", "75-real;86-real"),
        ("echo 99.0", "90-real"),
        ("echo 6.1", "90-real"),
        ("echo NVIDIA-SMI has failed; exit 9", "90-real"),
    ],
)
def test_it_builds_for_the_cards_that_are_present(tmp_path, answer, wanted):
    made = Checkout("gbrun", tmp_path)
    made.mock("nvidia-smi", answer)
    made.write(
        "ask.cmake",
        f"""cmake_minimum_required(VERSION 3.22)
        set(GBRUN_NVCC "{shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"}")
        include("{ROOT}/scripts/build/architectures.cmake")
        message(STATUS "${{CMAKE_CUDA_ARCHITECTURES}}")""",
    )
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert run("cmake", "-P", tmp_path / "ask.cmake", env=env) == f"-- {wanted}\n"


def test_only_a_new_build_leaves_the_tiles_for_later(tmp_path):
    tests = checkout(tmp_path, "tests/run")
    tests("--version")
    assert "-DGBRUN_ALL_KERNELS=OFF" in tests.read("configured")
    tests("--version")
    assert "GBRUN_ALL_KERNELS" not in tests.read("configured")
