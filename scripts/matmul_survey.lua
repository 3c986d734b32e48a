-- `auto` against cuBLAS on random shapes, which --seed draws: multiples of 64, any sizes, and for
-- 16 bits multiples of 8. Each kind ends with its geometric mean, 5th percentile and worst cases.
local gb = require "gb"
local Problem = require "gb.matmul.problem"
local matmul = require "gb.matmul"

local cases = gb.param("cases", 300)

---@param results gb.CaseRecord[]
local function summarise(results)
  local timed = {}
  for _, case in ipairs(results) do
    local ours = case.measurements[2]
    timed[#timed + 1] = ours and { id = case.id, speedup = ours.speedup }
  end
  if #timed == 0 then
    gb.skip "no case was timed"
  end
  table.sort(timed, function(a, b) return a.speedup < b.speedup end)
  gb.record("geometric mean", matmul.mean_speedup(results))
  gb.record("5th percentile", timed[gb.cdiv(#timed, 20)].speedup)
  gb.record("worst", timed[1].speedup)
  for i = 1, math.min(3, #timed) do
    print(("%.3f at %s"):format(timed[i].speedup, timed[i].id))
  end
end

---@param dtype gb.DtypeName
---@param kind string
---@param rows gb.matmul.Row[]
local function survey(dtype, kind, rows)
  gb.bench {
    name = dtype .. "_" .. kind,
    device = "cuda",
    axes = { gb.axis(Problem.members, rows) },
    precision = 1,
    timeout = 0.03,
    run = function(p)
      local problem = Problem.new(p, { dtype = dtype })
      local cublas, auto, check = problem:runner "cublas", problem:runner "auto", problem:check()
      local c, wanted = problem.args.c, check[problem.args.c]
      cublas()
      if not gb.agrees(c, wanted.ref, { rtol = wanted.rtol, atol = wanted.atol }) then
        gb.check(auto, check)
        gb.skip "cuBLAS's answer is wrong, so there is no time to compare with; auto's is right"
      end
      gb.contrast(
        { { "cublas", cublas }, { "auto", auto } },
        { flops = problem.flops, check = check }
      )
    end,
    after = summarise,
  }
end

local half = gb.cdiv(cases, 2)
for _, dtype in ipairs { "bf16", "f16", "f32" } do
  survey(dtype, "aligned", matmul.survey_args(half, 64))
  survey(dtype, "unaligned", matmul.survey_args(half, 1))
end
for _, dtype in ipairs { "bf16", "f16" } do
  local function is_ragged(row) return (row.m | row.n | row.k) % 64 ~= 0 end
  survey(dtype, "eights", matmul.filter(matmul.survey_args(half, 8), is_ragged))
end
