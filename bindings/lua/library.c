/* gb.library, and calls of its functions. */
#include "bindings/lua/source.h"

#include "runtime/compile/library.h"

typedef struct {
  gb_library library;
  /* As it was built, for the functions that need a build of their own. */
  gb_source source;
  gb_strings borrowed; /* by the source */
  bool called;
} lua_library;

static bool is_cuda(const gb_source *source) {
  return !gb_is_shared_object(source->path) && !gb_ends_with(source->path, ".c");
}

/* What an earlier call set up is not there in another copy. */
static void note_copy(lua_State *L, lua_library *owner, const gb_library_function *function) {
  gb_record *record = gb_script_of(L)->record;
  if (function->library.handle == owner->library.handle)
    owner->called = true;
  else if (record && owner->called && *owner->library.variable)
    gb_record_warning(record,
                      "%s runs in a copy of %s that has its own variables, such as %s; to share "
                      "them, give gb.library functions = { \"%s\" }",
                      function->name, owner->library.name, owner->library.variable, function->name);
}

static void note_call(lua_State *L, const gb_library_function *function,
                      const gb_arguments *arguments) {
  gb_script *script = gb_script_of(L);
  const gb_library *library = &function->library;
  gb_lua_allow_effect(L, function->hash);
  gb_log_launch(gb_log_of(L), gb_heap_of(L), function->hash, arguments->hash, true);
  for (int i = 1; !script->caller && i <= lua_gettop(L); i++)
    if (gb_lua_is_tensor(L, i))
      gb_log_entry_of(((gb_tensor *)lua_touserdata(L, i))->storage)->retained = true;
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
  note_copy(L, lua_touserdata(L, lua_upvalueindex(2)), function);
  gb_error err;
  if (!gb_operands_before(&arguments.operands, &err) ||
      !gb_library_call(function, arguments.pointers, arguments.count, &result, &err) ||
      !gb_operands_after(&arguments.operands, function->name, &err))
    gb_lua_raise_launch(L, &err);
  if (function->returns != GB_RETURNS_VALUE) return 0;
  gb_lua_push_bits(L, function->result.dtype, result);
  return 1;
}

/* Stands for a function whose library is not loaded, and whose types are therefore not known. */
static int l_call_unloaded(lua_State *L) {
  gb_lua_need_gpu(L);
  lua_pushinteger(L, 0);
  return 1;
}

static gb_lua_builder build;

static void check_name(lua_State *L, const char *name) {
  int depth = 0;
  const char *at = name;
  for (; gb_is_word(*at) || (*at && strchr(depth ? ":<> ,*&+-.()[]" : ":< ", *at)); at++)
    depth += (*at == '<') - (*at == '>');
  if (*at || depth || !*name)
    gb_lua_fail(L, "'%.200s' is not the name of a function or of a template's instance", name);
}

/* Pushes another copy of the library, which exports only that function. */
static const lua_library *build_for(lua_State *L, const lua_library *owner, const char *name) {
  gb_lua_source made = {owner->source};
  made.source.functions = (gb_strings){(char *[]){(char *)name}, 1};
  made.source.bare = true;
  return gb_lua_build_once(L, &made, "function", build, NULL);
}

static void push_declared(lua_State *L, const lua_library *owner, const char *name) {
  const char *returns = lua_isnil(L, 4) ? "void" : gb_lua_text(L, 4, "the return type");
  gb_library_function *function = gb_lua_new(L, "gb.function", sizeof *function, NULL);
  gb_lua_signature(L, 3, &function->signature);
  GB_TRY(L, gb_library_bind(function, &owner->library, name, returns, &err));
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, l_call, 2);
}

static void push_exported(lua_State *L, const lua_library *owner, const char *name) {
  const gb_source *source = &owner->source;
  if (source->path && !is_cuda(source))
    gb_lua_fail(L, "a function of %s needs a signature, such as { \"const f32*\", \"i32\" }",
                source->path);
  check_name(L, name);
  const lua_library *home = owner;
  if (source->path && !gb_library_exports(&owner->library, source, name))
    home = build_for(L, owner, name);
  if (!home->library.handle) {
    lua_pushcfunction(L, l_call_unloaded);
    return;
  }
  gb_library_function *function = gb_lua_new(L, "gb.function", sizeof *function, NULL);
  GB_TRY(L, gb_library_bind_export(function, &home->library, source, name, &err));
  lua_pushvalue(L, 1);
  lua_pushcclosure(L, l_call, 2);
}

/* Binding one reads the source, so the library's user value keeps them by name. */
static void push_remembered(lua_State *L, const lua_library *owner, const char *name) {
  if (!lua_isnil(L, 4)) gb_lua_fail(L, "a return type goes only with a signature");
  lua_getiuservalue(L, 1, 1);
  int known = lua_gettop(L);
  if (gb_lua_has(L, known, name)) return;
  push_exported(L, owner, name);
  lua_pushvalue(L, -1);
  lua_setfield(L, known, name);
}

static int l_func(lua_State *L) {
  const lua_library *owner =
      gb_lua_object(L, 1, "gb.library", "the library (call its methods with a colon)");
  const char *name = gb_lua_text(L, 2, "the function's name");
  lua_settop(L, 4);
  (lua_isnil(L, 3) ? push_remembered : push_declared)(L, owner, name);
  return 1;
}

static int l_index(lua_State *L) {
  return gb_lua_method(L, "field of a library", (const luaL_Reg[]){{"func", l_func}, {NULL}}, NULL);
}

static int l_close(lua_State *L) {
  lua_library *library = lua_touserdata(L, 1);
  gb_source_free(&library->source);
  gb_strings_free(&library->borrowed);
  return 0;
}

static lua_library *push_library(lua_State *L) {
  lua_library *library =
      gb_lua_new(L, "gb.library", sizeof *library,
                 (const luaL_Reg[]){{"__index", l_index}, {"__gc", l_close}, {NULL}});
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  return library;
}

static bool build(lua_State *L, const gb_source *source, const void *unused, gb_error *err) {
  gb_script *script = gb_script_of(L);
  lua_library *library = push_library(L);
  gb_source *kept = &library->source;
  const char **texts[] = {&kept->path, &kept->folder, &kept->arch};
  *kept = gb_source_copy(source);
  if (!is_cuda(source)) gb_text_free(&kept->text);
  for (size_t i = 0; i < GB_COUNT(texts); i++) {
    gb_strings_add(&library->borrowed, *texts[i]);
    *texts[i] = library->borrowed.items[i];
  }
  return gb_library_load(&library->library, script->device, source, &script->context->events, err);
}

static int l_library(lua_State *L) {
  const gb_script *script = gb_script_of(L);
  gb_lua_options(L, 1, "gb.library",
                 GB_NAMES("file", "source", "defines", "options", "include", "arch", "functions"));
  gb_lua_source *made = gb_lua_read_source(L, "gb.library");
  gb_source *source = &made->source;
  gb_lua_opt_texts(L, 1, "functions", &source->functions);
  GB_EACH (function, source->functions) check_name(L, *function);
  if (source->functions.count && !is_cuda(source))
    gb_lua_fail(L, "functions is for C++ and CUDA source, not for %s", source->path);
  if (is_cuda(source) && !script->loaded && !script->device->gpu) {
    push_library(L);
    return 1;
  }
  if (is_cuda(source)) gb_lua_need_gpu(L);
  gb_lua_build_once(L, made, "library", build, NULL);
  return 1;
}

const luaL_Reg gb_library_functions[] = {{"library", l_library}, {NULL}};
