"""One build, under drivers and libraries of CUDA 12 and 13, and on cards that it has no code for."""

import re
import shutil
import sys

import pytest

from harness import BUILD, run

STANDIN = BUILD / "standin/libcuda.so.1"
OLD_DRIVER = {"STANDIN_VERSION": "12060"}
SLEEP = """gb.bench { name = "b", run = function()
  gb.measure(function() gb.ops.sleep { seconds = 10 * gb.us } end, { mode = "warm" }) end }"""
HEADERS = """#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda/std/type_traits>
#include <mma.h>
static_assert(__CUDACC_VER_MAJOR__ == 12);
__global__ void k() {}"""
built_by_13 = pytest.mark.skipif(
    not (BUILD / "standin/libcupti.so.13").exists(), reason="the build's toolkit is not CUDA 13"
)


@pytest.fixture(scope="module")
def pips_cuda_12():
    """A site-packages folder, which `tests/run --all` fills. CUPTI is the stand-in's."""
    site = BUILD / "cu12"
    if not (site / "nvidia").is_dir():
        pytest.skip("pip's CUDA 12 packages are not installed")
    return site


@pytest.fixture
def roots(pips_cuda_12, tmp_path):
    (tmp_path / "cupti/lib").mkdir(parents=True)
    (tmp_path / "cupti/lib/libcupti.so.12").symlink_to(STANDIN)
    return ":".join(map(str, [*pips_cuda_12.glob("nvidia/*/"), tmp_path / "cupti"]))


def test_a_cuda_12_driver_gets_cuda_12s_libraries_and_headers(standin, roots):
    standin.write("k.cu", HEADERS)
    standin.script(SLEEP + '; gb.kernel { file = "k.cu", name = "k" }')
    [case] = standin.cases("s.lua", env={**OLD_DRIVER, "GBRUN_CUDA_ROOTS": roots})
    assert [(m["timer"], m["median"]) for m in case["measurements"]] == [("cupti", 1e-5)]


def test_cuptis_counter_library_comes_from_its_own_folder(standin):
    shutil.copytree(BUILD / "standin", standin.folder / "lib", symlinks=True)
    standin.write("k.c", 'int creat(); __attribute__((constructor)) void f() { creat("here", 0); }')
    run("cc", "-shared", "-o", "lib/libnvperf_host.so", "k.c", cwd=standin.folder)
    env = {"LD_LIBRARY_PATH": str(standin.folder / "lib")}
    standin(standin.script(SLEEP), "--counters", "default", env=env)
    assert (standin.folder / "here").exists()


@built_by_13
def test_a_library_that_the_driver_cannot_run_is_not_used(standin):
    said = standin("devices", env=OLD_DRIVER).out
    assert "libcupti.so.12 was not found" in said and ".so.13" not in said


@built_by_13
def test_a_compiler_that_is_too_new_checks_and_is_named_when_its_code_is_refused(standin):
    env = {**OLD_DRIVER, "STANDIN_LOADS_NOTHING": "1"}
    script = standin.script("""gb.bench { name = "b", run = function()
      gb.kernel { source = "__global__ void k() {}", name = "k" }:launch { grid = 1, block = 1 } end }""")
    assert "1 passed" in standin("check", script, env=env).out
    done = standin(script, env=env, code=None)
    assert done.returncode and "the driver is for CUDA 12.6, and loads no code" in done.text


def test_the_package_loads_no_cupti_that_is_too_new(standin):
    for path in ["cu13/lib/libcupti.so.13", "cuda_cupti/lib/libcupti.so.12"]:
        standin.write(f"nvidia/{path}", STANDIN.read_bytes())
    code = "from gbrun._nvidia import *; load_cupti(); print(open('/proc/self/maps').read())"
    for version, major in [("12060", "12"), ("13000", "13")]:
        env = {**standin.env, "STANDIN_VERSION": version}
        env["PYTHONPATH"] = f"{BUILD}/python:{standin.folder}"
        maps = run(sys.executable, "-c", code, env=env)
        assert set(re.findall(r"libcupti\.so\.(\d+)", maps)) == {major}


