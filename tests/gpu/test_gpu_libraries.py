"""Other people's host code, on the real runtime."""

import csv
import shutil
import subprocess

import pytest

from harness import run, statuses

pytestmark = pytest.mark.gpu

PROGRAM = """#include <cstdlib>
#include <cuda_bf16.h>
#define CHECK() do { if (cudaGetLastError() != cudaSuccess) exit(1); } while (0)
static float factor;
template <class T> __global__ void scale(T *out, const T *x, float by, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = float(x[i]) * by;
}
__global__ void __launch_bounds__(128) bounded() {}
void set_factor(float to) { factor = to; }
template <class T> void run(T *out, const T *x, size_t n, int block = 256, cudaStream_t stream = 0) {
  scale<<<(n + block - 1) / block, block, 0, stream>>>(out, x, factor, int(n));
  CHECK();
}
static void launch(int grid, int block, int shared) { bounded<<<grid, block, shared>>>(); CHECK(); }
void opt_in(int bytes) {
  cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  CHECK();
}
void launch_and_wait(cudaStream_t stream) { bounded<<<1, 1, 0, stream>>>(); cudaStreamSynchronize(stream); }
int main() { return 1; }
"""

LIBRARY = """local lib = gb.library { file = "l.cu", functions = { "run<__nv_bfloat16>" } }
local function scaling(options, ...)
  local x, out, more = gb.tensor("bf16", 4096), gb.tensor("bf16", 4096), { ... }
  lib:func "set_factor"(3)
  options.check = { [out] = gb.map("f64", 4096, "3 * x[i]", { x = x }) }
  gb.measure(function() lib:func "run<__nv_bfloat16>"(out, x, 4096, table.unpack(more)) end, options)
end
"""


def script_of(gpu, *bodies):
    gpu.write("l.cu", PROGRAM)
    bench = 'gb.bench { name = "b%d", run = function() %s end }\n'
    return gpu.script(LIBRARY + "".join(bench % each for each in enumerate(bodies)))


def test_an_instance_is_proved_and_its_kernel_described(gpu):
    cases = gpu.cases(script_of(gpu, "scaling {}", "scaling({}, 128)"))
    timed = [case["measurements"][0] for case in cases]
    first, second = (measurement["kernels"][0] for measurement in timed)
    assert all(measurement["proved"] for measurement in timed)
    assert (first["grid"], first["block"]) == ([16, 1, 1], [256, 1, 1])
    assert (second["grid"], second["block"]) == ([32, 1, 1], [128, 1, 1])
    assert len(first["code_hash"]) == 16 and first["code_hash"] == second["code_hash"]


def test_a_launch_that_does_not_fit_is_a_skip(gpu):
    gpu.write("l.cu", PROGRAM)
    script = gpu.script("""local lib = gb.library { file = "l.cu", functions = { "run<__nv_bfloat16>" } }
      local rows = { { "launch", 1, 256, 0 }, { "launch", 1, 2048, 0 }, { "launch", 1, 32, 999999 },
                     { "opt_in", 999999 }, { "launch", 0, 32, 0 }, { "launch", 1, 128, 0 } }
      gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, #rows)) }, tune = { "i" }, run = function(p)
        gb.measure(function() lib:func(rows[p.i][1])(table.unpack(rows[p.i], 2)) end) end }""")
    cases = gpu.cases(script, code=None)
    assert statuses(cases) == ["skip"] * 4 + ["error", "pass"], [c["message"] for c in cases]


def test_a_ready_made_librarys_launch_is_hashed_or_skipped(gpu):
    gpu.write("k.cu", '__global__ void k() {}\nextern "C" void f(int block) { k<<<1, block>>>(); }')
    run("nvcc", "-arch=native", "-shared", "-Xcompiler=-fPIC", "k.cu", "-o", "k.so", cwd=gpu.folder)
    script = gpu.script("""local f = gb.library { file = "k.so" }:func("f", { "i32" })
      gb.bench { name = "b", axes = { gb.axis("block", { 4096, 32 }) }, tune = { "block" },
        run = function(p) gb.measure(function() f(p.block) end) end }""")
    cases = gpu.cases(script)
    assert statuses(cases) == ["skip", "pass"]
    assert len(cases[1]["measurements"][0]["kernels"][0]["code_hash"]) == 16


