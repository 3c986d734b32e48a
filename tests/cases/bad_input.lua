local gb = require "gb"
local case = require "case"

local function nothing() gb.ops.noop {} end

case.error("a Lua error", "bad_input.lua:", function() error "oops" end)
case.error("an error that is no text", "table", function() error {} end)
case.error("an undeclared global", "did you mean 'print'", function() return _G.pirnt end)
case.error("a misspelt function", "did you mean 'tensor'", function() return gb.tensro end)
case.error("a misspelt axis", "did you mean 'status'", function(p) return p.statsu end)
case.error(
  "a misspelt option",
  "did you mean 'flops'",
  function() gb.measure(nothing, { flop = 1 }) end
)
case.error("a misspelt dtype", "did you mean 'bf16'", function() gb.tensor("bfl6", 1) end)
case.error(
  "a misspelt mode",
  "did you mean 'cold'",
  function() gb.measure(nothing, { mode = "cool" }) end
)
case.error(
  "a misspelt summary field",
  "did you mean 'median'",
  function() return gb.measure(nothing).medain end
)
case.error("a misspelt algorithm", "did you mean 'cublas'", function()
  local a = gb.tensor("f32", { 2, 2 })
  gb.ops.matmul { a = a, b = a, algo = "cublass" }
end)
case.error(
  "mismatched shapes",
  "a is [2, 3] and b is [4, 5]",
  function() gb.ops.matmul { a = gb.tensor("f32", { 2, 3 }), b = gb.tensor("f32", { 4, 5 }) } end
)
case.error("a negative size", "-4", function() gb.tensor("f32", { 2, -4 }) end)
case.error("a fractional size", "whole number", function() gb.tensor("f32", 1.5) end)
case.error("an overflowing size", "overflows", function() gb.tensor("f32", 2 ^ 70) end)
case.error(
  "an overflowing product of sizes",
  "overflow",
  function() gb.tensor("f32", { 2 ^ 40, 2 ^ 40 }) end
)
case.error(
  "a tensor too large for the device",
  "too large for",
  function() gb.tensor("f32", 2 ^ 45) end
)
case.error("a misaligned offset", "offset", function() gb.tensor("f32", 4, { offset = 2 }) end)
case.error("a view past the end", "view", function() gb.tensor("f32", 4):view(5) end)
case.error("an index past the end", "indices start at 0", function() gb.tensor("f32", 4):get(4) end)
case.error(
  "a value that does not fit",
  "does not fit u8",
  function() gb.tensor("u8", 1, { fill = 256 }) end
)
case.error(
  "a list of the wrong length",
  "lists 2 values",
  function() gb.tensor("f32", 3, { fill = { 1, 2 } }) end
)
case.error("a missing file", "there is no file", function() gb.load "absent.npy" end)
case.error("a nested measurement", "cannot be called from", function()
  gb.measure(function() gb.measure(nothing) end)
end)
case.error(
  "two stopping rules",
  "two stopping rules",
  function() gb.measure(nothing, { max_noise = 1, min_r2 = 0.5 }) end
)
case.error("an error in the middle of sampling", "midway", function()
  gb.measure(function(position)
    nothing()
    assert(position ~= 3, "midway")
  end)
end)
case.error("os.exit", "os.exit", function() pcall(os.exit, 0) end)
case.error("runaway Lua memory", "limit of 2 GiB", function()
  local hoard = ("x"):rep(2 ^ 10):rep(2 ^ 18)
  for _ = 1, 4 do
    hoard = hoard .. hoard
  end
  return hoard
end)
case.error("endless recursion", "stack overflow", function()
  local function deeper() return 1 + deeper() end
  deeper()
end)
case.error(
  "a misspelt option of a module",
  "did you mean 'dtype'",
  function() require "gb.matmul".check { dtpye = "f32" } end
)
case.pass("the worker is still well", function() assert(gb.measure(nothing).median > 0) end)
