-- These hold under `gbrun check`, and on a GPU, where their answers are proved too.
local gb = require "gb"
local case = require "case"

local function kernel(name)
  return gb.kernel { file = "kernels.cu", name = name, defines = { OFFSET = 100 } }
end

local one = { grid = 1, block = 1 }

local function typed(x, n, ...)
  kernel "typed":launch(one, x or gb.tensor("f16", 4), gb.tensor("f32", 4), n or 4, false, 1, ...)
end

case.pass("arguments are converted by the real signature", function()
  local x, out = gb.tensor("f16", 3, { fill = { 1, 2, 3 } }), gb.tensor("f32", 3)
  gb.check(
    function() kernel "typed":launch({ grid = 1, block = 32 }, x, out, 3.0, true, 2) end,
    { [out] = { -2, -4, -6 } }
  )
  assert(kernel "typed".info.registers > 0 and kernel "typed".info.spill_bytes == 0)
end)

case.error("too many arguments", "takes 5 arguments", function() typed(nil, nil, 0) end)
case.error(
  "too few arguments",
  "not 1",
  function() kernel "plain":launch(one, gb.tensor("f32", 1)) end
)
case.error(
  "an f32 tensor for a half pointer",
  "parameter 1 of typed (const f16* x) takes a tensor of f16",
  function() typed(gb.tensor("f32", 4)) end
)
case.error(
  "1.5 for an int",
  "parameter 3 of typed (i32 n) must be a whole number",
  function() typed(nil, 1.5) end
)
case.error(
  "2^40 for an int",
  "(i32 n) is 1099511627776, which does not fit",
  function() typed(nil, 2 ^ 40) end
)
case.error(
  "a host tensor for a device pointer",
  "(const f16* x) is a device pointer",
  function() typed(gb.tensor("f16", 4, { on = "cpu" })) end
)

case.pass("extern C, nil and the standard constants", function()
  local out = gb.tensor("f32", 1)
  gb.check(function() kernel "plain":launch(one, out, nil) end, { [out] = -math.huge })
end)

case.pass("a template in a namespace, with a define", function()
  local out = gb.tensor("i16", 2)
  gb.check(
    function() kernel "inner::constant<short, 5>":launch({ grid = 1, block = 2 }, out) end,
    { [out] = 105 }
  )
end)

case.error("a misspelt kernel", "did you mean 'typed'", function() kernel "tpyed" end)
case.error(
  "a template with no arguments",
  "a template needs its arguments",
  function() gb.kernel { source = "template <class T> __global__ void k(T *) {}", name = "k" } end
)
case.error(
  "a compile error has its line",
  "source(2): error",
  function() gb.kernel { source = "__global__ void k() {\n  oops;\n}", name = "k" } end
)
case.error(
  "host code that calls CUB",
  "gb.library",
  function() gb.kernel { source = "#include <cub/cub.cuh>\nvoid sort() {}", name = "sort" } end
)

case.pass("a block header of CUB", function()
  local k = gb.kernel {
    name = "k",
    source = [[
    #include <cub/block/block_reduce.cuh>
    __global__ void k(int *out) {
      int sum = cub::BlockReduce<int, 64>().Sum(int(threadIdx.x));
      if (!threadIdx.x) *out = sum;
    }]],
  }
  local out = gb.tensor("i32", 1)
  gb.check(function() k:launch({ grid = 1, block = 64 }, out) end, { [out] = 2016 })
end)

case.pass("a file with its own launcher and main", function()
  local k = gb.kernel {
    name = "k",
    source = [[
    #include <vector>
    __global__ void k(int *out) { *out = 3; }
    int main() { std::vector<int> v(1); k<<<1, 1>>>(v.data()); }]],
  }
  local out = gb.tensor("i32", 1)
  gb.check(function() k:launch(one, out) end, { [out] = 3 })
end)

case.pass("a struct by value", function()
  local out = gb.tensor("f32", 1)
  local more = gb.struct { { "weight", "f64", 0.5 } }
  local params = gb.struct {
    { "tag", "i8", 1 },
    { "out", "f32*", out },
    { "dims", "i32[3]", { 10, 0, 100 } },
    { "more", more },
  }
  gb.check(function() kernel "by_value":launch(one, params) end, { [out] = 111.5 })
end)

