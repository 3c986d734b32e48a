-- Run with --case-timeout 2. Each fault costs its own case, and the next one runs.
local gb = require "gb"
local case = require "case"

local function launching(name)
  return function()
    gb.kernel { file = "faults.cu", name = name }:launch({ grid = 1, block = 1 }, nil)
  end
end

local function works()
  local x, out = gb.tensor("f32", 64), gb.tensor("f32", 64)
  gb.measure(function() gb.ops.copy { src = x, dst = out } end, { check = { [out] = x } })
end

case.crash(
  "an illegal address that the case never waits for",
  "CUDA_ERROR_ILLEGAL_ADDRESS",
  launching "illegal_address"
)
case.pass("after the illegal address", works)
case.crash(
  "a device assert while timing",
  "CUDA_ERROR_ASSERT",
  function() gb.measure(launching "failed_assert") end
)
case.pass("after the assert", works)
case.crash(
  "a fault that pcall swallows",
  "CUDA_ERROR_ILLEGAL_ADDRESS",
  function() pcall(gb.measure, launching "illegal_address") end
)
case.hang("a long-running kernel", "took more than 2 s", launching "long_running")
case.pass("after the long-running kernel", works)
