local gb = require "gb"
local case = require "case"

local function sleeping(us)
  return function() gb.ops.sleep { seconds = us * gb.us } end
end

case.pass("a summary is consistent", function()
  local r = gb.measure(sleeping(50), { flops = 1e6, bytes = 2e3, items = 10 })
  assert(r.min <= r.q1 and r.q1 <= r.median and r.median <= r.q3 and r.q3 <= r.max)
  assert(
    r.ci_lo <= r.median and r.median <= r.ci_hi and r.min >= 50 * gb.us and #r.times == r.samples
  )
  gb.compare(
    { r.flops_per_s * r.median, r.bytes_per_s * r.median, r.items_per_s * r.median },
    { 1e6, 2e3, 10 }
  )
  gb.compare(r.noise, r.stdev / r.mean)
  case.same(r:summary "nv/cold/time/gpu/mean", r.mean)
  case.same(r.mode, gb.device.kind == "cpu" and "host" or "cold")
end)

case.pass("the function is told each sample's position", function()
  local r = gb.measure(
    function(position) gb.ops.sleep { seconds = (position == 7 and 3000 or 40) * gb.us } end,
    { target_samples = 12, timeout = 15 }
  )
  case.same({ r.samples, r.stop }, { 12, "sample-count" })
  assert(r.times[7] >= 3 * gb.ms)
end)

case.pass("a rule written in Lua", function()
  local r = gb.measure(
    sleeping(40),
    { timeout = 15, stop = function(so_far) return so_far.samples >= 35 end }
  )
  case.same(r.stop, "function")
  case.between(r.samples, 35, 45)
end)

case.pass("a rule that is never met ends at the timeout", function()
  case.same(
    gb.measure(sleeping(40), { timeout = 0.05, stop = function() return false end }).stop,
    "timeout"
  )
end)

case.pass("a parameter chooses its rule", function()
  case.same(
    gb.measure(sleeping(40), { max_noise = 1e5, min_time = 0.001, timeout = 15 }).stop,
    "stdrel"
  )
  case.same(gb.measure(sleeping(40), { max_angle = 90, min_r2 = 0, timeout = 15 }).stop, "entropy")
end)

case.pass("a benchmark's options are defaults", function()
  case.same(gb.measure(sleeping(40)).samples, 17)
  case.same(gb.measure(sleeping(40), { target_samples = 11 }).samples, 11)
end, { target_samples = 17, timeout = 15 })

case.pass("setup runs before every call", function()
  local setups, calls = 0, 0
  gb.measure(function()
    calls = calls + 1
    case.same(setups, calls)
    gb.ops.noop {}
  end, { setup = function() setups = setups + 1 end })
end)

case.pass("a contrast takes turns", function()
  local order = {}
  local function side(name)
    return {
      name,
      function(position)
        order[#order + 1] = position and name
        sleeping(40)()
      end,
    }
  end
  gb.contrast({ side "A", side "B" }, { target_samples = 10, timeout = 15 })
  case.same(table.concat(order), ("ABBA"):rep(5))
end)

case.pass("a contrast's verdicts", function()
  local sides = { { "base", sleeping(400) }, { "fast", sleeping(40) }, { "slow", sleeping(2000) } }
  local r = gb.contrast(sides, { timeout = 15, precision = 50 })
  case.same({ r.fast.verdict, r.slow.verdict, r.base.speedup }, { "faster", "slower", 1.0 })
  assert(r.fast.speedup_lo <= r.fast.speedup and r.fast.speedup <= r.fast.speedup_hi)
end)

case.miss(
  "a gate on a slower side",
  "'new' is slower than 'old'",
  function()
    gb.contrast(
      { { "old", sleeping(40) }, { "new", sleeping(800) } },
      { gate = true, timeout = 15, precision = 50 }
    )
  end
)

case.miss("misses add up, and the case goes on", "second is 3, expected == 4", function()
  gb.expect("first", 2, "<", 1)
  gb.expect("second", 3, "==", 4)
end)

case.miss("NaN meets no threshold", "not finite", function() gb.expect("x", 0 / 0, "~=", 1) end)
case.pass(
  "a warning is no miss",
  function() case.same(gb.expect("x", 2, "<=", 1, { warn = true }), false) end
)
case.skip("a skip", "not today", function() gb.skip "not today" end)

case.pass("timeit calls n times, and the stopwatch runs", function()
  local calls, timer = 0, gb.timer()
  timer:tic()
  local mean = gb.timeit(5, function()
    calls = calls + 1
    sleeping(200)()
  end)
  gb.sleep(0.01)
  assert(calls == 5 and mean >= 200 * gb.us and timer:toc() >= 0.011)
end)
