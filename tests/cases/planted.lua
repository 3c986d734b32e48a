-- Run as it is, and with --guard -D guarded=true.
local gb = require "gb"
local case = require "case"

local n = 1000

local function side(name, x, out)
  local kernel = gb.kernel { file = "planted.cu", name = name }
  return function() kernel:launch({ grid = 4, block = 256 }, x, out, n) end
end

local function measuring(name, other)
  return function()
    local x, out = gb.tensor("f32", n), gb.tensor("f32", n, { fill = 0 })
    local options = { check = { [out] = gb.map("f64", n, "2 * x[i]", { x = x }) } }
    if other then
      gb.contrast({ { name, side(name, x, out) }, { other, side(other, x, out) } }, options)
    else
      gb.measure(side(name, x, out), options)
    end
  end
end

local guarded = gb.param("guarded", false)

case.pass("a sound kernel", measuring "sound")
case.wrong("the last element unwritten", "[999]", measuring "last_unwritten")
case.wrong("a changed const input", "changed its const input", measuring "changes_input")
case.wrong("a NaN", "[77]: got nan", measuring "makes_nan")
case.wrong("right for ten calls", "wrong after it", measuring "tires")
case.wrong("right only from zeros", "1000 of 1000", measuring "needs_zeros")
case.wrong("a side that writes nothing", "side 'idle'", measuring("sound", "idle"))
if guarded then
  case.crash("a write at the guard page", "ILLEGAL_ADDRESS", measuring "writes_past_end")
  case.crash("a read at the guard page", "ILLEGAL_ADDRESS", measuring "reads_past_end")
else
  case.wrong("a write past the end", "1 past the end", measuring "writes_past_end")
end
