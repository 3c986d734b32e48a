/* gb.measure and gb.contrast. */
#include "bindings/lua/measure.h"
#include "bindings/lua/interpreter.h"
#include "bindings/lua/rehearse.h"

#include <string.h>

#define SIDE_KEYS \
  "flops", "bytes", "items", "check", "returns", "rtol", "atol", "restore", "setup", "sync"

/* As the command line would spell the value on top, so that one parser serves both. */
static const char *setting_text(lua_State *L, const char *name) {
  if (lua_type(L, -1) == LUA_TNUMBER) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.15g", lua_tonumber(L, -1));
    return lua_pushstring(L, digits);
  }
  if (!lua_istable(L, -1)) return luaL_tolstring(L, -1, NULL);
  int list = lua_gettop(L);
  const char *text = "";
  for (int64_t i = 1, count = gb_lua_list(L, list, name); i <= count; i++) {
    luaL_checkstack(L, 2, NULL);
    lua_rawgeti(L, list, i);
    text = lua_pushfstring(L, "%s%s%s", text, i > 1 ? "," : "", gb_lua_text(L, -1, name));
  }
  return text;
}

static gb_measure_options read_settings(lua_State *L, int table) {
  gb_measure_options layer = {0};
  int top = lua_gettop(L);
  const char *name;
  for (int i = 0; (name = gb_measure_option_name(i)); i++, lua_settop(L, top))
    if (gb_lua_has(L, table, name))
      GB_TRY(L, gb_measure_option_set(&layer, name, setting_text(L, name), &err));
  if (gb_lua_has(L, table, "stop") && !lua_isfunction(L, -1))
    GB_TRY(L,
           gb_measure_option_set(&layer, "stopping_criterion", gb_lua_text(L, -1, "stop"), &err));
  lua_settop(L, top);
  return layer;
}

gb_measure_options gb_lua_measure_options(lua_State *L, int index, const char *function,
                                          const char *const *more) {
  const char *keys[48] = {SIDE_KEYS, "stop"};
  size_t count = 0;
  while (keys[count]) count++;
  for (; *more; more++) keys[count++] = *more;
  for (int i = 0; (keys[count] = gb_measure_option_name(i)); i++) count++;
  gb_lua_options(L, index, function, keys);
  return read_settings(L, index);
}

static int ask_rule(lua_State *L) {
  gb_summary *summary = lua_touserdata(L, 2);
  lua_pushvalue(L, 1);
  gb_lua_push_summary(L, &(gb_summaries){&summary, 1}, 0, 1);
  lua_call(L, 1, 1);
  return 1;
}

typedef struct {
  lua_State *L;
  int declaration, options; /* the tables of the benchmark and of this call, on the stack */
  int rule;                 /* a stopping rule's function, on the stack */
  gb_measurement measurement;
  gb_side sides[GB_MAX_SIDES];
  gb_tensors *judged;
  gb_twin twin;
} request;

static const gb_side *open_twin(void *context, int draw, bool reseed, gb_error *err) {
  request *r = context;
  const gb_side *sides = gb_lua_open_twin(r->L, &r->twin, r->measurement.count, draw, reseed, err);
  if (!sides || gb_lua_scrub_python(r->L, err)) return sides;
  gb_lua_close_twin(r->L, &r->twin);
  return NULL;
}

static void close_twin(void *context) {
  request *r = context;
  gb_lua_close_twin(r->L, &r->twin);
}

static bool should_stop(void *context, gb_summary *summary, bool *stop, gb_error *err) {
  const request *r = context;
  lua_pushcfunction(r->L, ask_rule);
  lua_pushvalue(r->L, r->rule);
  lua_pushlightuserdata(r->L, summary);
  if (!gb_lua_call(r->L, 2, 1, err)) return false;
  *stop = lua_toboolean(r->L, -1);
  lua_pop(r->L, 1);
  return true;
}

