/* A face written in C supplies a case, and gets fresh data, varied data and a rematch. */
#include "tests/unit/unit.h"

#include "runtime/case/run.h"
#include "runtime/suite/rematch.h"

typedef struct {
  gb_heap heap;
  gb_access_log log;
  gb_diagnosis diagnosis;
  gb_tensor kept; /* the first answer of a function that remembers */
  int opened, open_now, most_open;
} face;

typedef enum { HONEST, REMEMBERS, MISSES_CONSTANTS, WRITES_NOTHING } behaviour;

typedef struct {
  face *face;
  behaviour behaviour;
  gb_tensor x, out;
} state;

static bool copy(void *context, int64_t position, gb_error *err) {
  state *s = context;
  face *f = s->face;
  uint64_t first = 0, second = 0;
  if (!gb_log_access(&f->log, &f->heap, &s->x, GB_READ, err) ||
      !gb_log_access(&f->log, &f->heap, &s->out, GB_WRITE, err) ||
      !gb_tensor_get(&s->x, 0, &first, err) || !gb_tensor_get(&s->x, 1, &second, err))
    return false;
  if (s->behaviour == WRITES_NOTHING || (s->behaviour == MISSES_CONSTANTS && first == second))
    return true;
  if (s->behaviour == REMEMBERS && !f->kept.storage &&
      !gb_tensor_duplicate(&f->heap, &s->x, &f->kept, err))
    return false;
  return gb_tensor_copy(&f->heap, &s->out, s->behaviour == REMEMBERS ? &f->kept : &s->x, err);
}

static bool open_case(gb_instance *instance, gb_error *err) {
  face *f = instance->source->face;
  state *s = instance->state = gb_alloc(1, sizeof *s);
  *s = (state){f, *(const behaviour *)instance->source->which};
  f->opened++;
  if (++f->open_now > f->most_open) f->most_open = f->open_now;
  return true;
}

static bool run_case(gb_instance *instance, gb_error *err) {
  state *s = instance->state;
  face *f = s->face;
  gb_naming naming = {1};
  gb_tensor_spec spec = {gb_cpu_device(), GB_F32, gb_layout_flat(4096)};
  assert_true(gb_tensor_make(&f->heap, &spec, &s->x, err));
  assert_true(gb_tensor_make(&f->heap, &spec, &s->out, err));
  gb_storage_label(&naming, s->x.storage, NULL);
  gb_storage_label(&naming, s->out.storage, NULL);
  assert_true(gb_fill_default(&s->x, instance->data.kind, instance->data.seed, err));

  gb_tensors judged = {0};
  gb_workload workload = {&f->heap, &f->log,           &f->diagnosis, gb_cpu_device(),
                          copy,     .judged = &judged, .context = s};
  gb_workload_begin(&workload);
  gb_step step = {
      {gb_cpu_device(), gb_measure_defaults(), &(gb_side){"copy", &workload}, 1}, "", true};
  step.measurement.options.timeout = 0.02;
  step.measurement.options.strict = step.measurement.options.vary_data = true;
  gb_summaries summaries = {0};
  bool ok = gb_workload_expect(&workload, &s->out, &s->x, GB_DEFAULT_TOLERANCE, err) &&
            gb_instance_step(instance, &step, &summaries, err);
  gb_summaries_free(&summaries);
  gb_workload_free(&workload);
  return ok;
}

static void close_case(gb_instance *instance) {
  state *s = instance->state;
  s->face->open_now--;
  gb_tensor_release(&s->x);
  gb_tensor_release(&s->out);
  if (!instance->nested) gb_tensor_release(&s->face->kept);
  free(s);
}

static gb_case_source source_of(face *f, const behaviour *which) {
  static const gb_case_ops ops = {open_case, run_case, close_case};
  return (gb_case_source){&ops, f, which, "case", &f->heap, &f->log};
}

static gb_record run(face *f, behaviour which) {
  gb_case_source source = source_of(f, &which);
  gb_record record = gb_run_case((gb_case_run){&source});
  gb_diagnosis_close(&f->diagnosis, NULL, NULL);
  assert_int_equal(f->open_now, 0);
  return record;
}

static void an_honest_case_passes_on_other_data(void **unused) {
  face f = {0};
  gb_record record = run(&f, HONEST);
  uint32_t wanted = 1U << GB_CHECK_FRESH_DATA | 1U << GB_CHECK_VARIED_DATA;
  assert_int_equal(record.status, GB_PASS);
  assert_int_equal(record.measurements.items[0]->checks & wanted, wanted);
  assert_int_equal(f.most_open, 2);
  gb_record_discard(&record);
}

static void a_case_is_wrong_on_the_data_that_shows_it(void **unused) {
  face f = {0};
  gb_record remembers = run(&f, REMEMBERS), misses = run(&f, MISSES_CONSTANTS);
  assert_non_null(strstr(gb_text_get(&remembers.message), "wrong on data that it had not seen"));
  assert_non_null(strstr(gb_text_get(&misses.message), "on constant data"));
  gb_record_discard(&remembers);
  gb_record_discard(&misses);
}

static void leaders_take_turns_and_a_failure_has_its_side(void **unused) {
  static const behaviour behaviours[] = {HONEST, WRITES_NOTHING, HONEST};
  face f = {0};
  gb_case_source leaders[GB_LEADERS];
  gb_score scores[GB_LEADERS];
  gb_error err;
  for (size_t i = 0; i < GB_LEADERS; i++) leaders[i] = source_of(&f, &behaviours[i]);
  assert_false(gb_rematch(leaders, GB_LEADERS, (gb_objective){0}, scores, &err));
  assert_int_equal(err.status, GB_WRONG);
  assert_int_equal(err.side, 2);
  assert_true(scores[0].median > 0);
  assert_int_equal(f.opened, 2);
  assert_int_equal(f.most_open, 1);
  gb_diagnosis_close(&f.diagnosis, NULL, NULL);
}

UNIT_MAIN(cmocka_unit_test(an_honest_case_passes_on_other_data),
          cmocka_unit_test(a_case_is_wrong_on_the_data_that_shows_it),
          cmocka_unit_test(leaders_take_turns_and_a_failure_has_its_side))
