"""The Python package beside real frameworks."""

import os
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.gpu


@pytest.fixture
def frameworks(torch):
    return pytest.importorskip("frameworks")


@pytest.fixture
def x(torch):
    return torch.randn(1_000_003, device="cuda")


@pytest.mark.parametrize("kind", ["triton", "eager", "compile", "graph", "cupy"])
def test_each_kind_is_proved_and_a_wrong_one_refused(gb, frameworks, x, kind):
    make = getattr(frameworks, f"with_{kind}")
    fn, options = make(x, x * 2 + 1, False)
    r = gb.measure(fn, **options)
    assert (r.proved, r.held, r.timer, r.mode) == (True, True, "cupti", "cold"), r.warnings
    assert "timed calls" in r.checks and r.kernels[0].launches >= 1
    fn, options = make(x, x * 2 + 1, True)
    with pytest.raises(gb.WrongAnswer):
        gb.measure(fn, **options)


def test_a_spin_reads_as_it_does_from_lua(gb, frameworks, gpu):
    script = gpu.script("""gb.bench { name = "b", run = function()
      gb.measure(function() gb.ops.sleep { seconds = 1e-5 } end) end }""")
    [case] = gpu.cases(script)
    spin = frameworks.spinner()
    r = gb.measure(lambda: spin(10_000))
    print("Lua", case["measurements"][0]["median"], "Python", r.median)
    assert r.median == pytest.approx(case["measurements"][0]["median"], abs=1e-7)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "bool"])
def test_narrow_dtypes_and_strided_views(gb, torch, x, dtype):
    source = x[:1_000_000].relu().view(1000, 1000).to(getattr(torch, dtype))
    out = torch.empty_like(source).T[::2, 1:]
    assert gb.measure(lambda: out.copy_(source[::2, 1:]), check=[(out, source[::2, 1:])]).proved
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda: out.copy_(source[1::2, 1:]), [(out, source[::2, 1:])])


def test_the_allocators_leftovers_do_not_pass(gb, torch, x):
    reference = (x * 2).clone()
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda: torch.empty_like(x), returns=reference)
    with pytest.raises(gb.WrongAnswer):
        gb.contrast(
            {"a": lambda: (x * 2).clone(), "b": lambda: torch.empty_like(x)}, returns=reference
        )


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_the_current_stream_is_held(gb, torch, frameworks, x, framework):
    spin = frameworks.spinner() if framework == "cupy" else lambda _: x.add_(1)

    def two_launches():
        spin(1000)
        time.sleep(0.001)
        spin(1000)

    cupy = frameworks.cupy
    stream = (
        cupy.cuda.Stream(True) if framework == "cupy" else torch.cuda.stream(torch.cuda.Stream())
    )
    with stream:
        r = gb.measure(two_launches)
    assert r.held and r.median < 1e-4


def test_every_mode_and_counters(gb, x):
    modes = ["cold", "warm", "batch", "graph", "host"]
    r = gb.measure(lambda: x.sin(), returns=x.double().sin().float(), mode=modes, timeout=0.2)
    assert [r.mode, *r.modes] == modes and all(each.proved for each in r.modes.values())
    r = gb.measure(lambda: x.sin(), counters="dram_bytes")
    assert r.counters["dram_bytes"] > 0.9 * x.nbytes or pytest.skip(str(r.warnings))


def test_a_function_that_waits_or_runs_on_the_host(gb, torch, x):
    r = gb.measure(lambda: x.max().item(), returns=float(x.max()))
    print("item", r.wall_seconds, r.stop)
    assert r.proved and not r.held and "waited for the GPU" in r.warnings[0]
    host = x.cpu().numpy()
    assert "the CPU" in str(gb.measure(lambda: host + 1, returns=host + 1, timeout=0.1))
    assert gb.measure(lambda: x + 1, returns=host + 1).timer == "cupti"


@pytest.mark.parametrize("at", [0, 2, 8])
def test_an_exception_leaves_the_stream_free(gb, torch, x, at):
    calls = iter(range(100))

    def fails():
        x.add_(1)
        if next(calls) == at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gb.measure(fails)
    assert torch.cuda.current_stream().query() and gb.measure(lambda: x + 1).held


