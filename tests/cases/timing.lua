-- What the timers of a real GPU read of work whose duration is known.
local gb = require "gb"
local case = require "case"

local function sleeping(us)
  return function() gb.ops.sleep { seconds = us * gb.us } end
end

-- Nothing is subtracted, so a spin reads long by an empty kernel's life, which differs by machine.
local function reads_ten(r)
  local empty = gb.measure(function() gb.ops.noop {} end).median / gb.us
  case.between(r.median / gb.us, 10, 10.1 + empty)
  case.between(r.median / gb.us, 10, gb.device.name:find "H200" and 10.7 or 11)
end

local function host(...) return gb.library { file = "host_code.cu" }:func(...) end

case.pass("host time before a launch does not show", function()
  local r = gb.measure(function()
    local timer = gb.timer()
    repeat
    until timer:toc() > gb.ms
    sleeping(10)()
  end)
  reads_ten(r)
  case.same({ r.timer, tostring(r.held) }, { "cupti", "true" })
end)

case.pass("nor between launches, and each kernel has its own time", function()
  local r = gb.measure(function()
    sleeping(10)()
    gb.sleep(gb.ms)
    gb.ops.noop {}
  end)
  case.between(r.median / gb.us, 10, 15)
  case.same({ r.kernels[1].name, r.kernels[2].name }, { "gb_sleep", "gb_noop" })
  case.between(r.kernels[1].median / gb.us, 10, 11)
end)

case.pass("setup and restore are not timed", function()
  local r =
    gb.measure(sleeping(10), { setup = sleeping(300), restore = { gb.tensor("u8", 2 ^ 24) } })
  reads_ten(r)
end)

case.pass("every mode, and the event timer", function()
  local r =
    gb.measure(sleeping(100), { mode = { "cold", "warm", "batch", "graph", "sustained", "host" } })
  for _, mode in ipairs { "warm", "batch", "graph", "sustained", "host" } do
    case.between(r.modes[mode].median / gb.us, 100, mode == "host" and 150 or 104)
  end
  case.same(r:summary "nv/batch/time/gpu/mean", r.modes.batch.mean)
  local events = gb.measure(sleeping(100), { timer = "events" })
  case.same(events.timer, "events")
  case.between(events.median / gb.us, 100, 107)
end)

case.skip("back-to-back calls leave no room for setup", "back to back", function()
  gb.measure(sleeping(1), { mode = "batch", setup = function() end })
end)

case.pass("cold reads from memory, and warm from L2", function()
  local data = gb.tensor("u8", gb.device.l2_bytes // 4)
  local result = gb.tensor("u32", 2)
  local r = gb.measure(
    function() gb.ops.checksum { data = data, result = result } end,
    { mode = "cold,warm", counters = "dram_bytes" }
  )
  if r.counters then
    case.between(r.counters.dram_bytes / data.bytes, 0.95, 1.2)
  end
  assert(r.modes.warm.median < r.median)
end)

case.pass(
  "a rate above the peak is warned of",
  function()
    assert(
      table.concat(gb.measure(sleeping(1), { bytes = 1e9 }).warnings):find "above the device's peak"
    )
  end
)

case.error("no GPU work", "put no work on the GPU", function()
  gb.measure(function() end)
end)
case.error(
  "an unknown counter",
  "no metric 'nonsense'",
  function() gb.measure(sleeping(1), { counters = "nonsense" }) end
)

case.pass("work on a side stream is counted", function()
  case.between(
    gb.measure(function() host("spin_on_side_stream", { "stream" })() end).median / gb.us,
    200,
    300
  )
end)

case.error("events would miss a side stream", "other streams", function()
  gb.measure(function() host("spin_on_side_stream", { "stream" })() end, { mode = "batch" })
end)

case.pass("a side that waits leaves the other held", function()
  local function spin() gb.ops.sleep { seconds = 1e-5 } end
  local c = gb.contrast({ { "held", spin }, { "waits", spin, { sync = true } } })
  assert(c.held.held and not c.waits.held)
end)

case.pass("the default stream is held and timed as gbrun's own", function()
  local twice = host("spin_twice", {})
  local r = gb.measure(function() twice() end, { mode = "cold,batch" })
  assert(r.held)
  case.between(r.median / gb.us, 40, 46)
  case.between(r.modes.batch.median / gb.us, 40, 48)
end)

case.pass("a function that waits breaks the hold, and says so", function()
  local wait = host("spin_and_wait", {})
  local r = gb.measure(function() wait() end)
  assert(not r.held and table.concat(r.warnings):find "sync = true")
  case.between(r.median / gb.us, 20, 22)
  assert(
    not table
      .concat(gb.measure(function() wait() end, { sync = true }).warnings or {})
      :find "sync = true"
  )
end)

case.pass("a kernel that is first loaded behind the hold", function()
  local r = gb.measure(function(position)
    local source = ("__global__ void late() { __nanosleep(%d); }"):format(position and 2 or 1)
    gb.kernel { source = source, name = "late" }:launch { grid = 1, block = 1 }
  end)
  assert(r.samples >= 10)
end)

case.pass("more launches than the queue holds", function()
  local r = gb.measure(function()
    for _ = 1, 3000 do
      gb.ops.noop {}
    end
  end, { target_samples = 10 })
  case.same(r.kernels[1].launches, 3000)
end)

case.error(
  "a library's failed launch",
  "launch failed",
  function() host("launch_too_large", {})() end
)

case.pass("a library's memset is proved and timed", function()
  local clear, x =
    host("clear", { "f32*", "u64", "stream" }, "cuda_error"), gb.tensor("f32", 2 ^ 20)
  case.same(
    gb.measure(function() clear(x, x.bytes) end, { check = { [x] = 0 } }).kernels[1].name,
    "memset"
  )
end)

case.pass("a case sets L2 aside", function()
  host("keep_in_l2", {})()
  assert(host("kept_in_l2", {}, "u64")() > 0)
end)

case.pass(
  "the next case finds it given back",
  function() case.same(host("kept_in_l2", {}, "u64")(), 0) end
)

case.error(
  "gb.map reads out of range",
  "outside",
  function() gb.map("f32", 5, "x[i]", { x = gb.tensor("f32", 4) }) end
)

case.pass("a measurement says what ran, and how the GPU was", function()
  local r = gb.measure(sleeping(1))
  local kernel = r.kernels[1]
  assert(
    kernel.registers > 0
      and kernel.spill_bytes == 0
      and kernel.occupancy > 0
      and #kernel.code_hash == 16
  )
  assert(r.gpu.sm_clock_hz > 1e8 and r.gpu.power_w > 1 and #r.gpu.driver > 0)
end)
