"""What a tensor keeps when it crosses between Lua and Python."""

import sys

import pytest

from harness import Gbrun

NUMPY = """
import numpy as np

def strides(x): return [s // x.itemsize for s in x.strides]
def make(shape, steps):
    memory = np.zeros(4096, "f4")
    return np.lib.stride_tricks.as_strided(memory, shape, [4 * s for s in steps])
"""
TORCH = """
import torch

def strides(x): return list(x.stride())
def make(shape, steps): return torch.zeros(4096).as_strided(shape, steps)
"""
HEAD = """
local py = gb.python { file = "m.py", as = "%s" }
local function same(got, wanted)
  got, wanted = table.concat(got, " "), table.concat(wanted, " ")
  assert(got == wanted, got .. ", not " .. wanted)
end
"""


def run_with(gbrun: Gbrun, framework: str, module: str, body: str) -> None:
    pytest.importorskip(framework)
    gbrun.write("m.py", module)
    script = gbrun.script(
        f'{HEAD % framework} gb.bench {{ name = "b", run = function() {body} end }}'
    )
    gbrun(script, "--python", sys.executable)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_dimensions_of_one_keep_their_strides(plain: Gbrun, framework: str) -> None:
    body = """
      local shape = { 2, 1, 32, 32 }
      for _, strides in ipairs { { 1024, 1024, 32, 1 }, { 1024, 1, 32, 1 }, { 2048, 7, 1, 32 } } do
        local theirs, ours = py.make(shape, strides), gb.tensor("f32", shape, { strides = strides })
        same(theirs.strides, strides)
        same(py.strides(theirs), strides)
        same(py.strides(ours), strides)
      end
      same(py.strides(gb.tensor("f32", shape)), { 1024, 1024, 32, 1 })"""
    run_with(plain, framework, NUMPY if framework == "numpy" else TORCH, body)


def test_complex_with_numpy(plain: Gbrun) -> None:
    module = "def turn(x): return 1j * x\ndef total(x): return x.sum()\n"
    body = """
      for _, dtype in ipairs { "complex64", "complex128" } do
        local x = gb.tensor(dtype, 2, { fill = { { 1, 2 }, { 3, 4 } } })
        gb.compare(py.turn(x), { { -2, 1 }, { -4, 3 } })
        same(py.total(x):get(0), { 4.0, 6.0 })
      end"""
    run_with(plain, "numpy", module, body)


def test_new_dtypes_with_torch(plain: Gbrun) -> None:
    module = """
import torch

def name(x): return str(x.dtype)
def copy(x): return x.view(torch.uint8).clone().view(x.dtype)
def conjugate(x): return x.conj()
def scales(x): return x.to(torch.float8_e8m0fnu)
"""
    body = """
      for ours, theirs in pairs { complex64 = "complex64", complex128 = "complex128",
                                  e8m0 = "float8_e8m0fnu", e2m1x2 = "float4_e2m1fn_x2" } do
        local x = gb.tensor(ours, { 3, 8 })
        same({ py.name(x), py.copy(x).dtype }, { "torch." .. theirs, ours })
        gb.compare(py.copy(x), x, { rtol = 0, atol = 0 })
      end
      same(py.conjugate(gb.tensor("complex64", 1, { fill = { { 1, 2 } } })):get(0), { 1.0, -2.0 })
      local x = gb.tensor("f32", 1000, { fill = { normal = { 0, 100 } } })
      gb.compare(py.scales(x), x:clone { dtype = "e8m0" }, { rtol = 0, atol = 0 })"""
    run_with(plain, "torch", module, body)
