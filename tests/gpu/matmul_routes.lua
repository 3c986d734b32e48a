-- Proves every route of each dtype, whatever it costs, and that it gives the same bits twice. The
-- shapes have ragged edges, a ragged end of k, more tiles than SMs, and odd strides and offsets.
-- With -D every=N it takes one route in N.
local gb = require "gb"
local Problem = require "gb.matmul.problem"

local every = gb.param("every", 1)

local shapes = {
  { m = 520, n = 456, k = 1096 },
  { m = 264, n = 200, k = 72, batch = 40 },
  { m = 264, n = 328, k = 264, batch = 40 },
  { m = 395, n = 301, k = 1031, offset = 1 },
  { m = 70, n = 45, k = 2050, batch = 3, a_batch_stride = 0, c_stride = 48, offset = 2 },
  { m = 398, n = 302, k = 1030, offset = 2 },
  { m = 262, n = 198, k = 70, batch = 40 },
  { m = 1301, n = 21, k = 3, batch = 3, offset = 1 },
  { m = 333, n = 96, k = 8, batch = 2 },
  { m = 75, n = 1013, k = 19, c_stride = 1015, offset = 3 },
  { m = 3, n = 1, k = 5, batch = 2 },
  { m = 1, n = 33, k = 1 },
  { m = 1030, n = 46, k = 202 },
  { m = 262, n = 197, k = 714, batch = 40 },
  { m = 40, n = 1032, k = 136, batch = 2 },
}
local kinds = {
  bf16 = { dtype = "bf16" },
  f16 = { dtype = "f16" },
  f16_to_f32 = { dtype = "f16", c_dtype = "f32" },
  f32 = { dtype = "f32" },
  e4m3 = { dtype = "e4m3" },
  e5m2_e4m3_to_f32 = { dtype = "e5m2", b_dtype = "e4m3", c_dtype = "f32" },
}

gb.bench {
  name = "routes",
  device = "cuda",
  axes = {
    gb.axis("kind", { "bf16", "f16", "f16_to_f32", "f32", "e4m3", "e5m2_e4m3_to_f32" }),
    gb.axis("shape", gb.range(1, #shapes)),
    gb.axis("mask", gb.range(0, 3)),
  },
  run = function(p)
    local row = setmetatable({ mask = p.mask }, { __index = shapes[p.shape] })
    local problem = Problem.new(row, kinds[p.kind])
    local routes, check, c = gb.ops.matmul.routes(problem.args), problem:check(), problem.args.c
    local first, proved = c:clone(), {}
    for i = math.random(every), #routes, every do
      local run = problem:runner("auto", routes[i])
      gb.record("last route", routes[i])
      gb.check(run, check)
      first:copy_from(c)
      run()
      gb.compare(c, first, { rtol = 0, atol = 0 })
      proved[#proved + 1] = routes[i]
    end
    gb.record("routes", table.concat(proved, " "))
  end,
}
