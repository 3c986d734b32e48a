"""Placements and fingerprints, with real kernels."""

import subprocess

import pytest

pytestmark = pytest.mark.gpu

KERNELS = """struct Job { const float *x; float *out; int n; };
__device__ float weights[2] = {1, 2};
__device__ unsigned long long seen[2];
__global__ void scale(Job job) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < job.n) job.out[i] = job.x[i] * ((volatile float *)weights)[0];
  if (i == 0) {
    seen[1] += seen[0] != (unsigned long long)job.x;
    seen[0] = (unsigned long long)job.x;
  }
}"""

SCRIPT = """gb.bench { name = "b", run = function()
  local kernel = gb.kernel { file = "k.cu", name = "scale" }
  local x, out = gb.tensor("f32", 4096), gb.tensor("f32", 4096)
  local job = gb.struct { { "x", "const f32*", x }, { "out", "f32*", out }, { "n", "i32", 4096 } }
  gb.measure(function() kernel:launch({ grid = 32, block = 128 }, job) end, { check = { [out] = x } })
  gb.record("addresses", kernel:global("seen", "u64"):get(1))
end }"""


@pytest.mark.parametrize("mode", ["cold", "warm", "batch", "graph"])
def test_tensors_move_and_keep_their_contents(gpu, mode):
    gpu.write("k.cu", KERNELS)
    case = gpu.cases(gpu.script(SCRIPT), "--mode", mode)[0]
    measurement = case["measurements"][0]
    assert measurement["proved"] and measurement["placement_spread"] >= 0
    assert case["records"]["addresses"] > measurement["placements"] > 1


@pytest.mark.parametrize(
    "file,old,new,identical",
    [
        ("k.cu", "struct Job", "// A remark.\nstruct Job", True),
        ("s.lua", "local job", "local unused = gb.tensor('f32', 9999); local job", True),
        ("k.cu", "i < job.n", "i + 0u < job.n + 1u", False),
        ("k.cu", "{1, 2}", "{1, 3}", False),
        ("s.lua", "grid = 32, block = 128", "grid = 16, block = 256", False),
        ("s.lua", '"i32", 4096', '"i32", 4097', False),
        (
            "s.lua",
            'x, out = gb.tensor("f32", 4096)',
            'x, out = gb.tensor("f32", 4096, {fill = 1})',
            False,
        ),
    ],
)
def test_what_counts_as_identical(gpu, file, old, new, identical):
    gpu.write("k.cu", KERNELS.replace("i == 0", "i < 0"))
    gpu.script(SCRIPT)
    git = ["git", "-C", gpu.folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in [["init"], ["add", "."], ["commit", "-m", "a step"]]:
        subprocess.run([*git, *step], check=True, capture_output=True)
    gpu.write(file, gpu.read(file).replace(old, new))
    measurement = gpu.cases("s.lua", "--against", "HEAD", "--tolerance", "900")[0]["measurements"][
        0
    ]
    assert measurement["baseline"].get("identical", False) == identical
