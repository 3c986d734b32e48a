-- Times routes for fit_costs.py: the cheapest by today's constants, dearer ones at growing
-- intervals, and the cheapest of some other kinds. cuBLAS is timed too, to show what any choice
-- could reach. The products are random, by --seed, and those that people try first: a
-- transformer's, and cubes.
local gb = require "gb"
local Problem = require "gb.matmul.problem"
local matmul = require "gb.matmul"

local cases = gb.param("cases", 150)
local cheapest, others = gb.param("cheapest", 20), gb.param("others", 5)

local function time_routes(dtype, kind, rows)
  gb.bench {
    name = dtype .. "_" .. kind,
    device = "cuda",
    axes = { gb.axis(Problem.members, rows) },
    precision = 1,
    timeout = 0.01,
    run = function(p)
      local problem = Problem.new(p, { dtype = dtype })
      local routes, check = gb.ops.matmul.routes(problem.args), problem:check()
      local seen, left, ranked, due = {}, others, 0, 1
      for rank, route in ipairs(routes) do
        local family = route:gsub("_turned", ""):gsub("%d", "")
        local is_due = rank == due and ranked < cheapest
        if is_due then
          ranked, due = ranked + 1, due + math.max(1, due // 4)
        end
        if is_due or (left > 0 and not seen[family]) then
          seen[family], left = true, is_due and left or left - 1
          gb.measure(problem:runner("auto", route), { name = route, check = check })
        end
      end
      gb.measure(problem:runner "cublas", { name = "cublas", check = check })
    end,
  }
end

for _, unit in ipairs { 64, 8, 1 } do
  time_routes("bf16", "by_" .. unit, matmul.survey_args(cases, unit))
end
for _, unit in ipairs { 64, 1 } do
  time_routes("f32", "by_" .. unit, matmul.survey_args(cases, unit))
end
-- Few random products have operands larger than L2, and there a poor route loses the most.
local function exceeds_l2(row) return (row.batch or 1) * (row.m + row.n) * row.k >= 2 ^ 25 end
for _, unit in ipairs { 64, 8 } do
  local rows = matmul.filter(matmul.survey_args(4 * cases, unit), exceeds_l2)
  time_routes("bf16", "large_by_" .. unit, rows)
end
time_routes("bf16", "llm", matmul.llm_args())
local cubes = {}
for i, size in ipairs(gb.pow2(9, 13)) do
  cubes[i] = { m = size, n = size, k = size }
end
time_routes("bf16", "cubes", cubes)
time_routes("f32", "cubes", cubes)
