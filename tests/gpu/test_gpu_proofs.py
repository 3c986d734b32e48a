"""Proofs that only a real card can show."""

import shutil

import pytest

from harness import statuses

pytestmark = pytest.mark.gpu

SOFTMAX = """__global__ void softmax(const float *x, float *out) {
  extern __shared__ float part[];
  const int t = threadIdx.x, i = blockIdx.x * 256 + t + (FAULT == 3);
  part[t] = expf(x[i - (FAULT == 3)] + (x[i] == 1e30f));
  __syncthreads();
  for (int half = 128; half; half /= 2) {
    if (t < half) part[t] += part[t + half];
    __syncthreads();
  }
  const float sum = part[0];
  if (FAULT != 1) __syncthreads();
  out[blockIdx.x * 256 + t] = expf(x[blockIdx.x * 256 + t]) / sum;
  if (t == 255) __nanosleep(2000), part[0] = x[0];
}"""


def test_sanitize_finds_what_a_right_answer_hides(gpu):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    gpu.write("soft max.cu", SOFTMAX)
    script = gpu.script("""gb.bench { name = "b", axes = { gb.axis("fault", {0, 1, 2, 3}) }, run = function(p)
      local k = gb.kernel { file = "soft max.cu", name = "softmax", defines = { FAULT = p.fault } }
      local x, out = gb.tensor("f32", {4, 256}), gb.tensor("f32", {4, 256})
      local ref = gb.map("f64", x.shape, [[double sum = 0;
        for (int j = 0; j < 256; j++) sum += exp(x[i / 256 * 256 + j]);
        return exp(x[i]) / sum;]], { x = x })
      gb.measure(function() k:launch({ grid = 4, block = 256, shared = p.fault == 2 and 900 or 1024 }, x, out) end,
        { check = { [out] = ref } }) end }""")
    assert statuses(gpu.cases(script)) == ["pass"] * 4
    sound, race, short, stray = gpu.cases(script, "--sanitize", code=3)
    assert sound["measurements"][0]["checks"][-2:] == ["memcheck", "racecheck"]
    assert statuses([race, short, stray]) == ["wrong"] * 3
    assert "racecheck found" in race["message"] and "| if (t == 255) __nano" in race["message"]
    assert "Invalid __shared__ write" in short["message"] and "soft max.cu:4" in short["message"]
    assert "Invalid __global__ read" in stray["message"]


@pytest.mark.parametrize("dtype", ["u8", "i16", "bf16", "f32", "i64", "f64"])
def test_unordered_outputs(gpu, dtype):
    script = gpu.script(f"""gb.bench {{ name = "b", axes = {{ gb.axis("n", {{1, 33, 4099, 3000001}}),
      gb.axis("spoiled", {{false, true}}) }}, run = function(p)
        local keys = gb.tensor("{dtype}", {{p.n, 3}})
        local out = keys:view({{3, p.n}}, {{ strides = {{1, 3}} }}):clone():view(3 * p.n)
        if p.spoiled then out:set(out:get(0) == 100 and 50 or 100, 0) end
        gb.compare(out, keys:view(3 * p.n), {{ unordered = true, rtol = 0 }}) end }}""")
    assert statuses(gpu.cases(script, code=3)) == ["pass", "wrong"] * 4


def test_sorting_tells_near_values_apart(gpu):
    script = gpu.script("""gb.bench { name = "b", run = function()
      local n = 2^20 + 5
      local ref = gb.map("f64", n, "(i * 7919 % n) - n / 2", { n = math.tointeger(n) })
      local out = gb.map("f32", n, "i - n / 2 + 0.25", { n = math.tointeger(n) })
      gb.compare(out, ref, { unordered = true, rtol = 0, atol = 0.3 }) end }""")
    assert statuses(gpu.cases(script)) == ["pass"]


def test_a_case_that_fills_most_of_the_card(gpu):
    script = gpu.script("""gb.bench { name = "b", run = function()
      local n = gb.device.memory_bytes * 2 // 5 // 4096 * 1024
      local src, dst = gb.tensor("f32", n), gb.tensor("f32", n)
      gb.measure(function() gb.ops.copy { src = src, dst = dst } end,
        { check = { [dst] = src }, min_samples = 3, target_samples = 3 }) end }""")
    assert gpu.cases(script)[0]["measurements"][0]["proved"]
