-- Two versions of a kernel, timed in turns. With `gate`, a slower new one fails the run.
-- Try another pair with -D old=FILE -D new=FILE.
local gb = require "gb"

local old = gb.param("old", "transpose_old.cu", { path = true })
local new = gb.param("new", "transpose_new.cu", { path = true })

gb.bench {
  name = "transpose",
  axes = { gb.axis("n", { 1024, 4096 }) },
  device = "cuda",
  run = function(p)
    local x, out = gb.tensor("f32", { p.n, p.n }), gb.tensor("f32", { p.n, p.n })
    local function version(file)
      local kernel = gb.kernel { file = file, name = "transpose" }
      return function()
        kernel:launch({ grid = { p.n / 32, p.n / 32 }, block = { 32, 8 } }, x, out, p.n)
      end
    end
    gb.contrast({ { "old", version(old) }, { "new", version(new) } }, {
      gate = true,
      bytes = 2 * x.bytes,
      check = { [out] = x:view(x.shape, { strides = { 1, p.n } }) },
    })
  end,
}
