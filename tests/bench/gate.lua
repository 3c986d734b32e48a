-- A mixed suite of 24 cases for the baseline gate. -D slowdown=5 slows the 100 µs kernel by 5 %.
local gb = require "gb"
local matmul = require "gb.matmul"

local slowdown = gb.param("slowdown", 0.0)

gb.bench {
  name = "spin",
  axes = { gb.axis("us", { 1, 10, 100 }) },
  run = function(p)
    local seconds = p.us * gb.us * (1 + (p.us == 100 and slowdown or 0) / 100)
    gb.measure(function() gb.ops.sleep { seconds = seconds } end)
  end,
}

gb.bench {
  name = "memory",
  axes = { gb.axis("op", { "copy", "scale", "checksum" }), gb.axis("n", gb.pow2(14, 26, 4)) },
  run = function(p)
    local x, out, sum = gb.tensor("f32", p.n), gb.tensor("f32", p.n), gb.tensor("u32", 2)
    local args = {
      copy = { src = x, dst = out },
      scale = { x = x, out = out, scale = 2 },
      checksum = { data = x, result = sum },
    }
    gb.measure(function() gb.ops[p.op](args[p.op]) end)
  end,
}

local sizes = {
  { m = 256, n = 256, k = 256 },
  { m = 16, n = 4096, k = 4096 },
  { m = 2048, n = 2048, k = 2048 },
}
matmul.benchmark_single_algo { dtype = "f32", args = sizes }
matmul.benchmark_single_algo { dtype = "bf16", args = sizes }
matmul.benchmark_single_algo { dtype = "bf16", algo = "cublas", args = sizes }
