-- A tune of 256 configurations, each a build of its own.
local gb = require "gb"
local n = 768

local function operands()
  local a, b = gb.tensor("f32", { n, n }), gb.tensor("f32", { n, n })
  local sum = [[double s = 0;
    for (int k = 0; k < n; k++) s += (double)a[i / n * n + k] * b[k * n + i % n];
    return s;]]
  return a, b, gb.map("f64", { n, n }, sum, { a = a, b = b, n = n })
end

gb.bench {
  name = "tiles",
  axes = {
    gb.axis("BM", { 32, 64, 96, 128 }),
    gb.axis("BN", { 16, 32, 48, 64 }),
    gb.axis("BK", { 8, 16, 24, 32 }),
    gb.axis("TM", { 2, 4, 8, 16 }),
  },
  tune = { "BM", "BN", "BK", "TM" },
  run = function(p)
    local defines = { BM = p.BM, BN = p.BN, BK = p.BK, TM = p.TM }
    local kernel = gb.kernel { file = "tiles.cu", name = "tiles", defines = defines }
    local a, b, product = gb.cache("operands", operands)
    local c = gb.tensor("f32", { n, n })
    local shape = { grid = { n // p.BN, n // p.BM }, block = p.BM // p.TM * p.BN // 4 }
    gb.measure(function() kernel:launch(shape, n, a, b, c) end, { check = { [c] = product } })
  end,
}
