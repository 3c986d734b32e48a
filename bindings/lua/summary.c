/* A measurement's summary, and a case's record, as strict Lua tables. */
#include "bindings/lua/measure.h"

#include "runtime/measure/tags.h"

/* A tag names a mode. A script that asks for "cold" still gets its answer on the cpu, or when the
 * command line has chosen another mode. */
static int l_summary(lua_State *L) {
  gb_lua_expect_type(L, 1, LUA_TTABLE, "the summary (call its method with a colon)");
  const char *tag = gb_lua_text(L, 2, "the tag"), *field;
  GB_TRY(L, field = gb_summary_field_for_tag(tag, &err));
  const char *mode = gb_starts_with(tag, "nv/cold/")    ? "cold"
                     : gb_starts_with(tag, "nv/batch/") ? "batch"
                                                        : "host";
  const char *own = gb_lua_opt_text(L, 1, "mode", "");
  lua_getfield(L, 1, "modes");
  if (!gb_lua_has(L, -1, mode)) {
    if (*mode != 'c' && strcmp(own, mode) != 0 && strcmp(own, "host") != 0)
      gb_lua_fail(L, "'%s' needs mode \"%s\", which was not measured", tag, mode);
    lua_pushvalue(L, 1);
  }
  lua_getfield(L, -1, field);
  return 1;
}

/* There may be millions of tables of a kind, so they share a metatable. */
static void make_strict(lua_State *L, const char *what, const char *const *optional) {
  if (gb_lua_has(L, LUA_REGISTRYINDEX, what)) {
    lua_setmetatable(L, -2);
    return;
  }
  gb_lua_make_strict(L, what, optional);
  lua_getmetatable(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, what);
}

static void make_summary_strict(lua_State *L) {
  make_strict(L, "field of a summary",
              GB_NAMES("flops", "bytes", "items", "flops_per_s", "bytes_per_s", "items_per_s",
                       "bandwidth_use", "speedup", "speedup_lo", "speedup_hi", "verdict", "versus",
                       "warnings", "gpu", "wall_seconds", "counters", "baseline", "first_median",
                       "checks", "tolerance_used", "rms_error", "accuracy", "restored",
                       "throttled_samples", "placements", "placement_spread", "fingerprint",
                       "doubted", "host_seconds", "peak_bytes", "period"));
}

/* A script sees a summary as `after` and the results file do. */
static int push_stored_form(lua_State *L) {
  gb_lua_push_json(L, gb_lua_scoped_json(L, gb_summary_json(lua_touserdata(L, 1), SIZE_MAX)));
  return 1;
}

static void push_one(lua_State *L, gb_summary *summary) {
  lua_pushcfunction(L, push_stored_form);
  lua_pushlightuserdata(L, summary);
  lua_call(L, 1, 1);
  lua_pushcfunction(L, l_summary);
  lua_setfield(L, -2, "summary");
  lua_newtable(L);
  lua_setfield(L, -2, "modes");
  make_summary_strict(L);
}

void gb_lua_push_summary(lua_State *L, const gb_summaries *summaries, size_t side, size_t sides) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  push_one(L, summaries->items[side]);
  lua_getfield(L, -1, "modes");
  for (size_t i = side + sides; i < summaries->count; i += sides) {
    push_one(L, summaries->items[i]);
    lua_setfield(L, -2, gb_mode_names[summaries->items[i]->mode]);
  }
  lua_pop(L, 1);
}

void gb_lua_push_record(lua_State *L, const json_t *record) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  gb_lua_push_json(L, record);
  lua_getfield(L, -1, "measurements");
  for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++, lua_pop(L, 1))
    make_summary_strict(L);
  lua_pop(L, 2);
  make_strict(L, "field of a case's record",
              GB_NAMES("units", "warnings", "rerun", "best", "rematch", "order"));
}
