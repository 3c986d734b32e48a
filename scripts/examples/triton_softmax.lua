-- PyTorch, a Triton kernel and a CUDA kernel side by side, with PyTorch in f64 as the reference.
local gb = require "gb"

gb.bench {
  name = "softmax",
  axes = { gb.axis("columns", { 1000, 4096 }) },
  device = "cuda",
  run = function(p)
    local py = gb.python { file = "triton_softmax.py", needs = { "torch", "triton" } }
    local kernel = gb.kernel { file = "softmax_rows.cu", name = "softmax_rows" }
    local rows = 4096
    local x, out = gb.tensor("f32", { rows, p.columns }), gb.tensor("f32", { rows, p.columns })
    local function with_cuda()
      kernel:launch({ grid = rows, block = 256 }, x, out, p.columns)
      return out
    end
    gb.contrast({
      { "torch", function() return py.with_torch(x) end },
      { "triton", function() return py.with_triton(x, gb.kwargs { warps = 8 }) end },
      { "cuda", with_cuda },
    }, { returns = py.reference(x), bytes = 2 * x.bytes })
  end,
}
