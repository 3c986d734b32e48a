/* What gb.bench and the script interface need of gb.measure. */
#pragma once

#include "bindings/lua/prove.h"

#include "runtime/measure/measure.h"

/* Checks a table that may hold any option of gb.measure, and `more`. Returns its settings. */
gb_measure_options gb_lua_measure_options(lua_State *L, int index, const char *function,
                                          const char *const *more);

/* Cases being measured against each other. Each is a coroutine that stops at its first measurement,
 * so that the last finds all of their tensors alive. */
struct gb_rematch {
  const gb_case *cases;
  size_t count;
  gb_summaries *summaries;
  lua_State *thread; /* of the case that is being set up */
  size_t entered;
  gb_side sides[GB_MAX_SIDES];
};

/* rematch.c: runs the script's rematch. */
int gb_lua_rematch(lua_State *L);

/* summary.c: pushes the summary of one of `sides` sides, with its other modes in `modes`. */
void gb_lua_push_summary(lua_State *L, const gb_summaries *summaries, size_t side, size_t sides);
/* summary.c: pushes a case's record, as `after` sees it. */
void gb_lua_push_record(lua_State *L, const json_t *record);