case.error(
  "a struct of another size",
  "has 40 bytes, but the struct given has 4",
  function() kernel "by_value":launch(one, gb.struct { { "a", "i32", 1 } }) end
)

case.pass("a bool pointer takes bools and bytes", function()
  for _, dtype in ipairs { "bool", "u8", "i8" } do
    local mask, out = gb.tensor(dtype, 3, { fill = { 1, 0, 1 } }), gb.tensor(dtype, 3)
    gb.check(
      function() kernel "invert":launch({ grid = 1, block = 3 }, mask, out) end,
      { [out] = { 0, 1, 0 } }
    )
  end
end)

case.error(
  "an i32 tensor for a bool pointer",
  "(const bool* mask) takes a tensor of bool",
  function() kernel "invert":launch(one, gb.tensor("i32", 1), nil) end
)

case.pass("constant data", function()
  local k, out = kernel "from_constant", gb.tensor("f32", 4)
  k:global("table", "f32"):fill { 4, 3, 2, 1 }
  gb.check(function() k:launch({ grid = 1, block = 4 }, out) end, { [out] = { 4, 3, 2, 1 } })
end)

case.pass("exactly 48 KiB of shared memory beside static, and more", function()
  local out = gb.tensor("i32", 1)
  for _, bytes in ipairs { 48 * 1024, 60 * 1024 } do
    gb.check(
      function()
        kernel "through_shared":launch({ grid = 1, block = 1, shared = bytes }, out, bytes / 4 - 1)
      end,
      { [out] = 3 }
    )
  end
end)

local function too_much_shared()
  kernel "through_shared":launch({ grid = 1, block = 1, shared = 2 ^ 20 }, gb.tensor("i32", 1), 0)
end
case.error("too much shared memory", "over the device's limit", too_much_shared)
case.skip(
  "too much shared memory under tune",
  "over the device's limit",
  too_much_shared,
  { tune = { "says" } }
)
case.error(
  "too many threads",
  "over the limit of 1024",
  function() kernel "plain":launch({ grid = 1, block = 2048 }, nil, nil) end
)

case.pass("clusters", function()
  local out = gb.tensor("i32", 4)
  gb.check(
    function() kernel "cluster_ranks":launch({ grid = 4, block = 1, cluster = 2 }, out) end,
    { [out] = { 0, 1, 0, 1 } }
  )
end)

case.pass("a cooperative launch", function()
  local scratch, out = gb.tensor("i32", 3), gb.tensor("i32", 3)
  gb.check(
    function()
      kernel "across_grid":launch({ grid = 3, block = 1, cooperative = true }, scratch, out)
    end,
    { [out] = { 2, 1, 0 } }
  )
end)

case.error(
  "a tensor map with odd strides",
  "multiples of 16 bytes",
  function() gb.tensor_map { tensor = gb.tensor("f32", { 8, 9 }), box = { 4, 4 } } end
)

case.pass("gb.map with strided tensors, integers and numbers", function()
  local x = gb.tensor("bf16", { 2, 2 }, { strides = { 1, 4 }, fill = { 1, 2, 3, 4 } })
  local index = gb.tensor("u8", 4, { fill = { 3, 2, 1, 0 } })
  gb.compare(
    gb.map("f32", 4, "x[index[i]] * half + n", { x = x, index = index, half = 0.5, n = 10 }),
    { 12, 11.5, 11, 10.5 }
  )
  gb.compare(
    gb.map("i64", 2, "if (i) return 1LL << 60 | 1; return 0;"),
    { 0, 1 << 60 | 1 }
  )
end)

case.pass("gb.map with bools", function()
  local x = gb.tensor("f32", 4, { fill = { 0, 0.5, 256, 0 } })
  local mask = gb.map("bool", 4, "x[i]", { x = x })
  gb.compare(mask, { false, true, true, false })
  gb.compare(
    gb.map("i32", 4, "mask[i] + 2 * yes + 4 * no", { mask = mask, yes = true, no = false }),
    { 2, 3, 3, 2 }
  )
end)

case.error(
  "gb.map with a name that it was not given",
  '"y"',
  function() gb.map("f32", 4, "y[i]") end
)
