#include "bindings/lua/rehearse.h"

#include "runtime/core/hash.h"

/* The state is the one upvalue of math.randomseed. */
static void *generator_of(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, "gb.randomseed");
  lua_getupvalue(L, -1, 1);
  void *state = lua_touserdata(L, -1);
  lua_pop(L, 2);
  return state;
}

static gb_dice dice_of(lua_State *L) {
  const gb_script *script = gb_script_of(L);
  const gb_heap *heap = gb_heap_of(L);
  gb_dice dice = {script->seed, script->streams, .lineage = script->naming, .made = heap->made};
  memcpy(dice.generator, generator_of(L), sizeof dice.generator);
  return dice;
}

static void set_dice(lua_State *L, const gb_dice *dice, bool with_generator) {
  gb_script_of(L)->seed = dice->seed;
  gb_script_of(L)->streams = dice->streams;
  gb_script_of(L)->naming = dice->lineage;
  gb_heap_of(L)->made = dice->made;
  if (with_generator) memcpy(generator_of(L), dice->generator, sizeof dice->generator);
}

void gb_lua_begin_aside(lua_State *L, gb_aside *aside) {
  gb_script *script = gb_script_of(L);
  *aside = (gb_aside){dice_of(L), script->record, .verdict = script->verdict};
  script->record = &aside->discarded;
  script->verdict.status = GB_PASS;
}

void gb_lua_end_aside(lua_State *L, gb_aside *aside) {
  gb_script *script = gb_script_of(L);
  set_dice(L, &aside->dice, true);
  script->record = aside->record;
  if (script->verdict.status <= GB_WRONG) script->verdict = aside->verdict;
  gb_record_discard(&aside->discarded);
}

static uint64_t digest_of(lua_State *L, const gb_measurement *m) {
  uint64_t digest = 0;
  GB_TRY(L, gb_workload_digest(m->sides[m->count - 1].workload, &digest, &err));
  return digest;
}

static bool leaves_only_references(const gb_workload *workload) {
  bool only = workload->expectations.count;
  for (size_t i = 0; i < workload->uses.count; i++) only &= !workload->uses.items[i].changes;
  for (size_t i = 0; i < workload->restored.count; i++)
    only &= gb_workload_has_output(workload, workload->restored.items[i].tensor.storage);
  return only;
}

void gb_lua_note_step(lua_State *L, const gb_measurement *m, const gb_summaries *summaries) {
  gb_script *script = gb_script_of(L);
  struct gb_step step = {.by_references = true, .dice = dice_of(L)};
  script->varies |= m->options.vary_data;
  if (script->varies) step.digest = digest_of(L, m);
  for (size_t i = 0; i < m->count; i++)
    step.by_references &= leaves_only_references(m->sides[i].workload);
  if (summaries) gb_summaries_extend(&step.summaries, summaries);
  gb_list_push(&script->steps, step);
}

void gb_lua_forget_steps(gb_script *script) {
  for (size_t i = 0; i < script->steps.count; i++)
    gb_summaries_free(&script->steps.items[i].summaries);
  gb_list_free(&script->steps);
}

/* A twin keeps its data from the function where it can, so that the function meets it only once. */
static bool stand_in(const struct gb_rehearsal *rehearsal, const struct gb_step *step,
                     const gb_measurement *m, gb_error *err) {
  for (size_t i = 0; i < m->count; i++) {
    gb_workload *workload = m->sides[i].workload;
    gb_workload_doubt(workload, "the check was tested in the real run");
    if ((rehearsal->thread || !gb_workload_is_checked(workload)) &&
        !gb_workload_enact(workload, step->by_references, err))
      return false;
  }
  return rehearsal->thread || gb_prove_sides(m, err);
}