/* The benchmark's settings, then the call's, then the command line's. */
static void open_request(lua_State *L, request *r, const char *function, const char *const *more) {
  const gb_script *script = gb_script_of(L);
  gb_lua_record(L, function);
  gb_measure_options own = gb_lua_measure_options(L, 2, function, more),
                     options = gb_measure_defaults();
  lua_settop(L, 2);
  gb_lua_push_declaration(L, script->bench);
  *r = (request){L, 3, 2};
  gb_measure_options inherited = read_settings(L, r->declaration);
  gb_measure_options_overlay(&options, &inherited);
  gb_measure_options_overlay(&options, &own);
  gb_modes modes = options.modes;
  gb_measure_options_overlay(&options, script->context->measure);
  if (modes.count == 1 && modes.items[0] == GB_HOST) options.modes = modes;

  bool has_rule = lua_getfield(L, r->options, "stop") == LUA_TFUNCTION ||
                  (!gb_measure_option_given(&own, "stopping_criterion") &&
                   lua_getfield(L, r->declaration, "stop") == LUA_TFUNCTION);
  r->rule = lua_gettop(L);
  if (gb_measure_option_given(script->context->measure, "stopping_criterion")) has_rule = false;
  r->measurement = (gb_measurement){
      script->device,
      options,
      r->sides,
      0,
      1,
      has_rule ? should_stop : NULL,
      r,
      {script->context->progress, script->context->events.context, script->context->quiet},
      script->rematch ? NULL : open_twin,
      close_twin};
}

/* `own` is the index of the side's own options, or 0. */
static void add_side(request *r, const char *name, int function, int own) {
  lua_State *L = r->L;
  int options = gb_lua_push_merged(L, (const int[]){r->declaration, r->options, own}, own ? 3 : 2);
  gb_workload *workload = &gb_lua_new_workload(L, function, options)->workload;
  if (!r->judged) r->judged = workload->judged;
  workload->judged = r->judged;
  if (r->measurement.count)
    GB_TRY(L, gb_workload_share_references(workload, r->sides->workload, &err));
  r->sides[r->measurement.count++] = (gb_side){name,
                                               workload,
                                               gb_lua_opt_amount(L, options, "flops", 0),
                                               gb_lua_opt_amount(L, options, "bytes", 0),
                                               gb_lua_opt_amount(L, options, "items", 0),
                                               gb_lua_opt_flag(L, options, "sync")};
}

static void release_summaries(void *summaries) { gb_summaries_free(summaries); }

static const gb_summaries *measure(request *r, const char *function) {
  lua_State *L = r->L;
  const gb_context *context = gb_script_of(L)->context;
  gb_summaries *summaries = gb_lua_scoped(L, sizeof *summaries, release_summaries);
  gb_script_of(L)->python.strict |= r->measurement.options.strict;
  if (r->measurement.options.strict) GB_TRY(L, gb_lua_scrub_python(L, &err));
  gb_lua_enter_workload(L, function);
  gb_error err;
  gb_context_phase(context, "measuring");
  bool ok = gb_measure(&r->measurement, summaries, &err);
  gb_context_phase(context, NULL);
  gb_lua_leave_workload(L, ok, &err);
  return summaries;
}

/* Of a contrast, it is the second side that is being tuned. The case goes no further. */
static void join_rematch(request *r, struct gb_rematch *match, const char *function) {
  lua_State *L = r->L;
  if (L != match->thread || !lua_isyieldable(L))
    gb_lua_fail(L, "%s is called from a coroutine or a callback", function);
  match->thread = NULL;
  match->sides[match->entered] = r->sides[r->measurement.count > 1];
  match->sides[match->entered].name = match->cases[match->entered].id.data;
  if (++match->entered == match->count) {
    r->measurement.sides = match->sides;
    r->measurement.count = match->count;
    r->measurement.options.modes.count = 1;
    gb_summaries_extend(match->summaries, measure(r, function));
  }
  lua_yield(L, 0);
}

