-- Host-launched code through gb.library. The proof is a function: the output is in order, and
-- holds the same keys.
local gb = require "gb"

gb.bench {
  name = "radix_sort",
  axes = { gb.axis("n", gb.pow2(16, 22, 3)) },
  run = function(p)
    local signature = { "u8*", "host u64*", "const u32*", "u32*", "i32", "stream" }
    local sort = gb.library { file = "radix_sort.cu" }:func("sort_keys", signature, "cuda_error")
    local keys, sorted = gb.tensor("u32", p.n), gb.tensor("u32", p.n)
    local bytes = gb.tensor("u64", 1, { on = "cpu", fill = 0 })
    sort(nil, bytes, keys, sorted, p.n)
    local scratch = gb.tensor("u8", bytes:get(0))

    gb.measure(function() sort(scratch, bytes, keys, sorted, p.n) end, {
      items = p.n,
      check = function()
        gb.compare(sorted, keys, { unordered = true })
        gb.compare(
          gb.map("u8", p.n - 1, "s[i] <= s[i + 1]", { s = sorted }),
          gb.map("u8", p.n - 1, "1")
        )
      end,
    })
  end,
}
