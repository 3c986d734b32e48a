-- Times the routes of random products, for fit_costs.py: the cheapest by today's constants, and
-- then the cheapest of some other kinds. cuBLAS is timed too, to show what any choice could reach.
-- --seed draws the products.
local gb = require "gb"
local Problem = require "gb.matmul.problem"
local matmul = require "gb.matmul"

local cases = gb.param("cases", 150)
local cheapest, others = gb.param("cheapest", 16), gb.param("others", 8)
local kinds = { { "bf16", 64 }, { "bf16", 8 }, { "bf16", 1 }, { "f32", 64 }, { "f32", 1 } }

for _, kind in ipairs(kinds) do
  local dtype, unit = table.unpack(kind)
  gb.bench {
    name = ("%s_by_%d"):format(dtype, unit),
    device = "cuda",
    axes = { gb.axis(Problem.members, matmul.survey_args(cases, unit)) },
    precision = 1,
    timeout = 0.01,
    run = function(p)
      local problem = Problem.new(p, { dtype = dtype })
      local routes, check = gb.ops.matmul.routes(problem.args), problem:check()
      local seen, left = {}, others
      for rank, route in ipairs(routes) do
        local family = route:gsub("_turned", ""):gsub("%d", "")
        if rank <= cheapest or (left > 0 and not seen[family]) then
          seen[family], left = true, rank <= cheapest and left or left - 1
          gb.measure(problem:runner("auto", route), { name = route, check = check })
        end
      end
      gb.measure(problem:runner "cublas", { name = "cublas", check = check })
    end,
  }
end
