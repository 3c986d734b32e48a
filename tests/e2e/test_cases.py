import math
import re

import pytest

from harness import ANY_DEVICE, check_case, outcomes, table


@pytest.mark.parametrize("script,name", ANY_DEVICE + table("host_noise.lua"))
def test_on_the_cpu(gbrun, script, name):
    check_case(gbrun, script, name)


@pytest.mark.parametrize("name", [name for _, name in table("rivals.lua")])
def test_each_verdict_holds_without_strict(device, name):
    if name not in ("data that no seed changes", "an argument that comes from the data"):
        check_case(device, "rivals.lua", name, "-D", "strict=false")
        return
    case = outcomes(
        device.program.name, tuple(device.env.items()), "rivals.lua", "-D", "strict=false"
    )[name]
    assert case["measurements"][0]["proved"]


def test_wrong_calls_are_counted(device):
    """How many calls are made depends on the host's speed, up to 20."""
    message = check_case(device, "rivals.lua", "the first of three spoiled")["message"]
    wrong, calls = map(int, re.search(r"wrong in (\d+) of (\d+) calls", message).groups())
    assert wrong == math.ceil(calls / 3)
    assert calls <= 20


@pytest.mark.toolkit
@pytest.mark.parametrize("script,name", table("launch.lua") + table("maps.lua"))
def test_launches_with_no_gpu(gbrun, script, name):
    check_case(gbrun, script, name, "check")


@pytest.mark.parametrize("script,name", table("faults.lua"))
def test_faults_of_the_standin(standin, script, name):
    check_case(standin, script, name, "--case-timeout", "2")
