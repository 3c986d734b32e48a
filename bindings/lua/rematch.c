#include "bindings/lua/measure.h"

/* False unless the case has come to its first measurement. */
static bool set_up(lua_State *L, lua_State *thread, size_t index, gb_error *err) {
  const gb_script *script = gb_script_of(L);
  struct gb_rematch *match = script->rematch;
  int results;
  match->thread = thread;
  gb_lua_push_case(L, &match->cases[index]);
  lua_xmove(L, thread, 2);
  int outcome = lua_resume(thread, L, 1, &results);
  if (script->verdict.status != GB_PASS)
    *err = script->verdict;
  else if (outcome == LUA_YIELD && match->entered > index)
    return true;
  else
    gb_fail_because(err, GB_CAUSE_SCRIPT, "%s",
                    outcome > LUA_YIELD && lua_isstring(thread, -1) ? lua_tostring(thread, -1)
                                                                    : "a case measured nothing");
  /* The measurement itself names the side. */
  return match->entered <= index &&
         gb_fail_in_side(match->count, &(gb_side){match->cases[index].id.data}, err);
}

int gb_lua_rematch(lua_State *L) {
  lua_State *threads[GB_MAX_SIDES];
  size_t count = gb_script_of(L)->rematch->count, made = 0;
  gb_error err;
  bool ok = true;
  for (; ok && made < count; made++) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    threads[made] = lua_newthread(L);
    ok = set_up(L, threads[made], made, &err);
  }
  while (made) lua_resetthread(threads[--made]);
  if (!ok) gb_lua_raise(L, &err);
  return 0;
}
