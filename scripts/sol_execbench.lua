-- Judges a solution to a SOL-ExecBench problem: right or wrong, the time, and the speed-up.
--   gbrun sol_execbench.lua -D problem=DIR -D solution=FILE
local gb = require "gb"

local folder = gb.param("problem", "", { path = true })
local file = gb.param("solution", "", { path = true })

if folder == "" and file == "" then
  gb.bench { name = "sol_execbench", run = function() gb.skip "it needs -D problem=..." end }
  return
end

-- Two modules, so that what a solution patches stays with it.
local ours = gb.python { file = "python/sol_problem.py" }
local theirs = gb.python { file = "python/sol_solution.py" }
local problem = ours.Problem(folder)
local solution = theirs.Solution(file)
for _, path in ipairs(problem.files) do gb.depends(path) end
for _, path in ipairs(solution.files) do gb.depends(path) end

---@param workload integer
---@return table<string, gb.Tensor>
local function load_stored(workload)
  local tensors = {}
  for name, stored in pairs(problem.stored_inputs(workload)) do
    tensors[name] = gb.load(stored.path, { key = stored.key, name = name })
  end
  return tensors
end

gb.bench {
  name = problem.name,
  axes = { gb.axis(problem.axis_names, problem.rows) },
  strict = true,
  run = function(p)
    local device = gb.device.kind
    local lack = solution.lacks(device) or problem.lacks()
    if lack then gb.skip(lack) end
    local candidate, reference = solution.load(problem.output_names), problem.reference()
    local stored = load_stored(p.workload)
    local overwritten = solution.first_call(problem, p.workload, stored, device)
    -- Under strict, another run of the case draws another seed here.
    local seed = gb.tensor("u32", 1, { on = "cpu" }):get(0)
    local trial = problem.trial(p.workload, stored, seed, device, overwritten)
    local outputs = {}
    for i, spec in ipairs(solution.writes_outputs and trial.outputs or {}) do
      outputs[i] = gb.tensor(spec.dtype, spec.shape, { name = spec.name })
    end
    gb.contrast({
      { "reference", function() return reference(trial.inputs) end },
      { "solution", function() return candidate(trial.inputs, outputs) end },
    }, { returns = trial.returns, restore = trial.restore })
  end,
}
