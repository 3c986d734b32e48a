/* gbrun_prove, gbrun_measure and gbrun_contrast. */
#include "runtime/core/names.h"
#include "runtime/library/library.h"

/* What the instances of one request share. */
typedef struct {
  gb_heap heap;
  gb_access_log log;
  gb_diagnosis diagnosis;
  gbrun_status stopped;
} shared_state;

typedef struct {
  gb_measurement measurement;
  shared_state *shared;
  gb_caller_function callers[GB_MAX_SIDES];
  gb_side sides[GB_MAX_SIDES];
  const gbrun_options *options;
} request;

static bool apply_setting(gb_measurement *m, gb_measure_options *layer, const char *name,
                          const char *value, gb_error *err) {
  const char *names[32] = {"tolerance"};
  size_t count = 1;
  while ((names[count] = gb_measure_option_name((int)count - 1))) count++;
  int index;
  if (!gb_name_choose("option", names, name, &index, err)) return false;
  if (index) return gb_measure_option_set(layer, name, value, err);
  return (gb_parse_number(value, &m->tolerance) && m->tolerance >= 0) ||
         gb_fail(err, "tolerance takes a percentage, not '%.100s'", value);
}

static bool needs_a_script(const char *option, gb_error *err) {
  return gb_fail(err,
                 "%s sets a case up again on other data, so it needs a script; one can call "
                 "Python with gb.python",
                 option);
}

static bool read_settings(gb_measurement *m, const char *const *settings, gb_error *err) {
  gb_measure_options layer = {0};
  bool ok = true;
  for (; ok && settings && *settings; settings++) {
    const char *sign = strchr(*settings, '=');
    if (!sign) return gb_fail(err, "a setting is name=value, not '%.100s'", *settings);
    char *name = gb_strndup(*settings, (size_t)(sign - *settings));
    ok = apply_setting(m, &layer, name, sign + 1, err);
    free(name);
  }
  m->options = gb_measure_options_of((const gb_measure_options *[]){&layer}, 1);
  return ok && (!layer.vary_data || needs_a_script("vary_data", err));
}

static bool ask_rule(void *context, gb_summary *summary, bool *stop, gb_error *err) {
  request *r = context;
  gb_public_summary shown = gb_public_summary_of(summary);
  gbrun_error theirs = {0};
  bool ok = r->options->stop(r->options->context, &shown.summary, stop, &theirs) ||
            gb_callback_failed(&theirs, &r->shared->stopped, err);
  gb_public_summary_free(&shown);
  return ok;
}

static bool add_side(request *r, const gbrun_function *function, gb_error *err) {
  size_t place = r->measurement.count++;
  gb_caller_function *caller = &r->callers[place];
  *caller = (gb_caller_function){
      {&r->shared->heap, &r->shared->log, &r->shared->diagnosis, r->measurement.device},
      function,
      .stopped = &r->shared->stopped};
  r->sides[place] = (gb_side){function->name ? function->name : "function",
                              &caller->workload,
                              function->flops,
                              function->bytes,
                              function->items,
                              function->sync};
  for (size_t i = 0; i < place; i++)
    if (strcmp(r->sides[i].name, r->sides[place].name) == 0)
      return gb_fail(err, "two sides are named '%.100s'", r->sides[i].name);
  double least = fmin(function->flops, fmin(function->bytes, function->items));
  if (least < 0 || !isfinite(function->flops + function->bytes + function->items))
    return gb_fail(err, "flops, bytes and items must be finite and not negative");
  return gb_caller_function_make(caller, err) &&
         (!place || gb_workload_share_references(&caller->workload, r->sides->workload, err));
}

/* A first call may tune itself with measurements of its own, so it comes before any sampling. A
 * proof does that for a function with a check. */
static bool warm_up(const request *r, gb_error *err) {
  for (size_t i = 0; i < r->measurement.count; i++) {
    gb_workload *workload = r->sides[i].workload;
    workload->warmed_up = true;
    if (!gb_workload_is_checked(workload) && !gb_workload_produce_outputs(workload, false, err))
      return false;
  }
  return true;
}

/* A second instance is the same functions, after their owner has renewed their data in place. */

static bool open_second(gb_instance *instance, gb_error *err) {
  const request *first = instance->source->face;
  request *r = instance->state = gb_alloc(1, sizeof *r);
  r->measurement = first->measurement;
  r->measurement.sides = r->sides;
  r->measurement.count = 0;
  r->shared = first->shared;
  for (size_t i = 0; i < first->measurement.count; i++)
    if (!gb_caller_function_renew(&first->callers[i], instance->data.seed, err)) return false;
  return true;
}

