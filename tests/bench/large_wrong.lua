-- How long a wrong output of 1 GiB takes to describe. A wrong case keeps no records, so each
-- writes its seconds to a file of its name.
local gb = require "gb"

local side = 16384
local kinds = {
  transposed = "x[i % side * side + i / side]",
  halved = "x[i] / 2",
  tile = "i / side / 128 == 7 && i % side / 128 == 9 ? 0 : x[i]",
}

gb.bench {
  name = "large",
  axes = { gb.axis("kind", { "transposed", "halved", "tile" }) },
  run = function(p)
    local x = gb.tensor("f32", { side, side })
    local out, timer = gb.map("f32", x.shape, kinds[p.kind], { x = x, side = side }), gb.timer()
    timer:tic()
    pcall(gb.compare, out, x)
    assert(io.open(p.kind, "w")):write(("%.3f"):format(timer:toc())):close()
  end,
}
