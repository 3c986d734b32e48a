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
    script = gbrun.script(f'{HEAD % framework} gb.bench {{ name = "b", run = function() {body} end }}')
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
