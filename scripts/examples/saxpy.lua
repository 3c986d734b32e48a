-- Your own kernel, proved and timed, with no host code. Edit saxpy.cu and run this again.
local gb = require "gb"

gb.bench {
  name = "saxpy",
  axes = { gb.axis("n", gb.pow2(20, 26, 2)) },
  run = function(p)
    local saxpy = gb.kernel { file = "saxpy.cu", name = "saxpy" }
    local x, y, out = gb.tensor("f32", p.n), gb.tensor("f32", p.n), gb.tensor("f32", p.n)
    gb.measure(
      function() saxpy:launch({ grid = gb.cdiv(p.n, 256), block = 256 }, p.n, 2, x, y, out) end,
      {
        bytes = 12 * p.n,
        check = { [out] = gb.map("f64", p.n, "2.0 * x[i] + y[i]", { x = x, y = y }) },
      }
    )
  end,
}
