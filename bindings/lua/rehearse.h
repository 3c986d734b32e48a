/* Running a case again on other data. A rehearsal measures nothing and leaves no mark on the
 * record: each gb.measure in it returns what it returned the first time. */
#pragma once

#include "bindings/lua/prove.h"

#include "runtime/case/data.h"
#include "runtime/measure/measure.h"

/* All that decides the random numbers and the names that a script gets next. */
typedef struct {
  uint64_t seed, streams;
  unsigned char generator[32]; /* math.random's */
  gb_naming lineage;
  int made;
} gb_dice;

/* What a case puts aside while it runs something that must leave no mark. */
typedef struct {
  gb_dice dice;
  gb_record *record, discarded;
  gb_error verdict;
} gb_aside;

void gb_lua_begin_aside(lua_State *L, gb_aside *aside);
void gb_lua_end_aside(lua_State *L, gb_aside *aside);

/* One proof or measurement of the case that is running. */
struct gb_step {
  gb_summaries summaries; /* none for gb.check */
  bool by_references;     /* its references are all that it leaves */
  bool varied;            /* some other data gave other outputs */
  uint64_t digest;        /* of its outputs, if the data is to be varied */
  gb_dice dice;           /* as it left them */
};

/* Either proves every step on a `variation`, or is a twin, which stops at step `last` and waits. */
struct gb_rehearsal {
  gb_variation variation;
  uint64_t salt; /* for the seeds of tensors, and with `reseed` for math.random's */
  bool reseed;
  size_t next, last;
  lua_State *thread;
  gb_side sides[GB_MAX_SIDES];
  size_t count;
};

/* After a real proof or measurement. `summaries` may be NULL. */
void gb_lua_note_step(lua_State *L, const gb_measurement *m, const gb_summaries *summaries);
/* In a rehearsal, takes its place, and returns its summaries. */
const gb_summaries *gb_lua_rehearse_step(lua_State *L, const gb_measurement *m,
                                         const char *function);
void gb_lua_forget_steps(gb_script *script);

/* A twin that is open. It starts zeroed. */
typedef struct {
  struct gb_rehearsal rehearsal;
  int thread;        /* a reference in the registry */
  uint64_t from, to; /* the serials of its tensors */
} gb_twin;

/* As gb_measurement's open_twin and close_twin, from inside the measurement of `sides` sides. */
const gb_side *gb_lua_open_twin(lua_State *L, gb_twin *twin, size_t sides, int draw, bool reseed,
                                gb_error *err);
void gb_lua_close_twin(lua_State *L, gb_twin *twin);
