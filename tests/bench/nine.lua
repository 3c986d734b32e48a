-- The nine-point set: an empty kernel, four spins and four copies, with gbrun's default settings.
local gb = require "gb"

gb.bench {
  name = "empty",
  run = function()
    gb.measure(function() gb.ops.noop {} end)
  end,
}

gb.bench {
  name = "spin",
  axes = { gb.axis("us", { 2, 10, 100, 1000 }) },
  run = function(p)
    gb.measure(function() gb.ops.sleep { seconds = p.us * gb.us } end)
  end,
}

gb.bench {
  name = "copy",
  axes = { gb.axis("bytes", gb.pow2(16, 28, 4)) },
  run = function(p)
    local src, dst = gb.tensor("f32", p.bytes / 4), gb.tensor("f32", p.bytes / 4)
    gb.measure(function()
      gb.ops.copy { src = src, dst = dst }
    end, { bytes = 2 * p.bytes, check = { [dst] = src } })
  end,
}
