-- Judges solutions to KernelBench problems: right or wrong, the time, and the speed-up.
--   gbrun kernelbench.lua -D problem=FILE_OR_DIR -D solution=FILE_OR_DIR
local gb = require "gb"

local problem = gb.param("problem", "", { path = true })
local solution = gb.param("solution", "", { path = true })
local tolerance = gb.param("tolerance", 1e-4)

---Each model is loaded and run by a copy of its own, so that what it patches stays with it.
---@param name string
---@return gb.Python
local function adapter(name) return gb.python { file = "python/kernelbench.py", name = name } end

if problem == "" and solution == "" then
  gb.bench { name = "kernelbench", run = function() gb.skip "it needs -D problem=..." end }
  return
end

local files, names = {}, {}
for i, found in ipairs(adapter("kernelbench").match(problem, solution)) do
  files[found.name], names[i] = found, found.name
end

gb.bench {
  name = "kernelbench",
  axes = { gb.axis("problem", names) },
  strict = true,
  run = function(p)
    local found, device = files[p.problem], gb.device.kind
    if not found.solution then gb.skip "it has no solution" end
    local ours, theirs = adapter("reference " .. p.problem), adapter("solution " .. p.problem)
    local candidate = theirs.build_solution(found.problem, gb.depends(found.solution), device)
    local overwritten = theirs.first_call(found.problem, candidate, device)
    for _, path in ipairs(theirs.imported_by(found.solution)) do gb.depends(path) end
    local definition = ours.run_file(gb.depends(found.problem))
    local model = ours.build(definition, definition.Model, device)
    -- Under strict, another run of the case draws another seed here.
    local seed = gb.tensor("u32", 1, { on = "cpu" }):get(0)
    local trial = ours.trial(definition, model, seed, device, tolerance, overwritten)
    ours.share_weights(candidate, model)
    local run_model, run_candidate = ours.runner(model), theirs.runner(candidate)
    local function reseed() ours.reseed() end
    gb.contrast({
      { "reference", function() return run_model(trial.inputs) end },
      { "solution", function() return run_candidate(trial.inputs) end },
    }, { returns = trial.returns, restore = trial.restore, setup = trial.random and reseed or nil })
  end,
}
