/* The quick timers, with no proof and no statistics: gb.timeit, gb.timer and gb.sleep. */
#include "bindings/lua/measure.h"

#include "runtime/core/clock.h"
#include "runtime/core/units.h"

static void ask_for_quiet(lua_State *L) { gb_ask_for_quiet(gb_script_of(L)->context->progress); }

static int l_timeit(lua_State *L) {
  int64_t calls = gb_lua_integer(L, 1, "the number of calls");
  bool real = !gb_heap_of(L)->dry && !gb_instance_is_second(gb_script_of(L)->instance);
  if (calls < 1) gb_lua_wrong_type(L, 1, "the number of calls", "at least 1");
  const char *label = lua_isnoneornil(L, 3) ? NULL : gb_lua_text(L, 3, "the label");
  lua_settop(L, 3);
  lua_newtable(L);
  const gb_lua_workload *w = gb_lua_new_workload(L, 2, 4);
  gb_lua_enter_workload(L, "gb.timeit");
  ask_for_quiet(L);
  double seconds;
  gb_error err;
  gb_lua_leave_workload(L, gb_time_calls(&w->workload, real ? calls : 1, &seconds, &err), &err);
  if (label && real)
    printf("[TIMEIT] %s: %s\n", label, luaL_gsub(L, gb_seconds_text(seconds).text, " ", ""));
  lua_pushnumber(L, seconds);
  return 1;
}

static double *started_at(lua_State *L) {
  return gb_lua_object(L, 1, "gb.timer", "the timer (call its methods with a colon)");
}

static int l_tic(lua_State *L) {
  double *start = started_at(L);
  ask_for_quiet(L);
  *start = gb_now();
  return 0;
}

static int l_toc(lua_State *L) {
  double now = gb_now();
  lua_pushnumber(L, now - *started_at(L));
  return 1;
}

static int l_index(lua_State *L) {
  return gb_lua_method(L, "field of a timer",
                       (const luaL_Reg[]){{"tic", l_tic}, {"toc", l_toc}, {NULL}}, NULL);
}

static int l_timer(lua_State *L) {
  double *start =
      gb_lua_new(L, "gb.timer", sizeof *start, (const luaL_Reg[]){{"__index", l_index}, {NULL}});
  ask_for_quiet(L);
  *start = gb_now();
  return 1;
}

static int l_sleep(lua_State *L) {
  double seconds = gb_lua_number(L, 1, "the pause");
  if (!(seconds >= 0 && seconds <= 1e6))
    gb_lua_wrong_type(L, 1, "the pause", "from 0 to 1e6 seconds");
  gb_pause(seconds);
  return 0;
}

const luaL_Reg gb_timers_functions[] = {
    {"timeit", l_timeit}, {"timer", l_timer}, {"sleep", l_sleep}, {NULL}};
