import json
import subprocess

import pytest

from harness import ANY_DEVICE, ROOT, check_case, documented_scripts, statuses, table

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "script,name", ANY_DEVICE + table("launch.lua") + table("timing.lua") + table("rivals_gpu.lua")
)
def test_case(gpu, script, name):
    check_case(gpu, script, name)


@pytest.mark.parametrize("script,name", table("faults.lua"))
def test_fault(gpu, script, name):
    check_case(gpu, script, name, "--case-timeout", "2")


@pytest.mark.parametrize("script,name", [c for c in table("planted.lua") if "guard" not in c[1]])
def test_planted(gpu, script, name):
    check_case(gpu, script, name)


@pytest.mark.parametrize("script,name", [c for c in table("planted.lua") if "the end" not in c[1]])
def test_planted_with_guard(gpu, script, name):
    check_case(gpu, script, name, "--guard", "-D", "guarded=true")


def test_fills_are_the_same_on_every_device(gpu):
    script = gpu.script("""gb.bench { name = "b", axes = {
      gb.axis("dtype", {"f64", "f32", "f16", "bf16", "e4m3", "e5m2", "i64", "i8", "u16",
        "e8m0", "e2m1x2", "complex64", "complex128"}),
      gb.axis("normal", {false, true}) }, run = function(p)
        local t = gb.tensor(p.dtype, 99999, { fill = p.normal and { normal = {9, 2} } or nil })
        gb.record("sum", gb.ops.checksum { data = t:clone { on = "cpu" } }:get(0)) end }""")
    on_gpu, on_cpu = ([c["records"] for c in gpu.cases(script, "-d", d)] for d in ("cuda", "cpu"))
    assert on_gpu == on_cpu and len({r["sum"] for r in on_gpu}) == 26


def test_compiled_files_and_a_ready_made_library(gpu):
    gpu.write(
        "k.cu",
        """extern "C" __global__ void k(int *out, int v) { *out = v; }
                         extern "C" void bad() { k<<<1, 4096>>>(nullptr, 0); }""",
    )
    builds = [
        subprocess.Popen(["nvcc", "-arch=native", *flags, "k.cu"], cwd=gpu.folder)
        for flags in (
            ["-ptx"],
            ["-cubin"],
            ["-fatbin"],
            ["-shared", "-Xcompiler=-fPIC", "-o", "k.so"],
        )
    ]
    assert [build.wait() for build in builds] == [0] * 4
    script = gpu.script("""gb.bench { name = "b", axes = { gb.axis("kind", {"ptx", "cubin", "fatbin"}),
      gb.axis("type", {"i32", "i64"}) }, run = function(p)
        local k = gb.kernel { file = "k." .. p.kind, name = "k", signature = { "i32*", p.type } }
        local out = gb.tensor("i32", 1)
        gb.check(function() k:launch({ grid = 1, block = 1 }, out, 7) end, { [out] = 7 }) end }
      gb.bench { name = "so", run = function() gb.library { file = "k.so" }:func("bad", {})() end }""")
    cases = gpu.cases(script, code=2)
    assert statuses(cases) == ["pass", "error"] * 3 + ["error"]
    assert "has 4 bytes" in cases[1]["message"] and "launch failed" in cases[6]["message"]


def test_shipped_scripts(gpu):
    done = gpu(ROOT / "scripts", "--json", "-", code=None)
    cases = json.loads(done.out)["cases"]
    assert [f"{c['rerun']}: {c['message']}" for c in cases if "rerun" in c] == []
    assert done.returncode == 0, done.err[-4000:]
    timed = [m for c in cases if c["script"] != "noisy_bench.lua" for m in c["measurements"]]
    assert len(timed) > 400 and all(m["proved"] for m in timed)
    assert not [c for c in cases if c["status"] == "skip" and "auto" in c["bench"]]
    assert {c["status"] for c in cases if c["script"].startswith("examples/")} == {"pass"}


def test_checksum_reads_nothing_past_its_tensor(gpu):
    script = gpu.script("""gb.bench { name = "b", axes = { gb.axis("n", gb.range(70000, 70016)) },
      run = function(p) local data = gb.tensor("u8", p.n)
        gb.compare(gb.ops.checksum { data = data }, gb.ops.checksum { data = data:clone { on = "cpu" } })
      end }""")
    assert statuses(gpu.cases(script, "--guard")) == ["pass"] * 17


def test_default_counters(gpu):
    [case] = gpu.cases(
        ROOT / "tests/bench/nine.lua", "--case", "copy/bytes=268435456", "--counters", "default"
    )
    [measurement] = case["measurements"]
    if "counters" not in measurement:
        pytest.skip(str(measurement["warnings"]))
    assert 0.85 < measurement["counters"]["dram_bytes"] / 2**29 < 1.05
    assert measurement["counters"]["load_efficiency_pct"] == 100
    assert measurement["counters"]["tensor_pct"] == 0


@pytest.mark.parametrize(
    "page", ["README.md", "docs/tutorial.md", "docs/lua.md", "docs/nvbench.md"]
)
def test_the_manuals_scripts(gpu, page):
    outcomes = [set(statuses(gpu.cases(script))) for script in documented_scripts(gpu, ROOT / page)]
    assert outcomes and all(outcome == {"pass"} for outcome in outcomes)
