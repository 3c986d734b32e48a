/* gb.measure and gb.contrast. */
#include "bindings/lua/measure.h"
#include "bindings/lua/interpreter.h"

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
  gb_step step;
  gb_side sides[GB_MAX_SIDES];
  gb_tensors *judged;
} request;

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

gb_measure_options gb_lua_bench_settings(lua_State *L) {
  gb_lua_push_declaration(L, gb_script_of(L)->bench);
  gb_measure_options layer = read_settings(L, lua_gettop(L));
  lua_pop(L, 1);
  return layer;
}

gb_measure_options gb_lua_settings(lua_State *L, const gb_measure_options *own) {
  const gb_script *script = gb_script_of(L);
  gb_measure_options inherited = gb_lua_bench_settings(L);
  return gb_measure_options_of(
      (const gb_measure_options *[]){&inherited, own, script->context->measure}, 3);
}

static void open_request(lua_State *L, request *r, const char *function, const char *const *more) {
  const gb_script *script = gb_script_of(L);
  gb_lua_record(L, function);
  gb_measure_options own = gb_lua_measure_options(L, 2, function, more);
  lua_settop(L, 2);
  gb_lua_push_declaration(L, script->bench);
  *r = (request){L, 3, 2, .step.timed = true};
  bool has_rule = lua_getfield(L, r->options, "stop") == LUA_TFUNCTION ||
                  (!gb_measure_option_given(&own, "stopping_criterion") &&
                   lua_getfield(L, r->declaration, "stop") == LUA_TFUNCTION);
  r->rule = lua_gettop(L);
  if (gb_measure_option_given(script->context->measure, "stopping_criterion")) has_rule = false;
  r->step.measurement = (gb_measurement){
      script->device, gb_lua_settings(L, &own), r->sides, 0, 1, has_rule ? should_stop : NULL, r};
}

/* `own` is the index of the side's own options, or 0. */
static void add_side(request *r, const char *name, int function, int own) {
  lua_State *L = r->L;
  int options = gb_lua_push_merged(L, (const int[]){r->declaration, r->options, own}, own ? 3 : 2);
  gb_workload *workload = &gb_lua_new_workload(L, function, options)->workload;
  if (!r->judged) r->judged = workload->judged;
  workload->judged = r->judged;
  if (r->step.measurement.count)
    GB_TRY(L, gb_workload_share_references(workload, r->sides->workload, &err));
  r->sides[r->step.measurement.count++] = (gb_side){name,
                                                    workload,
                                                    gb_lua_opt_amount(L, options, "flops", 0),
                                                    gb_lua_opt_amount(L, options, "bytes", 0),
                                                    gb_lua_opt_amount(L, options, "items", 0),
                                                    gb_lua_opt_flag(L, options, "sync")};
}

static void release_summaries(void *summaries) { gb_summaries_free(summaries); }

/* What follows a pcall may tear down something that the first instance still needs. */
static void refuse_to_go_on(lua_State *L, lua_Debug *where) { luaL_error(L, "stopped"); }

const gb_summaries *gb_lua_take_step(lua_State *L, const char *function, gb_step *step) {
  gb_script *script = gb_script_of(L);
  gb_summaries *summaries = gb_lua_scoped(L, sizeof *summaries, release_summaries);
  bool strict = step->timed && step->measurement.options.strict;
  script->python->strict |= strict;
  if (strict) GB_TRY(L, gb_lua_scrub_python(L, &err));
  step->origin = gb_lua_where(L);
  gb_error err;
  gb_lua_enter_workload(L, function);
  bool ok = gb_instance_step(script->instance, step, summaries, &err);
  if (script->instance->stopped && script->instance->nested)
    lua_sethook(L, refuse_to_go_on, LUA_MASKCOUNT, 1);
  gb_lua_leave_workload(L, ok, &err);
  return summaries;
}

static int l_measure(lua_State *L) {
  request r;
  open_request(L, &r, "gb.measure", GB_NAMES("name", "remote"));
  gb_lua_remote remote;
  if (gb_lua_has(L, 2, "remote")) gb_lua_read_remote(L, &remote, &r.step.measurement);
  add_side(&r, gb_lua_opt_text(L, 2, "name", gb_script_of(L)->bench->name), 1, 0);
  gb_lua_push_summary(L, gb_lua_take_step(L, "gb.measure", &r.step), 0, 1);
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
  for (size_t i = 0; i < r->step.measurement.count; i++)
    if (strcmp(r->sides[i].name, name) == 0) gb_lua_fail(L, "two sides are named '%s'", name);
  gb_lua_options(L, side + 3, "a side", GB_NAMES(SIDE_KEYS));
  add_side(r, name, side + 2, side + 3);
}

static int l_contrast(lua_State *L) {
  request r;
  int64_t count = gb_lua_list(L, 1, "the sides");
  if (count < 2 || count > GB_MAX_SIDES)
    gb_lua_fail(L, "a contrast has 2 to %d sides", GB_MAX_SIDES);
  open_request(L, &r, "gb.contrast", GB_NAMES("tolerance", "gate"));
  r.step.measurement.tolerance = gb_lua_opt_amount(L, 2, "tolerance", 1);
  r.step.measurement.gate = gb_lua_opt_flag(L, 2, "gate");
  for (int64_t i = 1; i <= count; i++) read_side(&r, i);
  const gb_summaries *summaries = gb_lua_take_step(L, "gb.contrast", &r.step);
  lua_newtable(L);
  for (size_t i = 0; i < (size_t)count; i++) {
    gb_lua_push_summary(L, summaries, i, (size_t)count);
    lua_setfield(L, -2, r.sides[i].name);
  }
  gb_lua_make_strict(L, "side", NULL);
  return 1;
}

const luaL_Reg gb_measure_functions[] = {{"measure", l_measure}, {"contrast", l_contrast}, {NULL}};