def test_a_driver_before_12_4_is_refused(standin):
    done = standin(standin.script(SLEEP), env={"STANDIN_VERSION": "12030"}, code=2)
    assert "is for CUDA 12.3, and gbrun needs one for 12.4" in done.err


def test_the_package_finds_what_pip_installed(standin, pips_cuda_12):
    standin.write("site/nvidia/cuda_cupti/lib/note", "")
    (standin.folder / "site/nvidia/cuda_cupti/lib/libcupti.so.12").symlink_to(STANDIN)
    code = """import gbrun, pytest
with pytest.raises(gbrun.Error, match="put no work on the GPU"):
    gbrun.measure(int, device="cuda")"""
    path = f"{BUILD}/python:{pips_cuda_12}:{standin.folder}/site"
    env = {**standin.env, **OLD_DRIVER, "PYTHONPATH": path, "XDG_CACHE_HOME": standin.folder}
    run(sys.executable, "-c", code, env=env)


EVERY_FILE = """local function product(dtype, m, n, k, algo)
  local a, b = gb.tensor(dtype, { m, k }), gb.tensor(dtype, { k, n })
  return function() gb.ops.matmul { a = a, b = b, algo = algo } end
end
gb.bench { name = "b", run = function()
  local x, y = gb.tensor("f32", 1024), gb.tensor("f32", 1024)
  for i, fn in ipairs {
    product("bf16", 1024, 1023, 1024, "wgmma"), product("f16", 7, 999, 333, "direct"),
    product("f16", 5, 3, 2, "direct"), product("f16", 9001, 1003, 3, "direct"),
    product("f16", 64, 64, 64, "mma"), product("f32", 512, 512, 64, "simt"),
    product("f64", 8, 8, 8, "simt"), product("f64", 8, 8, 8, "reference"),
    function() gb.ops.checksum { data = x } end, function() gb.ops.scale { x = x, out = y, scale = 2 } end,
  } do gb.measure(fn, { name = "m" .. i, mode = "warm", target_samples = 10 }) end
end }"""


def test_kernels_that_the_driver_cannot_load_are_compiled_once(standin, roots, tmp_path):
    env = {**OLD_DRIVER, "STANDIN_SMS": "132", "GBRUN_CUDA_ROOTS": roots}
    env["XDG_CACHE_HOME"] = str(tmp_path / "cache")

    def launched():
        [case] = standin.cases(standin.script(EVERY_FILE), env=env)
        return {kernel["name"] for m in case["measurements"] for kernel in m["kernels"]}

    def cached():
        return {p: p.stat().st_ino for p in tmp_path.glob("cache/**/*") if p.is_file()}

    names, before = launched(), cached()
    code = b"".join(path.read_bytes() for path in before)
    compiled = {name.decode() for name in re.findall(rb"\.text\.(gb_\w+)", code)}
    assert len(names) >= 11 and names <= compiled
    assert len([name for name in compiled if name.startswith("gb_wgmma")]) == 1
    assert launched() == names and cached() == before


@pytest.mark.toolkit
def test_nvrtc_fits_the_large_f32_tile_in_registers(plain):
    name = "gb_direct_f32_64x64_nn"
    source = (BUILD / "embedded/direct.cu").read_text()
    plain.write("k.cu", f"#define GB_ONE_KERNEL\n#define GB_WANTS_{name} ,\n{source}")
    script = plain.script(f"""gb.bench {{ name = "b", run = function()
      local k = gb.kernel {{ file = "k.cu", name = "{name}", options = {{ "--device-int128" }} }}
      print(k.info.compiler .. " spills " .. k.info.spill_bytes) end }}""")
    assert "nvrtc spills 0" in plain("check", script).text