static bool run_second(gb_instance *instance, gb_error *err) {
  const request *first = instance->source->face;
  request *r = instance->state;
  gb_summaries none = {0};
  for (size_t i = 0; i < first->measurement.count; i++)
    if (!add_side(r, first->callers[i].function, err)) return false;
  return gb_instance_step(instance, &(gb_step){r->measurement, "", true}, &none, err);
}

static void free_sides(request *r) {
  for (size_t i = 0; i < r->measurement.count; i++) gb_caller_function_free(&r->callers[i]);
}

static void close_second(gb_instance *instance) {
  if (instance->state) free_sides(instance->state);
  free(instance->state);
}

static bool measure(request *r, gb_summaries *summaries, gb_error *err) {
  gb_case_ops ops = {open_second, run_second, close_second};
  for (size_t i = 0; i < r->measurement.count; i++) ops.runs_once |= !r->callers[i].function->renew;
  if (r->measurement.options.strict && ops.runs_once) return needs_a_script("strict", err);
  const gb_case_source source = {&ops, r, NULL, "", &r->shared->heap, &r->shared->log};
  return warm_up(r, err) && gb_measure(&r->measurement, &(gb_case_run){&source}, summaries, err);
}

/* Without `summaries` it only proves. */
static bool carry_out(request *r, const gbrun_function *sides, size_t count,
                      gb_summaries *summaries, gb_error *err) {
  gb_measurement *m = &r->measurement;
  if (!m->device->ops->synchronize(m->device, err)) return false;
  for (size_t i = 0; i < count; i++)
    if (!add_side(r, &sides[i], err)) return gb_fail_in_side(count, &r->sides[i], err);
  if (summaries) return measure(r, summaries, err);
  const gb_workload *workload = r->sides->workload;
  if (!gb_workload_is_checked(workload)) return gb_fail(err, "there is no check to prove");
  if (!gb_prove_sides(m, err)) return false;
  if (gb_workload_is_proved(workload)) return true;
  r->shared->stopped = GBRUN_UNPROVED;
  return gb_fail(err, "not proved: %s", workload->proof.doubt);
}

static bool visit(const gbrun_device *host, request *r, const gbrun_function *sides, size_t count,
                  gb_summaries *summaries, gb_error *err) {
  gb_device *device = host->device;
  gb_visit terms = host->visit;
  if (device->sampling)
    return gb_fail(err, "a function cannot be measured from inside one that is being timed");
  if (device->timing && !device->timing->enter(device, &terms, err)) return false;
  bool ok = carry_out(r, sides, count, summaries, err);
  free_sides(r);
  if (device->timing) device->timing->leave(device, &terms);
  return ok;
}

static void drop_moved(void *face) {
  request *r = face;
  for (size_t i = 0; i < r->measurement.count; i++) gb_caller_function_drop_moved(&r->callers[i]);
}

static bool serve(const gbrun_device *host, const gbrun_function *sides, size_t count,
                  const gbrun_options *options, gb_summaries *summaries, gbrun_error *err) {
  request *r = gb_alloc(1, sizeof *r);
  r->options = options;
  r->shared = gb_alloc(1, sizeof *r->shared);
  r->shared->log = (gb_access_log){.in_step = true, .drop_moved = drop_moved, .face = r};
  r->measurement =
      (gb_measurement){host->device, .sides = r->sides, .tolerance = 1,
                       .should_stop = options && options->stop ? ask_rule : NULL, .context = r};
  gb_error own;
  bool ok = (count - 1 < GB_MAX_SIDES ||
             gb_fail(&own, "a contrast has at most %d sides", GB_MAX_SIDES)) &&
            read_settings(&r->measurement, options ? options->settings : NULL, &own) &&
            visit(host, r, sides, count, summaries, &own);
  if (!ok) gb_export_error(&own, err);
  if (!ok && r->shared->stopped) err->status = r->shared->stopped;
  gb_diagnosis_close(&r->shared->diagnosis, NULL, NULL);
  free(r->shared);
  free(r);
  return ok;
}

bool gbrun_prove(gbrun_device *device, const gbrun_function *function, gbrun_error *err) {
  return serve(device, function, 1, NULL, NULL, err);
}

gbrun_result *gbrun_contrast(gbrun_device *device, const gbrun_function *sides, size_t count,
                             const gbrun_options *options, gbrun_error *err) {
  gb_summaries summaries = {0};
  if (options && options->others) *options->others = NULL;
  if (serve(device, sides, count, options, &summaries, err))
    return gb_result_make(device->device, summaries);
  if (options && options->others && summaries.count && err->status == GBRUN_WRONG)
    *options->others = gb_result_make(device->device, summaries);
  else
    gb_summaries_free(&summaries);
  return NULL;
}

gbrun_result *gbrun_measure(gbrun_device *device, const gbrun_function *function,
                            const gbrun_options *options, gbrun_error *err) {
  return gbrun_contrast(device, function, 1, options, err);
}
