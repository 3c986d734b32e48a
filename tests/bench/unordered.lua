-- What it costs to prove 2^24 keys in any order.
local gb = require "gb"

gb.bench {
  name = "unordered",
  axes = { gb.axis("dtype", { "u32", "f32", "u64" }) },
  run = function(p)
    local keys, out = gb.tensor(p.dtype, 2 ^ 24), gb.tensor(p.dtype, 2 ^ 24)
    local turned, clock = keys:view({ 4096, 4096 }, { strides = { 1, 4096 } }), gb.timer()
    gb.check(function() out:copy_from(turned) end, { [out] = { ref = keys, unordered = true } })
    gb.record("seconds", clock:toc())
  end,
}
