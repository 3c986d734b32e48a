/* gb.ops: every built-in operation, from its table of parameters. */
#include "bindings/lua/arguments.h"

#include "kernels/op.h"
#include "runtime/core/hash.h"

static void read_argument(lua_State *L, const gb_op_param *param, gb_arg *arg) {
  int64_t pair[2];
  switch (param->type) {
  case GB_ARG_NUMBER: arg->number = gb_lua_number(L, -1, param->name); break;
  case GB_ARG_INTEGER: arg->integer = gb_lua_integer(L, -1, param->name); break;
  case GB_ARG_CHOICE: arg->integer = gb_lua_choice(L, -1, param->name, param->choices); break;
  case GB_ARG_FLAG:
    gb_lua_expect_type(L, -1, LUA_TBOOLEAN, param->name);
    arg->integer = lua_toboolean(L, -1);
    break;
  case GB_ARG_TEXT:
    gb_lua_expect_type(L, -1, LUA_TSTRING, param->name);
    arg->text = lua_tostring(L, -1);
    arg->integer = (int64_t)gb_hash_text(0, arg->text);
    break;
  case GB_ARG_PAIR:
    if (gb_lua_integers(L, -1, param->name, pair, 2) != 2)
      gb_lua_fail(L, "%s takes two whole numbers", param->name);
    arg->integer = pair[0];
    arg->second = pair[1];
    break;
  default: arg->tensor = *gb_lua_tensor(L, -1, param->name);
  }
}

/* The upvalues are the operation and its full name; the arguments are the table at 1. */
static const gb_op *read_call(lua_State *L, gb_op_call *call) {
  const gb_op *op = lua_touserdata(L, lua_upvalueindex(1));
  const char *name = lua_tostring(L, lua_upvalueindex(2)), *keys[GB_MAX_OP_PARAMS];
  for (int i = 0; i < GB_MAX_OP_PARAMS; i++) keys[i] = op->params[i].name;
  gb_lua_options(L, 1, name, keys);
  call->device = gb_script_of(L)->device;
  for (int i = 0; keys[i]; i++, lua_settop(L, 1)) {
    const gb_op_param *param = &op->params[i];
    call->args[i] = (gb_arg){gb_lua_has(L, 1, keys[i]), .number = param->fallback,
                             .integer = (int64_t)param->fallback};
    if (call->args[i].given)
      read_argument(L, param, &call->args[i]);
    else if (param->required)
      gb_lua_fail(L, "%s needs '%s'", name, keys[i]);
  }
  return op;
}

static size_t prepare(lua_State *L, const gb_op *op, gb_op_call *call) {
  size_t workspace_bytes;
  GB_TRY(L, gb_op_prepare(op, call, &workspace_bytes, &err) ||
                gb_fail_within(&err, "gb.ops.%s: ", op->name));
  return workspace_bytes;
}

static int l_call(lua_State *L) {
  gb_op_call call;
  lua_remove(L, 1);
  const gb_op *op = read_call(L, &call);
  size_t workspace_bytes = prepare(L, op, &call);
  gb_arg *result = gb_op_arg(op, &call, GB_ARG_RESULT);
  if (result && result->given) lua_getfield(L, 1, op->params[result - call.args].name);
  if (result && !result->given)
    result->tensor = *gb_lua_make_tensor(
        L, &(gb_tensor_spec){call.device, result->tensor.view.dtype, result->tensor.view.layout});

  uint64_t hash = gb_hash_text(0, op->name);
  for (const gb_arg *arg = call.args; op->params[arg - call.args].name; arg++)
    hash = gb_random_bits(hash + arg->given + (uint64_t)arg->second,
                          gb_bits_of_f64(arg->number) ^ (uint64_t)arg->integer);
  gb_log_launch(gb_log_of(L), gb_heap_of(L), 0, hash, false);

  gb_operands operands;
  operands.count = 0;
  for (int i = 0; op->params[i].name; i++)
    if (call.args[i].tensor.storage)
      gb_lua_add_operand(L, &operands, &call.args[i].tensor, op->params[i].type == GB_ARG_INPUT);
  GB_TRY(L, gb_operands_before(&operands, &err) &&
                (gb_op_run(op, &call, workspace_bytes, &err) ||
                 gb_fail_within(&err, "gb.ops.%s: ", op->name)) &&
                gb_operands_after(&operands, op->name, &err));
  return result != NULL;
}

static int l_supports(lua_State *L) {
  gb_op_call call;
  gb_error err;
  size_t workspace_bytes;
  bool ok = gb_op_prepare(read_call(L, &call), &call, &workspace_bytes, &err);
  lua_pushboolean(L, ok);
  if (!ok) lua_pushstring(L, err.message);
  return 2 - ok;
}

static int l_workspace_bytes(lua_State *L) {
  gb_op_call call;
  lua_pushinteger(L, (lua_Integer)prepare(L, read_call(L, &call), &call));
  return 1;
}

static int push_names(lua_State *L, const gb_strings *names) {
  gb_lua_push_json(L, gb_lua_scoped_json(L, gb_json_texts(names)));
  return 1;
}

static int l_routes(lua_State *L) {
  gb_op_call call;
  const gb_op *op = read_call(L, &call);
  prepare(L, op, &call);
  gb_strings *names = gb_lua_scoped_strings(L);
  if (op->routes) op->routes(&call, names);
  return push_names(L, names);
}

/* `algos` is worked out when it is read, because asking may open a library. */
static int l_index(lua_State *L) {
  static const char *const fields[] = {"algos", "routes", "supports", "workspace_bytes", NULL};
  const gb_op *op = lua_touserdata(L, lua_upvalueindex(1));
  gb_lua_choice(L, 2, "field of an operation", fields);
  gb_strings *names = gb_lua_scoped_strings(L);
  if (op->algos)
    op->algos(gb_script_of(L)->device, names);
  else
    gb_strings_add(names, "auto");
  return push_names(L, names);
}

static void push_functions(lua_State *L, const gb_op *op, const luaL_Reg *functions) {
  lua_newtable(L);
  lua_pushlightuserdata(L, (void *)op);
  lua_pushfstring(L, "gb.ops.%s", op->name);
  luaL_setfuncs(L, functions, 2);
}

void gb_open_ops(lua_State *L) {
  lua_newtable(L);
  for (const gb_op *const *op = gb_ops; *op; op++) {
    push_functions(L, *op,
                   (const luaL_Reg[]){{"routes", l_routes},
                                      {"supports", l_supports},
                                      {"workspace_bytes", l_workspace_bytes},
                                      {NULL}});
    push_functions(L, *op, (const luaL_Reg[]){{"__call", l_call}, {"__index", l_index}, {NULL}});
    lua_setmetatable(L, -2);
    lua_setfield(L, -2, (*op)->name);
  }
  gb_lua_make_strict(L, "operation", NULL);
  lua_setfield(L, -2, "ops");
}
