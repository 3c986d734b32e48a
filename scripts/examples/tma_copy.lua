-- TMA descriptors as arguments, on sm_90 and later.
local gb = require "gb"

gb.bench {
  name = "tma_copy",
  device = "cuda",
  axes = { gb.axis("rows,columns", { { 1000, 1000 }, { 8192, 8192 } }) },
  run = function(p)
    if gb.device.sm < 90 then
      gb.skip "it needs sm_90 or later"
    end
    local copy = gb.kernel { file = "tma_copy.cu", name = "tma_copy" }
    local x, out = gb.tensor("f32", { p.rows, p.columns }), gb.tensor("f32", { p.rows, p.columns })
    local from = gb.tensor_map { tensor = x, box = { 64, 64 } }
    local to = gb.tensor_map { tensor = out, box = { 64, 64 } }
    gb.measure(
      function()
        copy:launch({ grid = { gb.cdiv(p.columns, 64), gb.cdiv(p.rows, 64) }, block = 1 }, from, to)
      end,
      { bytes = 2 * x.bytes, check = { [out] = x }, rtol = 0 }
    )
  end,
}
