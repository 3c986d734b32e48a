-- Over a hundred cases of ordinary kernels, for the gate. With -D slowdown=PCT, the two benchmarks
-- named planted_* do that much more work: one depends on where its tensors lie, and one does not.
local gb = require "gb"
local matmul = require "gb.matmul"

local slowdown = gb.param("slowdown", 0.0)

local function timing(name, n, c, threads, block)
  local kernel = gb.kernel { file = "ordinary.cu", name = name }
  local x, out = gb.tensor("f32", n * c), gb.tensor("f32", n * c)
  gb.measure(
    function() kernel:launch({ grid = gb.cdiv(threads, block), block = block }, x, out, n, c) end
  )
end

local shapes =
  gb.axis("n,c", { { 16, 64 }, { 256, 256 }, { 1024, 1024 }, { 8192, 768 }, { 2048, 4096 } })
local by_element = {
  "copy",
  "strided_copy",
  "naive_transpose",
  "gathered_transpose",
  "atomic_column_sums",
  "histogram",
  "stencil",
}

gb.bench {
  name = "element",
  axes = { gb.axis("kernel", by_element), shapes },
  where = function(p) return p.kernel ~= "histogram" or p.n * p.c <= 2 ^ 20 end,
  run = function(p) timing(p.kernel, p.n, p.c, p.n * p.c, 256) end,
}

gb.bench {
  name = "line",
  axes = {
    gb.axis("kernel", { "layernorm", "column_sums" }),
    gb.axis("n,c", { { 64, 64 }, { 1024, 256 }, { 2048, 768 } }),
    gb.axis("block", { 32, 64, 128, 256 }),
  },
  tune = { "block" },
  run = function(p) timing(p.kernel, p.n, p.c, p.kernel == "layernorm" and p.n or p.c, p.block) end,
}

gb.bench {
  name = "cub",
  axes = {
    gb.axis("which,op", { { 1, "select" }, { 2, "sum" }, { 3, "scan" }, { 4, "sort" } }),
    gb.axis("n", gb.pow2(10, 22, 3)),
  },
  run = function(p)
    local signature = { "i32", "u8*", "u64", "const f32*", "f32*", "i32*", "i32", "stream" }
    local cub = gb.library { file = "ordinary_cub.cu" }:func("run_cub", signature, "cuda_error")
    local x, out, count = gb.tensor("f32", p.n), gb.tensor("f32", p.n), gb.tensor("i32", 1)
    local scratch = gb.tensor("u8", 6 * p.n + 2 ^ 20)
    gb.measure(function() cub(p.which, scratch, scratch.bytes, x, out, count, p.n) end)
  end,
}

gb.bench {
  name = "spin",
  axes = { gb.axis("us", { 0, 1, 10, 100 }) },
  run = function(p)
    gb.measure(function() gb.ops.sleep { seconds = p.us * gb.us } end)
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

-- A spin after the kernel adds a share of its time, and changes nothing else about it.
gb.bench {
  name = "planted_layernorm",
  run = function()
    local kernel = gb.kernel { file = "ordinary.cu", name = "layernorm" }
    local x, out = gb.tensor("f32", { 8192, 768 }), gb.tensor("f32", { 8192, 768 })
    local function layernorm() kernel:launch({ grid = 64, block = 128 }, x, out, 8192, 768) end
    local extra = gb.timeit(20, layernorm) * slowdown / 100
    gb.measure(function()
      layernorm()
      gb.ops.sleep { seconds = extra }
    end)
  end,
}

gb.bench {
  name = "planted_iterate",
  run = function()
    local kernel = gb.kernel { file = "ordinary.cu", name = "iterate" }
    local x, out = gb.tensor("f32", 2 ^ 14), gb.tensor("f32", 2 ^ 14)
    local steps = math.floor(400 * (100 + slowdown))
    gb.measure(function() kernel:launch({ grid = 64, block = 256 }, x, out, x.count, steps) end)
  end,
}
