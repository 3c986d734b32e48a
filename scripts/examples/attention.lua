-- A Triton attention kernel against PyTorch's, tuned over its block size.
local gb = require "gb"

local batch, heads, length, width = 4, 16, 1024, 64

gb.bench {
  name = "attention",
  axes = { gb.axis("block", { 32, 64, 128 }) },
  tune = { "block" },
  device = "cuda",
  run = function(p)
    local py = gb.python { file = "attention.py", needs = { "torch", "triton" } }
    local shape, normal = { batch, heads, length, width }, { fill = { normal = { 0, 1 } } }
    local q, k = gb.tensor("f16", shape, normal), gb.tensor("f16", shape, normal)
    local v = gb.tensor("f16", shape, normal)
    local ref = py.reference(q, k, v)
    gb.contrast({
      { "sdpa", function() return py.sdpa(q, k, v) end },
      { "triton", function() return py.flash(q, k, v, gb.kwargs { BLOCK = p.block }) end },
    }, { returns = ref, flops = 4 * batch * heads * length * length * width })
  end,
}
