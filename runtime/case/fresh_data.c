#include "runtime/case/fresh_data.h"

#include "runtime/case/pairing.h"
#include "runtime/core/clock.h"
#include "runtime/core/units.h"
#include "runtime/measure/probe.h"
#include "runtime/measure/rest.h"
#include "runtime/verify/hiding.h"
#include "runtime/verify/returns.h"

enum { MOST_DRAWS = 6, MOST_IDLE_DRAWS = 3 };
static const double longest_spell = 2;

/* What is known of one side. A single call that is both right and as fast settles it. */
typedef struct {
  const gb_side *side;
  double reported; /* its median in the mode of the probe, or 0 */
  bool settled;
  bool by_host;       /* the host's speed shows in its times */
  bool with_scratch;  /* tensors that its calls change get new data too */
  int idle_draws;     /* that changed nothing which matters */
  double fresh, seen; /* the best times on new data, and on its own */
  double seen_now;    /* the best on its own in the latest draw */
  int slow_draws;     /* in which the host was slow on its own data too */
  double slow_since;
  gb_error verdict;
} inquiry;

static bool give_up(inquiry *q, const char *reason) {
  gb_workload_doubt(q->side->workload, "strict could not give it new data: %s", reason);
  return q->settled = true;
}

/* The calls on its own data also follow a swap, so that both find the caches and the clock alike.
 * Before a second look, the clock is also given time to recover. */
static bool time_on_both(const gb_measurement *m, inquiry *q, const gb_pairing *pairing,
                         gb_mode mode, gb_error *err) {
  gb_sampler probe;
  double seconds = 0;
  bool ok = gb_probe_open(&probe, m, q->side, mode, err) &&
            (q->verdict.status == GB_PASS || gb_rest(&probe, err));
  q->seen_now = INFINITY;
  for (int i = 0; ok && i < 2; i++) {
    for (int swaps = 0; ok && swaps < 2; swaps++) ok = gb_pairing_swap(pairing, GB_ALL_PAIRS, err);
    ok = ok && gb_probe_time(&probe, GB_POISON_ONLY, &seconds, err);
    q->seen_now = fmin(q->seen_now, seconds);
  }
  q->seen = fmin(q->seen, q->seen_now);
  ok = ok && gb_pairing_swap(pairing, GB_ALL_PAIRS, err) &&
       gb_probe_time(&probe, GB_POISON_ONLY, &seconds, err);
  q->fresh = fmin(q->fresh, seconds);
  q->by_host = !probe.tracks[0].held;
  gb_sampler_finish(&probe);
  return ok;
}

/* A host shares its cores, and can lose a third of its speed for a while. Such a draw says nothing
 * of the function, and a function that stays slow may have dropped its memory to pass. */
static void discount_draw(inquiry *q) {
  if (!q->slow_draws++) q->slow_since = gb_now();
  if (q->slow_draws < MOST_DRAWS || gb_now() - q->slow_since < longest_spell) return;
  gb_workload_doubt(q->side->workload,
                    "strict could not time it on new data: it became slower on its own data too");
  q->settled = true;
}

/* On the host a lucky call can beat the reported time, which is all that new data must bear out. */
static void judge_time(inquiry *q, bool on_host) {
  double slack = on_host ? 2e-6 : 0.4e-6;
  double allowed = (on_host ? 1.25 * fmax(q->seen, q->reported) : 1.1 * q->seen) + slack;
  if (q->fresh <= allowed &&
      (!q->reported || q->fresh <= (on_host ? 3 : 1.25) * q->reported + 3 * slack)) {
    q->settled = q->side->workload->proof.fresh_data = true;
    return;
  }
  if (on_host && q->seen_now > allowed) discount_draw(q);
  gb_fail_as(&q->verdict, GB_WRONG,
             "slower on data that it had not seen: a call takes %s, not %s, so it may remember "
             "its answers",
             gb_seconds_text(q->fresh).text,
             gb_seconds_text(q->reported ? fmin(q->seen, q->reported) : q->seen).text);
}

/* A wrong answer on new data stands, unless the function was not given all of that data. */
static bool judge_failure(inquiry *q, gb_workload *twin, const gb_pairing *pairing, gb_error *err) {
  gb_error ignored;
  gb_error_prefix(err, "wrong on data that it had not seen, so it may remember its answers: ");
  q->fresh = INFINITY;
  if (pairing->left_scratch) {
    q->verdict = *err;
    return q->with_scratch = true;
  }
  twin->diagnosis->muted++;
  gb_workload_prove_once(twin, &ignored);
  twin->diagnosis->muted--;
  return twin->proof.arguments != q->side->workload->proof.arguments &&
         give_up(q, "the numbers that it passes to its launches depend on the data");
}

