"""The built-in matmul's kernels. tests/gpu/matmul_all.lua is the long form."""

import shutil
import subprocess

import pytest

from harness import ROOT, statuses

pytestmark = pytest.mark.gpu
ROUTES = ROOT / "tests/gpu/matmul_routes.lua"


@pytest.mark.parametrize(
    "m,n,k,kernel",
    [
        (2044, 2040, 100, "sgemm_64x128x1"),
        (1020, 1012, 1060, "sgemm_64x128x4"),
        (1148, 1140, 260, "sgemm_32x64x2"),
        (500, 508, 532, "sgemm_32x64x4"),
    ],
)
def test_each_tiling_of_simt_is_right_on_ragged_sizes(gpu, m, n, k, kernel):
    script = gpu.script(f"""local rows = {{}}
      for mask = 0, 3 do rows[mask + 1] = {{ m = {m}, n = {n}, k = {k}, mask = mask }} end
      require("gb.matmul").benchmark_single_algo {{ algo = "simt", args = rows }}""")
    results = gpu.results(script, "--guard")
    timed = [case["measurements"][0] for case in results["cases"]]
    assert [measurement["proved"] for measurement in timed] == [True] * 4
    if results["devices"][0]["sm_count"] != 132:
        pytest.skip("the sizes are chosen for a Hopper with 132 SMs")
    launched = [measurement["kernels"][0]["name"] for measurement in timed]
    assert launched == [f"gb_{kernel}_{transposes}" for transposes in ["nn", "tn", "nt", "tt"]]


def test_every_route_is_right_and_repeats(gpu):
    results = gpu.results(ROUTES, "--guard")
    assert statuses(results["cases"]) == ["pass"] * 360
    if results["devices"][0]["sm"] != 90:
        pytest.skip("only Hopper has routes")
    proved = " ".join(case["records"]["routes"] for case in results["cases"])
    kinds = "1x1_threads _turned_split _parts _stack2 _stack4 wgmma_64x32 _shallow _words_split"
    kinds += " _stack2_split3 _stack4_parts wgmma_128x160_parts _words_aligned _aligned_stack2"
    for kind in kinds.split():
        assert kind in proved
    assert "direct_1x1" in proved.split()


def test_a_nan_spoils_only_its_own_row(gpu):
    script = gpu.script("""gb.bench { name = "b", axes = { gb.axis("dtype", { "f32", "bf16" }) },
      run = function(p)
        local a, b = gb.tensor(p.dtype, { 9, 21 }), gb.tensor(p.dtype, { 21, 7 })
        a:set(0 / 0, 4, 0)
        for _, route in ipairs(gb.ops.matmul.routes { a = a, b = b }) do
          for i, value in ipairs(gb.ops.matmul { a = a, b = b, route = route }:values()) do
            gb.assert((value ~= value) == ((i - 1) // 7 == 4), route)
          end
        end end }""")
    assert statuses(gpu.cases(script)) == ["pass"] * 2


@pytest.mark.parametrize("script,every", [("matmul_all.lua", 149), (ROUTES.name, 23)])
def test_compute_sanitizer_finds_nothing(gpu, script, every):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    command = ["compute-sanitizer", "--target-processes", "all"]
    command += ["--kernel-name", "kns=gb_", gpu.program, ROUTES.with_name(script)]
    command += ["--profile", "--guard", "-D", f"every={every}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]
    assert "SUMMARY: 0 errors" in done.stdout, done.stdout[-3000:]
