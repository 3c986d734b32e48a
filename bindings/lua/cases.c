/* The runtime's script interface: loading a file, and running its cases. */
#include "bindings/lua/interpreter.h"
#include "bindings/lua/measure.h"
#include "bindings/lua/source.h"

#include "runtime/core/hash.h"

enum { MOST_IDLE_KERNELS = 128 };

static void *allocate(void *owner, void *block, size_t old_bytes, size_t bytes) {
  gb_script *script = owner;
  size_t others = script->memory - (block ? old_bytes : 0);
  if (!bytes) {
    script->memory = others;
    free(block);
    return NULL;
  }
  block = bytes <= GB_LUA_MEMORY_LIMIT - others ? realloc(block, bytes) : NULL;
  if (block) script->memory = others + bytes;
  return block;
}

/* Calls `work` with `argument`, protected. A verdict that the script swallowed still fails it. */
static bool enter(gb_script *script, lua_CFunction work, const void *argument, gb_error *err) {
  script->verdict.status = GB_PASS;
  lua_pushcfunction(script->L, work);
  lua_pushlightuserdata(script->L, (void *)argument);
  bool ok = gb_lua_call(script->L, 1, 0, err);
  if (script->verdict.status == GB_PASS || (!ok && err->status >= script->verdict.status))
    return ok;
  *err = script->verdict;
  return false;
}

static void close_script(gb_script *script) {
  if (script->L) gb_lua_tidy_python(script, true);
  if (script->L) lua_close(script->L);
  gb_heap_clear(&script->context->heap, GB_FOR_SCRIPT);
  GB_EACH (bench, script->benches) {
    gb_bench_free(*bench);
    free(*bench);
  }
  free(script->benches.items);
  free(script->folder);
  free(script->python->script);
  free(script->python);
  free(script);
}

static int run_file(lua_State *L) {
  const char *path = lua_touserdata(L, 1);
  gb_lua_open_environment(L);
  gb_lua_seed(L, gb_script_of(L)->context->seed);
  const char *file = path;
  if (gb_ends_with(path, ".py")) {
    gb_script_of(L)->python->script = gb_strdup(path);
    file = lua_pushfstring(L, "%s/gb/python_script.lua", gb_script_of(L)->context->library_folder);
  }
  if (luaL_loadfilex(L, file, "t") != LUA_OK) return lua_error(L);
  if (file != path) lua_pushstring(L, gb_path_name(path));
  lua_call(L, file != path, 0);
  return 0;
}

static bool open_state(gb_script *script, gb_error *err) {
  script->device = script->context->device;
  script->L = lua_newstate(allocate, script);
  if (script->L) *(gb_script **)lua_getextraspace(script->L) = script;
  return script->L || gb_fail(err, "there is no memory for a Lua state");
}

static gb_script *load(gb_context *context, const char *path, gb_error *err) {
  gb_script *script = gb_alloc(1, sizeof *script);
  *script = (gb_script){NULL, context, gb_path_folder(path), gb_alloc(1, sizeof(gb_python_use))};
  gb_context_reads(context, path);
  script->python->strict = context->measure->strict;
  context->heap.lifetime = GB_FOR_SCRIPT;
  script->loaded = open_state(script, err) && enter(script, run_file, path, err);
  context->heap.lifetime = GB_FOR_CASE;
  context->heap.made = 0;
  if (script->loaded) return script;
  close_script(script);
  return NULL;
}

static gb_bench *bench_at(gb_script *script, size_t index) {
  return index < script->benches.count ? script->benches.items[index] : NULL;
}

void gb_lua_push_declaration(lua_State *L, const gb_bench *bench) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, bench);
}

/* The benchmark's cases share one strict metatable, which is kept under the address of its axes. */
static void push_params(lua_State *L, const gb_case *c) {
  const gb_bench *bench = c->bench;
  lua_newtable(L);
  for (size_t a = 0; a < bench->axis_count; a++) {
    const gb_axis *axis = &bench->axes[a];
    for (size_t i = 0; i < axis->names.count; i++) {
      gb_lua_push_scalar(L, &gb_axis_row(axis, c->rows[a])[i]);
      lua_setfield(L, -2, axis->names.items[i]);
    }
  }
  lua_rawgetp(L, LUA_REGISTRYINDEX, bench->axes);
  lua_setmetatable(L, -2);
}

typedef struct {
  const gb_case *c;
  bool *keep;
} question;

static int ask_where(lua_State *L) {
  const question *q = lua_touserdata(L, 1);
  gb_lua_push_declaration(L, q->c->bench);
  lua_getfield(L, -1, "where");
  push_params(L, q->c);
  gb_lua_seed(L, gb_hash_text(gb_script_of(L)->context->seed, q->c->id.data));
  lua_call(L, 1, 1);
  *q->keep = lua_toboolean(L, -1);
  return 0;
}

