-- The script of format-1.journal, which holds a hash of it: it must not change.
local gb = require "gb"

gb.bench {
  name = "tuned",
  axes = { gb.axis("us", { 100, 50 }) },
  tune = { "us" },
  run = function(p)
    gb.measure(function() gb.ops.sleep { seconds = p.us * gb.us } end, { target_samples = 10 })
  end,
  after = function(results) gb.expect("cases", #results, "==", 2) end,
}

gb.bench {
  name = "slow",
  axes = { gb.axis("seconds", { 0, 0.5 }) },
  run = function(p) gb.sleep(p.seconds) end,
}