static const gb_summaries *measure_and_record(request *r, const char *function) {
  gb_script *script = gb_script_of(r->L);
  if (script->rematch && !script->caller) join_rematch(r, script->rematch, function);
  if (script->rehearsal) return gb_lua_rehearse_step(r->L, &r->measurement, function);
  if (!script->record->measurements.count) r->measurement.to_beat = script->context->to_beat;
  r->measurement.fingerprints = script->context->fingerprints;
  r->measurement.curiosity = script->context->curiosity;
  const gb_summaries *summaries = measure(r, function);
  gb_lua_note_step(r->L, &r->measurement, summaries);
  if (!script->context->device->dry)
    GB_TRY(r->L, gb_record_measurements(script->record, summaries, &err));
  return summaries;
}

static int l_measure(lua_State *L) {
  request r;
  open_request(L, &r, "gb.measure", GB_NAMES("name"));
  add_side(&r, gb_lua_opt_text(L, 2, "name", gb_script_of(L)->bench->name), 1, 0);
  gb_lua_push_summary(L, measure_and_record(&r, "gb.measure"), 0, 1);
  return 1;
}

static void read_side(request *r, int64_t position) {
  lua_State *L = r->L;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (lua_rawgeti(L, 1, position) != LUA_TTABLE)
    gb_lua_wrong_type(L, -1, "a side", "{ name, function, options }");
  int side = lua_gettop(L);
  if (gb_lua_list(L, side, "a side, { name, function, options },") > 3)
    gb_lua_fail(L, "a side is { name, function, options }");
  for (int i = 1; i <= 3; i++) lua_rawgeti(L, side, i);
  const char *name = gb_lua_text(L, side + 1, "a side's name");
  for (size_t i = 0; i < r->measurement.count; i++)
    if (strcmp(r->sides[i].name, name) == 0) gb_lua_fail(L, "two sides are named '%s'", name);
  gb_lua_options(L, side + 3, "a side", GB_NAMES(SIDE_KEYS));
  add_side(r, name, side + 2, side + 3);
}

static void apply_gate(lua_State *L, const gb_summary *summary) {
  gb_record *record = gb_script_of(L)->record;
  const gb_contrast *contrast = &summary->contrast;
  bool slower = contrast->verdict == GB_SLOWER;
  if (!slower && contrast->verdict != GB_UNCLEAR) return;
  char text[1024];
  snprintf(text, sizeof text, "%s'%s' %s than '%s': its speed-up is %.4f (%.4f to %.4f)",
           gb_lua_where(L), summary->name, slower ? "is slower" : "may be slower or faster",
           summary->versus, contrast->speedup, contrast->lo, contrast->hi);
  lua_pop(L, 1);
  if (slower)
    gb_record_fail(record, GB_MISS, text);
  else
    gb_record_warning(record, text);
}

static int l_contrast(lua_State *L) {
  request r;
  int64_t count = gb_lua_list(L, 1, "the sides");
  if (count < 2 || count > GB_MAX_SIDES)
    gb_lua_fail(L, "a contrast has 2 to %d sides", GB_MAX_SIDES);
  open_request(L, &r, "gb.contrast", GB_NAMES("tolerance", "gate"));
  r.measurement.tolerance = gb_lua_opt_amount(L, 2, "tolerance", 1);
  bool gate = gb_lua_opt_flag(L, 2, "gate") && !r.measurement.options.profile &&
              !gb_script_of(L)->context->device->dry;
  for (int64_t i = 1; i <= count; i++) read_side(&r, i);
  const gb_summaries *summaries = measure_and_record(&r, "gb.contrast");
  for (size_t i = 0; gate && i < summaries->count; i++) apply_gate(L, summaries->items[i]);
  lua_newtable(L);
  for (size_t i = 0; i < (size_t)count; i++) {
    gb_lua_push_summary(L, summaries, i, (size_t)count);
    lua_setfield(L, -2, r.sides[i].name);
  }
  gb_lua_make_strict(L, "side", NULL);
  return 1;
}

void gb_open_measure(lua_State *L) {
  const gb_context *context = gb_script_of(L)->context;
  /* The script has yet to make a tensor, so a profiler sees none of gbrun's own launches. */
  if (context->measure->profile && context->device && context->device->timing)
    context->device->timing->pause_profiler(context->device);
  luaL_setfuncs(L, (const luaL_Reg[]){{"measure", l_measure}, {"contrast", l_contrast}, {NULL}}, 0);
}
