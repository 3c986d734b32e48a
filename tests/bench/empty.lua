-- Cases that do nothing, to show what each costs the runner.
local gb = require "gb"

local thousands = gb.param("thousands", 1000)

gb.bench {
  name = "empty",
  axes = { gb.axis("i", gb.range(1, thousands)), gb.axis("j", gb.range(1, 1000)) },
  run = function() end,
}
