"""Runs each cmocka test, so that one command counts them all."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

TESTS = [
    (file.stem, name)
    for file in sorted(Path(__file__).parent.glob("*.c"))
    for name in re.findall(r"cmocka_unit_test\((\w+)\)", file.read_text())
]


@pytest.mark.parametrize("program,name", TESTS)
def test_unit(program, name, tmp_path):
    done = subprocess.run(
        [BUILD / f"tests/test_{program}", name],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={**os.environ, "LD_LIBRARY_PATH": str(BUILD / "standin")},
    )
    if "SKIPPED" in done.stdout and not (BUILD / "standin").exists():
        pytest.skip("the build has no CUDA Toolkit")
    assert done.returncode == 0 and f"OK ] {name}" in done.stdout, done.stdout + done.stderr
