-- An input and its answer from .npy files. These came from NumPy:
--   x = np.random.default_rng(0).normal(0, 3, (8, 32)).astype("f4")
--   e = np.exp(x.astype("f8"))
--   np.save("softmax_in.npy", x); np.save("softmax_out.npy", e / e.sum(1, keepdims=True))
local gb = require "gb"

gb.bench {
  name = "softmax",
  run = function()
    local softmax = gb.kernel { file = "softmax.cu", name = "softmax" }
    local x = gb.load "softmax_in.npy"
    local out = gb.tensor("f32", x.shape)
    gb.measure(
      function() softmax:launch({ grid = x.shape[1], block = 32 }, x, out) end,
      { check = { [out] = gb.load "softmax_out.npy" } }
    )
  end,
}
