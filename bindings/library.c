/* gb.library, and calls of its functions. */
#include "bindings/source.h"

#include "runtime/compile/library.h"

static void note_call(lua_State *L, const gb_library_function *function,
                      const gb_arguments *arguments) {
  gb_script *script = gb_script_of(L);
  const gb_library *library = &function->library;
  gb_lua_note_launch(L, gb_random_bits(function->hash, arguments->hash), true);
  for (int i = 1; !script->caller && i <= lua_gettop(L); i++)
    if (gb_lua_is_tensor(L, i)) ((gb_tensor *)lua_touserdata(L, i))->storage->lent = true;
  if (!script->record || script->last_library == library->hash) return;
  script->last_library = library->hash;
  gb_record_library(script->record, library->name, library->hash);
}

/* A CUDA library that was asked for at the top level of a script, on the cpu, has no device, and
 * skips its users. */
static int l_call(lua_State *L) {
  gb_library_function *function = lua_touserdata(L, lua_upvalueindex(1));
  if (!function->library.device) gb_lua_need_gpu(L);
  gb_arguments arguments;
  uint64_t result;
  gb_lua_arguments(L, 1, function->name, &function->signature, &arguments);
  note_call(L, function, &arguments);
  GB_TRY(L, gb_operands_before(&arguments.operands, &err) &&
                gb_library_call(function, arguments.pointers, &result, &err) &&
                gb_operands_after(&arguments.operands, function->name, &err));
  if (function->returns != GB_RETURNS_VALUE) return 0;
  gb_lua_push_bits(L, function->result.dtype, result);
  return 1;
}

static int l_func(lua_State *L) {
  const gb_library *library =
      gb_lua_object(L, 1, "gb.library", "the library (call its methods with a colon)");
  const char *name = gb_lua_text(L, 2, "the function's name"),
             *returns = lua_isnoneornil(L, 4) ? "void" : gb_lua_text(L, 4, "the return type");
  lua_settop(L, 4);
  gb_library_function *function = gb_lua_new(L, "gb.function", sizeof *function, NULL);
  gb_lua_signature(L, 3, &function->signature);
  GB_TRY(L, gb_library_bind(function, library, name, returns, &err));
  lua_pushcclosure(L, l_call, 1);
  return 1;
}

static int l_index(lua_State *L) {
  return gb_lua_method(L, "field of a library", (const luaL_Reg[]){{"func", l_func}, {NULL}}, NULL);
}

static gb_library *push_library(lua_State *L) {
  return gb_lua_new(L, "gb.library", sizeof(gb_library),
                    (const luaL_Reg[]){{"__index", l_index}, {NULL}});
}

static bool build(lua_State *L, const gb_source *source, const void *unused, gb_error *err) {
  gb_script *script = gb_script_of(L);
  return gb_library_load(push_library(L), script->device, source, &script->context->events, err);
}

static int l_library(lua_State *L) {
  const gb_script *script = gb_script_of(L);
  gb_lua_options(L, 1, "gb.library",
                 GB_NAMES("file", "source", "defines", "options", "include", "arch"));
  gb_lua_source *source = gb_lua_read_source(L, "gb.library");
  bool is_cuda =
      !gb_is_shared_object(source->source.path) && !gb_ends_with(source->source.path, ".c");
  if (is_cuda && !script->loaded && !script->device->gpu) {
    push_library(L);
    return 1;
  }
  if (is_cuda) gb_lua_need_gpu(L);
  gb_lua_build_once(L, source, "library", build, NULL);
  return 1;
}

void gb_open_library(lua_State *L) {
  luaL_setfuncs(L, (const luaL_Reg[]){{"library", l_library}, {NULL}}, 0);
}
