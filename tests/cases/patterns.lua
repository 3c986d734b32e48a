-- Wrong answers of known patterns. A case's `says` is what its message must tell, if anything.
local gb = require "gb"

local R, C = gb.param("rows", 200), gb.param("columns", 328)

local function tail(size, block) return size - size % block end
local function noise() return 3 + math.random() end
local function only(where)
  return function(ref, i, j) return where(i, j) and noise() or ref(i, j) end
end
local function rounded(dtype)
  local one = gb.tensor(dtype, 1, { on = "cpu" })
  return function(ref, i, j)
    one:set(ref(i, j), 0)
    return one:get(0)
  end
end
local function scattered(share)
  return only(function() return math.random() < share end)
end

-- A name, the words, each element from the reference's, and how many are written if not all.
local kinds = {
  { "rows", "only rows 3, 40 to 41", only(function(i) return i == 3 or i == 40 or i == 41 end) },
  { "a column", "only column 17", only(function(_, j) return j == 17 end) },
  { "the last row", "only the last row", only(function(i) return i == R - 1 end) },
  { "odd columns", "only columns that are 1 modulo 2", only(function(_, j) return j % 2 == 1 end) },
  {
    "a tile",
    "only 1 tile of 32 × 32, at [32, 64]",
    only(function(i, j) return i // 32 == 1 and j // 32 == 2 end),
  },
  {
    "tiles",
    "only 3 tiles of 16 × 16, at [0, 0], [16, 16], [32, 32]",
    only(function(i, j) return i // 16 == j // 16 and i < 48 end),
  },
  {
    "a tail of columns",
    "only the tail past a multiple of",
    only(function(_, j) return j >= tail(C, 64) end),
  },
  {
    "ragged edges",
    "only the tails past whole tiles",
    only(function(i, j) return i >= tail(R, 32) or j >= tail(C, 32) end),
  },
  {
    "a border",
    "only the border, 1 wide",
    only(function(i, j) return i % (R - 1) == 0 or j % (C - 1) == 0 end),
  },
  { "every fifth", "only columns that are 2 modulo 5", only(function(_, j) return j % 5 == 2 end) },
  { "a triangle", "only above the diagonal", only(function(i, j) return j > i end) },
  { "an unwritten tail", "; only the", scattered(0), tail(R * C, 1024) },
  { "nothing written", "never written", scattered(0), 0 },
  {
    "transposed",
    "transposed",
    function(ref, i, j) return ref((i * C + j) % R, (i * C + j) // R) end,
  },
  {
    "shifted",
    "shifted by one: each holds what belongs at the next column",
    function(ref, i, j) return ref(i, (j + 1) % C) end,
  },
  {
    "shifted down",
    "belongs at the previous row",
    function(ref, i, j) return ref(math.max(i - 1, 0), j) end,
  },
  { "halved", "off by a constant factor, 0.5", function(ref, i, j) return ref(i, j) / 2 end },
  { "biased", "off by a constant, +0.25", function(ref, i, j) return ref(i, j) + 0.25 end },
  { "zeros", "zeros; only row 7", function(ref, i, j) return i == 7 and 0 or ref(i, j) end },
  { "a NaN of its own", "NaN or infinite", function() return -(0 / 0) end },
  {
    "overflow",
    "NaN or infinite",
    function(ref, i, j) return math.random() < 0.01 and math.huge or ref(i, j) end,
  },
  { "through bf16", "rounding only: each is its reference rounded to bf16", rounded "bf16" },
  {
    "bf16 operands",
    "rounding in bf16 would leave such",
    (function(round)
      return function(ref, i, j)
        local part = math.random()
        return round(function() return ref(i, j) - part end) + round(function() return part end)
      end
    end)(rounded "bf16"),
  },
  { "one at random", "", only(function(i, j) return i == 11 and j == 23 end) },
  { "a few at random", "", scattered(0.001) },
  { "many at random", "", scattered(0.3) },
  { "most at random", "", scattered(0.98) },
  { "all at random", "", function() return 2 * math.random() - 1 end },
}

local rows, by_name = {}, {}
for i, kind in ipairs(kinds) do
  rows[i], by_name[kind[1]] = { kind[1], kind[2] }, kind
end

gb.bench {
  name = "pattern",
  axes = { gb.axis("kind,says", rows) },
  run = function(p)
    local reference, out = gb.tensor("f32", { R, C }), gb.tensor("f32", { R, C })
    local values = reference:values()
    local function ref(i, j) return values[i * C + j + 1] end
    local element, count = by_name[p.kind][3], by_name[p.kind][4] or R * C
    local made = gb.tensor("f32", { R, C }, { fill = function(i, j) return element(ref, i, j) end })
    gb.check(function() out:view(count):copy_from(made:view(count)) end, { [out] = reference })
  end,
}
