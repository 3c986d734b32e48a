-- A search of a space whose times were all measured before. search.py writes the file of them.
local gb = require "gb"

local file = gb.param("space", "")
if file == "" then return end

local space = dofile(file)
local axes, tune, positions = {}, { budget = 200, minimize = "ms" }, {}
for i, axis in ipairs(space.axes) do
  axes[i], tune[i], positions[i] = gb.axis(axis.name, axis.values), axis.name, {}
  for position, value in ipairs(axis.values) do positions[i][value] = position end
end

-- nil where the space has no such point, and false where the point failed.
local function time_of(p)
  local key = {}
  for i, axis in ipairs(space.axes) do key[i] = positions[i][p[axis.name]] end
  return space.times[table.concat(key, ",")]
end

gb.bench {
  name = "replay",
  axes = axes,
  where = function(p) return time_of(p) ~= nil end,
  tune = tune,
  run = function(p)
    local ms = time_of(p)
    if not ms then gb.skip("it failed when the space was measured") end
    gb.record("ms", ms)
  end,
}
