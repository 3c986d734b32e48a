/* The runtime's script interface: loading a file, and running its cases. */
#include "bindings/lua/interpreter.h"
#include "bindings/lua/measure.h"
#include "bindings/lua/rehearse.h"
#include "bindings/lua/source.h"

#include "runtime/compare/guards.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"

#include <string.h>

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
  for (size_t i = 0; i < script->benches.count; i++) {
    gb_bench_free(script->benches.items[i]);
    free(script->benches.items[i]);
  }
  free(script->benches.items);
  free(script->folder);
  free(script);
}

static int run_file(lua_State *L) {
  const char *path = lua_touserdata(L, 1);
  gb_lua_open_environment(L);
  gb_lua_seed(L, gb_script_of(L)->context->seed);
  if (luaL_loadfilex(L, path, "t") != LUA_OK) return lua_error(L);
  lua_call(L, 0, 0);
  return 0;
}

static gb_script *load(gb_context *context, const char *path, gb_error *err) {
  gb_script *script = gb_alloc(1, sizeof *script);
  *script =
      (gb_script){.context = context, .folder = gb_path_folder(path), .device = context->device};
  script->L = lua_newstate(allocate, script);
  if (script->L) *(gb_script **)lua_getextraspace(script->L) = script;
  gb_context_reads(context, path);
  script->python.strict = context->measure->strict;
  context->heap.lifetime = GB_FOR_SCRIPT;
  script->loaded = script->L ? enter(script, run_file, path, err)
                             : gb_fail(err, "there is no memory for a Lua state");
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
static void begin(lua_State *L, const char *id, const char *name) {
  gb_script *script = gb_script_of(L);
  gb_lua_push_declaration(L, script->bench);
  int declaration = lua_gettop(L);
  const char *device = gb_lua_opt_text(L, declaration, "device", "");
  if (strcmp(device, "cpu") == 0 && script->context->events.ahead)
    gb_lua_fail_as(L, GB_SKIP, "the cpu is never dry");
  if (strcmp(device, "cpu") == 0) script->device = gb_cpu_device();
  if (strcmp(device, "cuda") == 0) gb_lua_need_gpu(L);
  script->varies |=
      script->context->measure->vary_data || gb_lua_opt_flag(L, declaration, "vary_data");
  script->python.strict |= gb_lua_opt_flag(L, declaration, "strict");
  script->naming = (gb_naming){1};
  gb_lua_seed(L, gb_hash_text(script->context->seed, id));
  lua_getfield(L, declaration, name);
}

void gb_lua_push_case(lua_State *L, const gb_case *c) {
  gb_script_of(L)->running = c;
  begin(L, c->id.data, "run");
  push_params(L, c);
}

static int call_run(lua_State *L) {
  gb_lua_push_case(L, lua_touserdata(L, 1));
  lua_call(L, 1, 0);
  return 0;
}

static int drop_cache(lua_State *L) {
  gb_lua_drop_cache(L);
  return 0;
}

/* Whatever gave a wrong answer may also have spoilt the tensors that outlive its case. */
static bool enter_case(gb_script *script, const gb_bench *bench, gb_record *record,
                       lua_CFunction work, const void *argument, gb_error *err) {
  gb_heap *heap = &script->context->heap;
  script->bench = bench;
  script->record = record;
  script->last_library = script->context->log.set_up[GB_FOR_CASE] = 0;
  script->context->log.user_code.count = 0;
  bool ok = enter(script, work, argument, err);
  script->bench = NULL;
  script->running = NULL;
  script->naming = (gb_naming){0};
  script->record = NULL;
  script->device = script->context->device;
  gb_heap_clear(heap, GB_FOR_CASE);
  gb_lua_tidy_python(script, false);
  script->python.strict = script->context->measure->strict;
  gb_error ignored;
  if (!ok && err->status == GB_WRONG && enter(script, drop_cache, NULL, &ignored))
    gb_repaint(heap, &ignored);
  return ok;
}

/* False unless the case was proved on that data. Only a wrong answer or a fault fails it. */
static bool run_varied(gb_script *script, const gb_case *c, gb_variation variation,
                       gb_record *record) {
  const char *name = gb_variation_names[variation];
  char phase[64];
  snprintf(phase, sizeof phase, "proving on %s data", name);
  gb_record discarded = {0};
  gb_error err;
  int cache = gb_lua_set_cache_aside(script->L);
  script->rehearsal = &(struct gb_rehearsal){variation};
  gb_context_phase(script->context, phase);
  bool ok = enter_case(script, c->bench, &discarded, call_run, c, &err);
  gb_context_phase(script->context, NULL);
  script->rehearsal = NULL;
  gb_record_discard(&discarded);
  gb_lua_put_cache_back(script->L, cache);
  if (ok) return true;
  gb_error_prefix(&err, err.status >= GB_WRONG ? "on %s data: " : "not proved on %s data: ", name);
  if (err.status >= GB_WRONG)
    gb_record_fail(record, err.status, err.message);
  else
    gb_record_warning(record, err.message);
  return false;
}

static void vary_data(gb_script *script, const gb_case *c, gb_record *record) {
  bool all = true, varied = false;
  for (gb_variation v = GB_LARGE_DATA; gb_variation_names[v] && record->status < GB_WRONG; v++)
    all &= run_varied(script, c, v, record);
  for (size_t i = 0; all && i < script->steps.count; i++) {
    const struct gb_step *step = &script->steps.items[i];
    varied |= step->varied;
    for (size_t s = 0; step->varied && s < step->summaries.count; s++)
      gb_summary_add_check(step->summaries.items[s], GB_CHECK_VARIED_DATA);
  }
  if (all && !varied)
    gb_record_warning(record, "the data was not varied: no checked output depends on a tensor "
                              "that `run` makes with the default fill");
}

static void run(gb_script *script, const gb_case *c, gb_record *record) {
  gb_error err;
  script->varies = false;
  if (!enter_case(script, c->bench, record, call_run, c, &err))
    gb_record_fail(record, err.status, err.message);
  else if (script->varies && script->steps.count && !script->context->heap.dry)
    vary_data(script, c, record);
  gb_lua_forget_steps(script);
  if (script->builds >= MOST_IDLE_KERNELS) enter(script, gb_lua_unload_idle_kernels, NULL, &err);
}

static int push_next_record(lua_State *L) {
  const gb_record_source *records = lua_touserdata(L, 1);
  json_t *record = gb_lua_scoped_json(L, records->next(records->context));
  if (record) gb_lua_push_record(L, record);
  return record != NULL;
}

static int call_after(lua_State *L) {
  begin(L, gb_script_of(L)->bench->name, "after");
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

static void after(gb_script *script, const gb_bench *bench, gb_record_source records,
                  gb_record *record) {
  gb_error err;
  if (!enter_case(script, bench, record, call_after, &records, &err))
    gb_record_fail(record, err.status, err.message);
  gb_lua_forget_steps(script);
}

static bool rematch(gb_script *script, const gb_case *cases, size_t count, gb_summaries *summaries,
                    gb_error *err) {
  struct gb_rematch match = {cases, count, summaries};
  gb_record discarded = {0};
  script->rematch = &match;
  bool ok = enter_case(script, cases[0].bench, &discarded, gb_lua_rematch, NULL, err);
  script->rematch = NULL;
  gb_lua_forget_steps(script);
  gb_record_discard(&discarded);
  return ok;
}

const gb_script_host gb_lua_host = {load, bench_at, keeps, run, after, rematch, close_script};