static bool keeps(gb_script *script, const gb_case *c, bool *keep, gb_error *err) {
  return enter(script, ask_where, &(question){c, keep}, err);
}

/* Pushes the benchmark's function `name`, on the device that the benchmark asks for. */
static void begin(lua_State *L, const char *name) {
  gb_script *script = gb_script_of(L);
  gb_lua_push_declaration(L, script->bench);
  int declaration = lua_gettop(L);
  const char *device = gb_lua_opt_text(L, declaration, "device", "");
  if (strcmp(device, "cpu") == 0 && script->context->events.ahead)
    gb_lua_fail_as(L, GB_SKIP, "the cpu is never dry");
  if (strcmp(device, "cpu") == 0) script->device = gb_cpu_device();
  if (strcmp(device, "cuda") == 0) gb_lua_need_gpu(L);
  script->python->strict |= gb_lua_opt_flag(L, declaration, "strict");
  script->sequence.naming = (gb_naming){1};
  gb_lua_seed(L, gb_hash_text(script->context->seed, script->instance->source->id));
  lua_getfield(L, declaration, name);
}

static int call_run(lua_State *L) {
  begin(L, "run");
  push_params(L, lua_touserdata(L, 1));
  lua_call(L, 1, 0);
  return 0;
}

static int push_next_record(lua_State *L) {
  const gb_after *records = lua_touserdata(L, 1);
  json_t *record = gb_lua_scoped_json(L, records->next(records->context));
  if (record) gb_lua_push_record(L, record);
  return record != NULL;
}

static int call_after(lua_State *L) {
  begin(L, "after");
  lua_newtable(L);
  for (lua_Integer i = 1;; i++) {
    lua_pushcfunction(L, push_next_record);
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1)) break;
    lua_rawseti(L, -2, i);
  }
  lua_pop(L, 1);
  lua_call(L, 1, 0);
  return 0;
}

static void attach(gb_instance *instance, gb_script *script, const gb_bench *bench) {
  instance->state = script;
  script->instance = instance;
  script->bench = bench;
  script->record = &instance->record;
  script->last_library = 0;
}

static bool open_case(gb_instance *instance, gb_error *err) {
  gb_script *first = instance->source->face, *script = first;
  const gb_bench *bench = ((const gb_case *)instance->source->which)->bench;
  if (gb_instance_is_second(instance)) {
    script = gb_alloc(1, sizeof *script);
    *script = (gb_script){NULL, first->context, first->folder, first->python, true};
  }
  attach(instance, script, bench);
  return script == first ||
         (open_state(script, err) && gb_lua_copy_state(first->caller ? first->caller : first->L,
                                                       script->L, bench, &script->originals, err));
}

static bool open_after(gb_instance *instance, gb_error *err) {
  attach(instance, instance->source->face, ((const gb_after *)instance->source->which)->bench);
  return true;
}

static bool run_case(gb_instance *instance, gb_error *err) {
  return enter(instance->state, call_run, instance->source->which, err);
}

static bool run_after(gb_instance *instance, gb_error *err) {
  return enter(instance->state, call_after, instance->source->which, err);
}

static int drop_cache(lua_State *L) {
  lua_pushnil(L);
  lua_setfield(L, LUA_REGISTRYINDEX, "gb.cache");
  lua_gc(L, LUA_GCCOLLECT);
  return 0;
}

/* Whatever gave a wrong answer may also have spoilt the tensors in the cache. */
static void close_instance(gb_instance *instance) {
  gb_script *first = instance->source->face, *copy = instance->state;
  if (copy && copy != first) {
    if (copy->L) lua_close(copy->L);
    if (copy->originals) luaL_unref(first->L, LUA_REGISTRYINDEX, copy->originals);
    free(copy);
  }
  if (instance->nested) return;
  first->instance = NULL;
  first->bench = NULL;
  first->record = NULL;
  first->sequence.naming.scope = 0;
  first->device = first->context->device;
  gb_lua_tidy_python(first, false);
  first->python->strict = first->context->measure->strict;
  if (instance->was_wrong) enter(first, drop_cache, NULL, GB_IGNORED);
  if (first->builds >= MOST_IDLE_KERNELS)
    enter(first, gb_lua_unload_idle_kernels, NULL, GB_IGNORED);
}

const gb_script_host gb_lua_host = {load,
                                    bench_at,
                                    keeps,
                                    {open_case, run_case, close_instance},
                                    {open_after, run_after, close_instance, true},
                                    close_script};
