-- The nine-point set: an empty kernel, four spins and four copies, with gbrun's default settings.
-- With -D warm_up=true a measurement comes first, to pay for starting CUPTI, and "elapsed" is the
-- time since its end: sampling, making tensors, proofs and all.
local gb = require "gb"

local clock = gb.timer()

if gb.param("warm_up", false) then
  gb.bench {
    name = "warm_up",
    run = function()
      gb.measure(function() gb.ops.noop {} end, { target_samples = 10 })
      clock:tic()
    end,
  }
end

local function measure(fn, options)
  gb.measure(fn, options)
  gb.record("elapsed", clock:toc(), "s")
end

gb.bench {
  name = "empty",
  run = function()
    measure(function() gb.ops.noop {} end)
  end,
}

gb.bench {
  name = "spin",
  axes = { gb.axis("us", { 2, 10, 100, 1000 }) },
  run = function(p)
    measure(function() gb.ops.sleep { seconds = p.us * gb.us } end)
  end,
}

gb.bench {
  name = "copy",
  axes = { gb.axis("bytes", gb.pow2(16, 28, 4)) },
  run = function(p)
    local src, dst = gb.tensor("f32", p.bytes / 4), gb.tensor("f32", p.bytes / 4)
    measure(function() gb.ops.copy { src = src, dst = dst } end, { check = { [dst] = src } })
  end,
}
