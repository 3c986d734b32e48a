std = "lua54"
max_line_length = 100
files["bindings/lua/types"] = { unused_args = false }
-- These hold mistakes on purpose.
files["tests/cases/bad_input.lua"] = { ignore = { "143" } }
