#include "runtime/suite/rematch.h"

#include "runtime/case/run.h"

/* A lead over the first leader that is larger than this has to hold in the reverse order too. */
static const double upset = 0.01;

typedef struct {
  gb_summaries summaries;
  gb_device *device;
  gb_error *err;
  bool ok;
} turn;

/* Of a contrast, it is the second side that is being tuned. */
static bool time_first(gb_instance *instance, const gb_step *step, gb_summaries *summaries,
                       gb_error *err) {
  turn *t = instance->client;
  gb_measurement m = step->measurement;
  if (!step->timed) return gb_prove_sides(&m, err);
  m.sides += m.count > 1;
  m.count = m.options.modes.count = 1;
  t->device = m.device;
  t->ok = gb_measure(&m, NULL, &t->summaries, t->err);
  /* A face may try again on the host. */
  if (!t->ok && t->err->cause == GB_CAUSE_IDLE) return (*err = *t->err), false;
  instance->was_wrong = !t->ok && t->err->status == GB_WRONG;
  return gb_instance_stop(instance, err);
}

static bool add_turn(const gb_case_source *leader, gb_objective objective, double weight,
                     gb_score *score, gb_error *err) {
  gb_instance instance;
  gb_error early;
  turn t = {.err = err};
  if (!gb_instance_open(&instance, leader, (gb_data){0}, &early) ||
      !gb_instance_run(&instance, time_first, &t, &early))
    *err = early;
  else if (!instance.stopped)
    gb_fail(err, "a case measured nothing");
  gb_instance_close(&instance);
  t.ok = t.ok && t.device->ops->end_case(t.device, err);
  if (t.ok) {
    json_t *stored = gb_summary_json(t.summaries.items[0], 0);
    score->median += weight * (t.summaries.items[0]->stats.median - score->median);
    score->cost += weight * (gb_measurement_cost(objective, stored) - score->cost);
    json_decref(stored);
  }
  gb_summaries_free(&t.summaries);
  return t.ok;
}

size_t gb_rematch_winner(const gb_score *scores, size_t count) {
  size_t winner = 0;
  for (size_t i = 1; i < count; i++)
    if (scores[i].cost < scores[winner].cost) winner = i;
  return winner;
}

bool gb_rematch(const gb_case_source *leaders, size_t count, gb_objective objective,
                gb_score *scores, gb_error *err) {
  memset(scores, 0, count * sizeof *scores);
  size_t winner = 0;
  for (int round = 0; round < 2; round++) {
    for (size_t n = 0; n < count; n++) {
      size_t i = round ? count - 1 - n : n;
      if (round && i && i != winner) continue;
      if (add_turn(&leaders[i], objective, round ? 0.5 : 1, &scores[i], err)) continue;
      err->side = (int)i + 1;
      return gb_fail_within(err, "%s: ", leaders[i].id);
    }
    winner = gb_rematch_winner(scores, count);
    double lead = scores[0].cost - scores[winner].cost;
    if (!(lead > upset * fabs(scores[0].cost))) break;
  }
  return true;
}
