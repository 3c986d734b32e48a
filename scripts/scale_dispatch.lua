-- What it costs to find a kernel: three routes to the same tiny operation, on the CPU.
local gb = require "gb"

local rounds, calls = gb.param("rounds", 300), gb.param("calls", 300)
local routes = { "context", "direct", "switch" }

gb.bench {
  name = "scale_dispatch",
  device = "cpu",
  run = function()
    local x, out = gb.tensor("f32", { 3, 4 }, { fill = 1 }), gb.tensor("f32", { 3, 4 })
    local sides, totals, timer = {}, {}, gb.timer()
    for i, route in ipairs(routes) do
      local args = { x = x, out = out, scale = 2, bias = 1, dispatch = route, times = calls }
      sides[i], totals[i] = { route, function() gb.ops.scale(args) end }, 0
    end

    local r = gb.contrast(sides, { items = calls, check = { [out] = 3 } })
    for _ = 1, rounds do
      for i, side in ipairs(sides) do
        timer:tic()
        side[2]()
        totals[i] = totals[i] + timer:toc()
      end
    end
    for i, route in ipairs(routes) do
      local each = 1 / calls / gb.ns
      local median, half = r[route].median * each, (r[route].ci_hi - r[route].median) * each
      gb.record(route .. " total", totals[i], "s")
      gb.record(route .. " call", ("%.2f ±%.2f ns"):format(median, half))
    end
  end,
}
