-- Declares a case together with the outcome that it must have. The outcome travels in the case's
-- parameters, and the test that runs the script holds each record against it.
local gb = require "gb"

local function expecting(status)
  return function(name, says, body, options)
    if type(says) == "function" then
      says, body, options = "", says, body
    end
    local bench = options or {}
    bench.name, bench.run = name, body
    bench.axes = { gb.axis("status,says", { { status, says } }) }
    bench.timeout = bench.timeout or gb.device.kind == "cpu" and 0.05 or nil
    gb.bench(bench)
  end
end

local case = {}
for _, status in ipairs { "pass", "skip", "miss", "error", "wrong", "crash", "hang" } do
  case[status] = expecting(status)
end

-- Passes whose every time is proved, and those of which a warning `says` why one is not.
case.proved, case.unproved = expecting "proved", expecting "unproved"

function case.same(got, wanted)
  if type(got) == "table" then
    got, wanted = table.concat(got, " "), table.concat(wanted, " ")
  end
  assert(got == wanted, ("got %s, wanted %s"):format(got, wanted))
end

function case.between(got, low, high)
  assert(got >= low and got <= high, ("%g is not from %g to %g"):format(got, low, high))
end

return case
