-- A self-test of the timer: each launch sleeps for a fresh draw from a known normal distribution.
local gb = require "gb"

local on_gpu = gb.device.kind == "cuda"

---@param mean number
---@param sd number
---@return number
local function draw(mean, sd)
  local normal = math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
  return math.max(0, mean + sd * normal)
end

---@param name string
---@param unit string
---@param expected number
---@param measured number
---@param threshold number
---@return number error
local function show(name, unit, expected, measured, threshold)
  gb.record("expected " .. name, expected, unit)
  gb.record("measured " .. name, measured, unit)
  gb.record(name .. " error", gb.abs_diff(expected, measured), unit)
  gb.record(name .. " threshold", threshold, unit)
  return gb.abs_diff(expected, measured)
end

gb.bench {
  name = "noisy_bench",
  axes = { gb.axis("Mean", { 0.05, 0.1, 0.5, 1, 10 }), gb.axis("Noise", { 0.1, 5, 25 }) },
  max_noise = 1e-4, -- out of reach: the rule ends when the noise has stopped changing
  min_time = on_gpu and 0.5 or 0.1,
  min_samples = on_gpu and 200 or 10,
  timeout = on_gpu and 3 or 0.5,
  run = function(p)
    local mean, asked = p.Mean * gb.ms, {}
    local stdev = mean * p.Noise / 100
    local r = gb.measure(function(position)
      local seconds = position and draw(mean, stdev) or mean
      asked[position or 0] = seconds
      gb.ops.sleep { seconds = seconds }
    end)

    local function measured(tag) return r:summary("nv/cold/time/gpu/" .. tag) end
    local mean_limit = math.max(0.025 * mean, 8 * gb.us)
    local stdev_limit = math.max(0.05 * stdev, 5 * gb.us)
    local mean_error = show("mean", "s", mean, measured "mean", mean_limit)
    local stdev_error = show("stdev", "s", stdev, measured "stdev/absolute", stdev_limit)
    show("noise", "%", p.Noise, 100 * measured "stdev/relative", 100 * stdev_limit / mean)
    gb.expect("the mean's error", mean_error, "<=", mean_limit, { warn = true })
    gb.expect("the stdev's error", stdev_error, "<=", stdev_limit, { warn = true })

    -- Luck in the draws cannot excuse a sample that differs from its own draw.
    local close = 0
    for position, seconds in ipairs(r.times) do
      close = close + (gb.abs_diff(asked[position] or mean, seconds) <= gb.us and 1 or 0)
    end
    gb.record("within 1 µs", 100 * close / r.samples, "%")
    if r.timer == "cupti" then
      gb.expect("the share of samples within 1 µs", close / r.samples, ">=", 0.99, { warn = true })
    end
  end,
}