def test_only_the_graph_mode_is_lost_to_the_default_stream_or_a_wait(gpu):
    modes = '{ mode = "cold,graph,batch", timeout = 0.2 }'
    bodies = [
        f"scaling {modes}",
        f'gb.measure(function() lib:func "launch_and_wait"() end, {modes})',
        f"scaling({modes}, 256)",
    ]
    *losers, own = gpu.cases(script_of(gpu, *bodies))
    for case in losers:
        assert [m["mode"] for m in case["measurements"]] == ["cold", "batch"]
        assert "no graph time: a graph cannot hold" in str(case["measurements"][0]["warnings"])
    assert [m["mode"] for m in own["measurements"]] == ["cold", "graph", "batch"]


def test_a_kernel_launched_from_the_device_is_timed(gpu):
    gpu.write(
        "l.cu",
        """__global__ void child() {
          long long start, now;
          asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
          do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
          while (now - start < 500000);
        }
        __global__ void parent() { child<<<1, 1>>>(); }
        void run(cudaStream_t stream) { parent<<<1, 1, 0, stream>>>(); }""",
    )
    script = gpu.script("""local run = gb.library { file = "l.cu", options = "-rdc=true" }:func "run"
      gb.bench { name = "b", run = function() gb.measure(function() run() end) end }""")
    [timed] = gpu.cases(script)[0]["measurements"]
    assert timed["timer"] == "events" and 490e-6 < timed["median"] < 800e-6


def test_ncu_sees_only_the_sample(gpu):
    if not shutil.which("ncu"):
        pytest.skip("ncu is not installed")
    ncu = ["ncu", "--target-processes", "all", "--clock-control", "none", "--csv"]
    command = ["--metrics", "gpu__time_duration.sum", gpu.program, script_of(gpu, "scaling {}")]
    for only in [[], ["--nvtx", "--nvtx-include", "b0/"]]:
        done = subprocess.run(
            [*ncu, *only, *command, "--profile"], cwd=gpu.folder, capture_output=True, text=True
        )
        if "ERR_NVGPUCTRPERM" in done.stdout + done.stderr:
            pytest.skip("this user may not read the GPU's counters")
        rows = csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"'))
        assert ["scale" in row["Kernel Name"] for row in rows] == [True], done.stdout + done.stderr


@pytest.mark.parametrize("holder", ["gbrun", "torch"])
def test_memory_that_one_case_gave_back_does_not_slow_the_next(gpu, holder):
    if holder == "torch":
        pytest.importorskip("torch")
    gpu.write("hold.py", "import torch\ndef hold(n): torch.empty(n // 4, device='cuda')")
    hold = {
        "gbrun": 'gb.tensor("u8", bytes, { fill = 0 })',
        "torch": 'gb.python { file = "hold.py" }.hold(bytes)',
    }
    script = gpu.script(f"""gb.bench {{ name = "b", axes = {{ gb.axis("turn", gb.range(1, 3)) }},
      run = function(p)
        local src, dst = gb.tensor("u8", 1 << 28), gb.tensor("u8", 1 << 28)
        local bytes = gb.device.memory_bytes // 4
        gb.measure(function() gb.ops.copy {{ src = src, dst = dst }} end)
        if p.turn == 2 then {hold[holder]} end end }}""")
    _, before, after = (case["measurements"][0]["median"] for case in gpu.cases(script))
    assert after == pytest.approx(before, rel=0.03)


def test_power_after_a_load_is_not_the_loads(gpu):
    script = gpu.script("""gb.bench { name = "b", run = function()
      local a, c = gb.tensor("bf16", { 4096, 4096 }), gb.tensor("bf16", { 4096, 4096 })
      gb.measure(function() gb.ops.matmul { a = a, b = a, c = c } end, { mode = "sustained" })
      gb.sleep(0.3)
      gb.measure(function() gb.ops.sleep { seconds = gb.us } end) end }""")
    load, idle = (m["gpu"]["power_w"] for m in gpu.cases(script)[0]["measurements"])
    assert 1 < idle < 0.5 * load
