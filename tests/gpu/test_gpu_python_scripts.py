"""Python files as scripts, on a real GPU."""

import pytest

from harness import statuses

pytestmark = pytest.mark.gpu

SCRIPT = """
import gbrun, torch, triton, triton.language as tl

@triton.jit
def kernel(x, out, n, reach, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.static_assert(BLOCK != 32)
    beyond = tl.load(x + i + reach, mask=i < n)
    tl.store(out + i, tl.where(beyond == 123.25, 0, 2 * tl.load(x + i, mask=i < n)), mask=i < n)

def twice(x, block=1024, reach=0):
    out = torch.empty_like(x)
    kernel[(triton.cdiv(len(x), block),)](x, out, len(x), reach, block)
    return out

def measure(n, **kwargs):
    x = torch.randn(n, device="cuda")
    gbrun.measure(twice, args=(x,), kwargs=kwargs, reference=lambda x, **_: x + x, bytes=8 * n)

@gbrun.bench(axes={"block": [32, 64, 1024]}, tune=["block"])
def tuned(block): measure(1 << 24, block=block)

@gbrun.bench(axes={"reach": [1 << 40, 1, 0]})
def reads(reach): measure(1000, reach=reach)
"""


@pytest.fixture
def script(gpu):
    pytest.importorskip("triton")
    return gpu.write("bench_twice.py", SCRIPT)


def test_a_fault_costs_one_case_and_a_tune_skips_what_triton_does(gpu, script):
    cases = gpu.cases(script, code=None)
    assert statuses(cases) == ["skip", "pass", "pass", "crash", "pass", "pass"]
    [best] = cases[2]["measurements"]
    assert cases[2]["best"] and best["timer"] == "cupti" and best["placements"] > 1
    assert {"guards", "fresh data"} <= set(best["checks"])


def test_a_python_script_is_explained(gpu, script):
    [case] = gpu.cases("explain", script, "-b", "tuned", "-a", "block=1024")
    [measurement] = case["measurements"]
    assert measurement["explanation"]["dram_bytes"] > measurement["bytes"] / 2


def test_a_python_script_is_sanitized(gpu, script):
    [case] = gpu.cases(script, "-b", "reads", "-a", "reach=1", "--sanitize", code=3)
    assert "memcheck found:" in case["message"]
