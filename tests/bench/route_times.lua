-- Times the routes of random products, for fit_costs.py: the cheapest by today's constants, and a
-- few of the others. --seed draws the products.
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
      for i = 1, math.min(cheapest + others, #routes) do
        local rank = i <= cheapest and 1 or math.random(math.min(#routes, 64))
        local route = table.remove(routes, rank)
        gb.measure(problem:runner("auto", route), { name = route, check = check })
      end
    end,
  }
end
