"""The complex and coarse dtypes in files, under --vary-data, and as a kernel's arguments."""

import struct

import numpy as np
import pytest

from harness import Gbrun, statuses
from safetensors_files import pack, unpack

DTYPES = '{ "complex64", "complex128", "e8m0", "e2m1x2" }'
KERNELS = """
#include <cuComplex.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>
__global__ void widen(const cuFloatComplex *x, double2 *out) {
  out[threadIdx.x] = {x[threadIdx.x].x, x[threadIdx.x].y};
}
__global__ void copy(const __nv_fp8_e8m0 *s, const __nv_fp4x2_e2m1 *x, float *out) {
  const float2 pair = float2(x[threadIdx.x]);
  out[2 * threadIdx.x] = pair.x * float(*s);
  out[2 * threadIdx.x + 1] = pair.y * float(*s);
}
__global__ void bytes(const unsigned char *x, unsigned char *out) {
  out[threadIdx.x] = x[threadIdx.x];
}
"""
LAUNCHES = """
local function launch(name, ...)
  gb.kernel({ file = "k.cu", name = name }):launch({ grid = 1, block = 64 }, ...)
end
gb.bench { name = "right", run = function()
  local z, wide = gb.tensor("complex64", 64), gb.tensor("complex128", 64)
  gb.check(function() launch("widen", z, wide) end, { [wide] = z })
  local s, x, out = gb.tensor("e8m0", 1, { fill = 4 }), gb.tensor("e2m1x2", 64), gb.tensor("f32", 128)
  local ref = gb.map("f32", 128, "x[i] * s[0]", { x = x:clone { dtype = "f32" }, s = s })
  gb.check(function() launch("copy", s, x, out) end, { [out] = ref })
  local same = gb.tensor("e2m1x2", 64)
  gb.check(function() launch("bytes", x, same) end, { [same] = x })
end }
gb.bench { name = "swapped", run = function()
  launch("copy", gb.tensor("e2m1x2", 64), gb.tensor("e8m0", 1), gb.tensor("f32", 128))
end }
gb.bench { name = "map", run = function() gb.map("f32", 4, "z[i]", { z = gb.tensor("complex64", 4) }) end }
"""


def script_of(gbrun: Gbrun, body: str) -> str:
    return gbrun.script(f'gb.bench {{ name = "b", run = function() {body} end }}')


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_complex_in_npy(gbrun: Gbrun, dtype: str) -> None:
    array = np.asfortranarray((np.arange(6) * (1 - 2j)).reshape(2, 3).astype(dtype))
    np.save(gbrun.folder / "x.npy", array)
    gbrun(
        script_of(gbrun, 'local t = gb.load "x.npy"; assert(t:get(1, 0)[2] == -6); t:save "y.npy"')
    )
    saved = np.load(gbrun.folder / "y.npy")
    assert saved.itemsize == array.itemsize and np.array_equal(saved, array)


def test_safetensors(gbrun: Gbrun) -> None:
    tensors = {
        "c": ("C64", [1], struct.pack("<2f", 1, -2)),
        "s": ("F8_E8M0", [2], bytes([127, 130])),
        "q": ("F4", [2, 2], b"\x71\x2b"),
    }
    gbrun.write("x.safetensors", pack(tensors))
    body = """
      local function load(key, dtype) return gb.load("x.safetensors", { key = key, dtype = dtype }) end
      for key in ("csq"):gmatch "." do load(key):save("y.safetensors", { key = key }) end
      print(table.concat(load("c"):get(0), " "), table.concat(load("s"):values(), " "),
        table.concat(load("q").shape, " "), table.concat(load("q", "f32"):values(), " "))"""
    assert "1.0 -2.0\t1.0 8.0\t2 1\t0.5 6.0 -1.5 1.0" in gbrun(script_of(gbrun, body)).text
    assert unpack(gbrun.folder / "y.safetensors") == tensors


@pytest.mark.parametrize(
    "body,says",
    [
        ('gb.tensor("complex128", 2):save "y.safetensors"', "has no complex128; save a .npy"),
        ('gb.tensor("e8m0", 2):save "y.npy"', "NumPy has no e8m0"),
        ('gb.tensor("e2m1x2", 2):save "y.npy"', "NumPy has no e2m1x2"),
        ('gb.load "odd.safetensors"', "shape [2, 3] needs an even last size"),
    ],
)
def test_what_a_format_cannot_hold(gbrun: Gbrun, body: str, says: str) -> None:
    gbrun.write("odd.safetensors", pack({"q": ("F4", [2, 3], b"abc")}))
    assert says in gbrun.cases(script_of(gbrun, body), code=2)[0]["message"]


def test_varied_data(device: Gbrun) -> None:
    script = device.script(
        f"""gb.bench {{ name = "b", axes = {{ gb.axis("dtype", {DTYPES}) }}, run = function(p)
          local x, out = gb.tensor(p.dtype, {{ 16, 33 }}), gb.tensor(p.dtype, {{ 16, 33 }})
          gb.measure(function() gb.ops.copy {{ src = x, dst = out }} end,
            {{ check = {{ [out] = x:clone() }}, timeout = 0.05 }}) end }}"""
    )
    cases = device.cases(script, "--vary-data", "--strict")
    assert [case["measurements"][0]["proved"] for case in cases] == [True] * 4


def test_a_wider_reference_is_kept_whole(gbrun: Gbrun) -> None:
    body = 'gb.compare(gb.tensor("e2m1x2", { 2, 3 }, { fill = 6 }), gb.tensor("f32", 12))'
    gbrun(script_of(gbrun, body), "--keep-wrong", "kept", code=None)
    [path] = gbrun.folder.glob("kept/*/reference.npy")
    assert np.load(path).shape == (2, 6)


def check_launches(gbrun: Gbrun, *verb: str) -> None:
    gbrun.write("k.cu", KERNELS)
    cases = gbrun.cases(*verb, gbrun.script(LAUNCHES), code=2)
    assert statuses(cases) == ["pass", "error", "error"], cases
    assert "takes a tensor of e8m0" in cases[1]["message"]
    assert "complex64 has two" in cases[2]["message"]


@pytest.mark.toolkit
def test_arguments_with_no_gpu(plain: Gbrun) -> None:
    check_launches(plain, "check")


@pytest.mark.gpu
def test_arguments(gpu: Gbrun) -> None:
    check_launches(gpu)
