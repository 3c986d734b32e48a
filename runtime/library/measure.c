/* gbrun_prove, gbrun_measure and gbrun_contrast. */
#include "runtime/core/names.h"
#include "runtime/library/library.h"

typedef struct {
  gb_measurement measurement;
  gb_heap heap;
  gb_access_log log;
  gb_diagnosis diagnosis;
  gb_caller_function callers[GB_MAX_SIDES];
  gb_side sides[GB_MAX_SIDES];
  const gbrun_options *options;
  gbrun_status stopped;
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
  return ok && (!(layer.strict || layer.vary_data) ||
                gb_fail(err,
                        "%s sets a case up again on other data, so it needs a script; one can "
                        "call Python with gb.python",
                        layer.strict ? "strict" : "vary_data"));
}

static bool ask_rule(void *context, gb_summary *summary, bool *stop, gb_error *err) {
  request *r = context;
  gb_public_summary shown = gb_public_summary_of(summary);
  gbrun_error theirs = {0};
  bool ok = r->options->stop(r->options->context, &shown.summary, stop, &theirs) ||
            gb_callback_failed(&theirs, &r->stopped, err);
  gb_public_summary_free(&shown);
  return ok;
}

static bool add_side(request *r, const gbrun_function *function, gb_error *err) {
  size_t place = r->measurement.count++;
  gb_caller_function *caller = &r->callers[place];
  *caller = (gb_caller_function){
      {&r->heap, &r->log, &r->diagnosis, r->measurement.device}, function, .stopped = &r->stopped};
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

/* Without `summaries` it only proves. */
static bool carry_out(request *r, const gbrun_function *sides, size_t count,
                      gb_summaries *summaries, gb_error *err) {
  gb_measurement *m = &r->measurement;
  if (!m->device->ops->synchronize(m->device, err)) return false;
  for (size_t i = 0; i < count; i++)
    if (!add_side(r, &sides[i], err)) return gb_fail_in_side(count, &r->sides[i], err);
  if (summaries) return warm_up(r, err) && gb_measure(m, NULL, summaries, err);
  const gb_workload *workload = r->sides->workload;
  if (!gb_workload_is_checked(workload)) return gb_fail(err, "there is no check to prove");
  if (!gb_prove_sides(m, err)) return false;
  if (gb_workload_is_proved(workload)) return true;
  r->stopped = GBRUN_UNPROVED;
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
  for (size_t i = 0; i < r->measurement.count; i++) gb_caller_function_free(&r->callers[i]);
  if (device->timing) device->timing->leave(device, &terms);
  return ok;
}

static bool serve(const gbrun_device *host, const gbrun_function *sides, size_t count,
                  const gbrun_options *options, gb_summaries *summaries, gbrun_error *err) {
  request *r = gb_alloc(1, sizeof *r);
  r->options = options;
  r->log.in_step = true;
  r->measurement =
      (gb_measurement){host->device, .sides = r->sides, .tolerance = 1,
                       .should_stop = options && options->stop ? ask_rule : NULL, .context = r};
  gb_error own;
  bool ok = (count - 1 < GB_MAX_SIDES ||
             gb_fail(&own, "a contrast has at most %d sides", GB_MAX_SIDES)) &&
            read_settings(&r->measurement, options ? options->settings : NULL, &own) &&
            visit(host, r, sides, count, summaries, &own);
  if (!ok) gb_export_error(&own, err);
  if (!ok && r->stopped) err->status = r->stopped;
  gb_diagnosis_close(&r->diagnosis, NULL, NULL);
  free(r);
  return ok;
}

bool gbrun_prove(gbrun_device *device, const gbrun_function *function, gbrun_error *err) {
  return serve(device, function, 1, NULL, NULL, err);
}

gbrun_result *gbrun_contrast(gbrun_device *device, const gbrun_function *sides, size_t count,
                             const gbrun_options *options, gbrun_error *err) {
  gb_summaries summaries = {0};
  if (serve(device, sides, count, options, &summaries, err))
    return gb_result_make(device->device, summaries);
  gb_summaries_free(&summaries);
  return NULL;
}

gbrun_result *gbrun_measure(gbrun_device *device, const gbrun_function *function,
                            const gbrun_options *options, gbrun_error *err) {
  return gbrun_contrast(device, function, 1, options, err);
}