const gb_summaries *gb_lua_rehearse_step(lua_State *L, const gb_measurement *m,
                                         const char *function) {
  gb_script *script = gb_script_of(L);
  struct gb_rehearsal *rehearsal = script->rehearsal;
  size_t number = rehearsal->next++;
  if (rehearsal->thread && number == rehearsal->last) {
    if (L != rehearsal->thread || !lua_isyieldable(L))
      gb_lua_fail(L, "%s is called from a coroutine or a callback", function);
    memcpy(rehearsal->sides, m->sides, m->count * sizeof(gb_side));
    rehearsal->count = m->count;
    lua_yield(L, 0);
  }
  if (number >= script->steps.count ||
      !script->steps.items[number].summaries.count != (strcmp(function, "gb.check") == 0) ||
      script->steps.items[number].summaries.count % m->count)
    gb_lua_fail(L, "on other data, the case proves or measures other things");
  struct gb_step *step = &script->steps.items[number];
  gb_error err;
  gb_lua_enter_workload(L, function);
  gb_lua_leave_workload(L, stand_in(rehearsal, step, m, &err), &err);
  if (!rehearsal->thread) step->varied |= digest_of(L, m) != step->digest;
  set_dice(L, &step->dice, !rehearsal->reseed);
  return &step->summaries;
}

static int push_case(lua_State *L) {
  gb_lua_push_case(L, gb_script_of(L)->running);
  return 2;
}

/* The twin runs as a coroutine, so that all it has made stays alive where it stops. */
static bool run_to_last_step(lua_State *L, gb_twin *twin, size_t sides, gb_error *err) {
  const gb_script *script = gb_script_of(L);
  lua_State *thread = twin->rehearsal.thread;
  int results;
  lua_pushcfunction(L, push_case);
  if (!gb_lua_call(L, 0, 2, err)) return false;
  lua_xmove(L, thread, 2);
  int outcome = lua_resume(thread, L, 1, &results);
  if (script->verdict.status >= GB_WRONG) {
    *err = script->verdict;
    return gb_fail_within(err, "on data from another seed: ");
  }
  if (outcome > LUA_YIELD)
    return gb_fail(err, "from another seed: %.400s",
                   lua_isstring(thread, -1) ? lua_tostring(thread, -1) : "an error");
  return twin->rehearsal.count == sides ||
         gb_fail(err, "from another seed, the case does not come to this measurement");
}

const gb_side *gb_lua_open_twin(lua_State *L, gb_twin *twin, size_t sides, int draw, bool reseed,
                                gb_error *err) {
  gb_script *script = gb_script_of(L);
  if (!script->running) {
    gb_fail(err, "`after` cannot be run again");
    return NULL;
  }
  uint64_t salt =
      gb_random_bits(gb_hash_text(script->steps.count, script->running->id.data), (uint64_t)draw);
  *twin = (gb_twin){
      {.salt = salt, .reseed = reseed, .last = script->steps.count, .thread = lua_newthread(L)},
      .from = gb_heap_of(L)->serial};
  twin->thread = luaL_ref(L, LUA_REGISTRYINDEX);
  int cache = gb_lua_set_cache_aside(L);
  gb_aside aside;
  gb_lua_begin_aside(L, &aside);
  gb_heap_of(L)->made = 0;
  script->rehearsal = &twin->rehearsal;
  script->caller = NULL;
  gb_log_of(L)->in_step = false;
  bool ok = run_to_last_step(L, twin, sides, err);
  script->caller = L;
  gb_log_of(L)->in_step = true;
  script->rehearsal = NULL;
  gb_lua_end_aside(L, &aside);
  gb_lua_put_cache_back(L, cache);
  twin->to = gb_heap_of(L)->serial;
  if (!ok) gb_lua_close_twin(L, twin);
  return ok ? twin->rehearsal.sides : NULL;
}

void gb_lua_close_twin(lua_State *L, gb_twin *twin) {
  lua_resetthread(twin->rehearsal.thread);
  luaL_unref(L, LUA_REGISTRYINDEX, twin->thread);
  lua_gc(L, LUA_GCCOLLECT);
}