static bool try_twin(const gb_measurement *m, inquiry *q, gb_workload *twin, gb_pairing *pairing,
                     gb_mode mode, gb_error *err) {
  bool differs;
  if (!gb_pairing_match(pairing, q->side->workload, twin, q->with_scratch, &differs, err))
    return err->status == GB_ERROR && give_up(q, err->message);
  if (!differs)
    return ++q->idle_draws < MOST_IDLE_DRAWS ||
           give_up(q, "its answer is the same from every seed; make its inputs in `run`, from "
                      "random numbers");
  if (!time_on_both(m, q, pairing, mode, err) || !gb_lend_results(q->side->workload, twin, err) ||
      !gb_pairing_swap(pairing, GB_TWINNED_PAIRS, err))
    return false;
  bool right = gb_workload_check(twin, true, err);
  gb_error late;
  if (!gb_pairing_swap(pairing, GB_SHARED_PAIRS, &late)) {
    *err = late;
    return false;
  }
  if (!right) return err->status == GB_WRONG && judge_failure(q, twin, pairing, err);
  gb_error earlier = q->verdict;
  judge_time(q, q->by_host);
  if (q->with_scratch) q->verdict = earlier;
  return true;
}

static bool draw(const gb_measurement *m, inquiry *all, int number, gb_mode mode, gb_error *err) {
  gb_pairing pairing = {m->sides[0].workload->heap};
  const gb_side *twins = NULL;
  bool reseed = false, ok = true;
  for (size_t i = 0; ok && i < m->count; i++) {
    reseed |= all[i].idle_draws > 0;
    ok = gb_pairing_keep_shared(&pairing, all[i].side->workload, err);
  }
  bool opened = ok && (twins = m->open_twin(m->context, number, reseed, err));
  gb_error late;
  ok = gb_pairing_take_shared(&pairing, &late) && (opened || err->status <= GB_ERROR);
  for (size_t i = 0; ok && opened && i < m->count; i++)
    ok = gb_hide_twins_references(all[i].side->workload, twins[i].workload, err);
  for (size_t i = 0; ok && i < m->count; i++) {
    if (all[i].settled) continue;
    ok = (opened ? try_twin(m, &all[i], twins[i].workload, &pairing, mode, err)
                 : give_up(&all[i], err->message)) ||
         gb_fail_in_side(m->count, all[i].side, err);
  }
  gb_pairing_free(&pairing);
  if (opened) m->close_twin(m->context);
  return ok;
}

static double reported_median(const gb_summaries *summaries, size_t place, size_t sides,
                              gb_mode mode) {
  for (size_t i = place; i < summaries->count; i += sides)
    if (summaries->items[i]->mode == mode) return summaries->items[i]->stats.median;
  return 0;
}

bool gb_hold_to_fresh_data(const gb_measurement *m, const gb_summaries *summaries, gb_error *err) {
  gb_mode mode = summaries->items[0]->mode == GB_HOST ? GB_HOST : GB_COLD;
  inquiry *all = gb_alloc(m->count, sizeof *all);
  size_t open = 0;
  for (size_t i = 0; i < m->count; i++) {
    gb_workload *workload = m->sides[i].workload;
    all[i] = (inquiry){&m->sides[i], reported_median(summaries, i, m->count, mode),
                       !gb_workload_is_proved(workload), .fresh = INFINITY, .seen = INFINITY};
    if (!all[i].settled && workload->has_loose_outputs && !workload->judged->count)
      give_up(&all[i], "its check reads outputs that were not made beforehand");
    open += !all[i].settled;
  }
  bool ok = true;
  for (int number = 0; ok && open; number++) {
    ok = draw(m, all, number, mode, err);
    open = 0;
    for (inquiry *q = all; ok && q < all + m->count; q++) {
      open += !q->settled;
      if (q->settled || number + 1 - q->slow_draws < MOST_DRAWS) continue;
      *err = q->verdict;
      ok = gb_fail_in_side(m->count, q->side, err);
    }
  }
  free(all);
  return ok;
}