def test_closing_gives_the_memory_back(gb, torch, x):
    free = []
    for _ in range(3):
        assert gb.measure(lambda: x + 1, returns=x + 1).proved
        gb.close()
        free.append(torch.cuda.mem_get_info()[0])
    assert free[2] >= free[1]


def test_autotuning_inside_a_measurement(gb, torch, frameworks, x):
    triton = frameworks.triton
    configs = [triton.Config({"BLOCK": block}) for block in (32, 1024)]
    tuned = triton.autotune(configs, key=["n"], do_bench=gb.do_bench)(frameworks.affine)
    out, n = torch.empty_like(x), x.numel()
    launch = tuned[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)]
    assert gb.measure(lambda: launch(x, out, n), check=[(out, x * 2 + 1)]).proved
    assert tuned.best_config.kwargs == {"BLOCK": 1024}


def test_jax(gb, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    x = jax.random.normal(jax.random.key(0), (1000, 1000))
    f = jax.jit(lambda a: a * 2 + 1)
    assert gb.measure(lambda: f(x), returns=x * 2 + 1).proved


LATE = """
import cupy, gbrun
kernel = cupy.RawKernel('extern "C" __global__ void k() {}', "k")
gbrun.measure(lambda: kernel((1,), (1,), ()))
import torch
print(torch.ones(3, device="cuda").sum().item())
"""


def test_a_framework_can_start_after_a_measurement(gb, frameworks):
    done = subprocess.run([sys.executable, "-c", LATE], capture_output=True, text=True, timeout=60)
    assert done.stdout == "3.0\n", done.stderr


PROFILED = """
import sys, warnings, gbrun, torch
from torch.profiler import profile, ProfilerActivity

def spin():
    torch.cuda._sleep(200_000)

def theirs(inside=lambda: None):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as run:
        inside()
        spin()
        torch.cuda.synchronize()
    return [e.device_time / 1e6 for e in run.events() if "spin" in e.name][-1]

def ours():
    r = gbrun.measure(lambda: (spin(), spin()))
    assert r.timer == "cupti" and r.held and r.kernels[0].launches == 2, r.warnings
    return r.kernels[0].median / 2

def refused():
    with warnings.catch_warnings(record=True) as said:
        assert gbrun.measure(spin).timer == "events"
    assert "another profiler is active" in str(said[0].message)

torch.zeros(1, device="cuda")
steps = {"g": ours, "t": theirs, "b": lambda: theirs(refused)}
times = [steps[step]() for step in sys.argv[1]]
print(times)
assert max(times) < 1.1 * min(times)
"""


@pytest.mark.parametrize("steps", ["gtggbgt", "tgtg"])
def test_it_takes_turns_with_pytorchs_profiler(gb, torch, steps):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", PROFILED, steps], env=env, capture_output=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr.decode()


UNTRACED = """
import gbrun, pytest, torch
x, other = torch.zeros(1, device="cuda"), torch.cuda.Stream()
y = x.clone()

def elsewhere():
    with torch.cuda.stream(other):
        torch.cuda._sleep(100_000)

with torch.profiler.profile():
    for _ in range(5):
        for idle in [lambda: None, elsewhere]:
            with pytest.raises(gbrun.Error, match="no work on the stream that is timed"):
                gbrun.do_bench(idle)
        for least in [x.zero_, lambda: y.copy_(x), x.item]:
            assert gbrun.measure(least, device="cuda", target_samples=10).timer == "events"
"""


def test_events_tell_the_least_work_from_none(gb, torch):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", UNTRACED], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_an_object_with_only_the_cuda_array_interface_is_an_output(gb, torch, x):
    class Foreign:
        def __init__(self, tensor):
            self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__

    assert gb.measure(lambda x: Foreign(x + x), args=(x,), reference=lambda x: 2 * x).proved
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda x: Foreign(x * x), args=(x,), reference=lambda x: 2 * x)
