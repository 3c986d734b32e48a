-- What runs in place of a script that is a Python file: it declares that file's benchmarks.

local gb = require "gb"

-- Tensors do not cross, and NumPy is the framework that is soonest imported.
local package = gb.python { module = "gbrun._bench", as = "numpy" }
local script = gb.python { file = ..., as = "numpy" }

for _, declared in ipairs(package.declared_in(script)) do
  local bench, names = declared.options, declared.names

  ---@param call fun(...): any
  ---@return fun(p: table): any
  local function with_values(call)
    return function(p)
      local values = {}
      for i, name in ipairs(names) do
        values[i] = p[name]
      end
      return call(table.unpack(values))
    end
  end

  bench.axes = {}
  for i, axis in ipairs(declared.axes) do
    bench.axes[i] = gb.axis(axis[1], axis[2])
  end
  bench.run = with_values(declared.run)
  bench.where = declared.has_where and with_values(declared.where) or nil
  gb.bench(bench)
end
