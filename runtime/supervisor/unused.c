/* An -a, -b, -D or --case that names nothing is probably a slip, which only the end of a run can
 * show. */
#include "runtime/core/names.h"
#include "runtime/supervisor/run.h"

static void add_names(json_t *seen, const char *key, const json_t *owner, const char *list) {

  GB_JSON_EACH (name, owner, list)
    json_object_set_new(json_object_get(seen, key), json_string_value(name), json_true());
}

void gb_note_names(gb_run *run) {
  if (!run->loaded) json_object_set_new(run->seen, "unloaded", json_true());
  if (run->loaded && !json_array_size(json_object_get(run->loaded, "names")))
    gb_results_warning(run->results, "%s declares no benchmark",
                       run->scripts->items[run->script].path);
  add_names(run->seen, "benches", run->loaded, "names");
  GB_JSON_EACH (about, run->loaded, "benches") {
    add_names(run->seen, "axes", about, "members");
    if (!gb_json_get_integer(about, "count") && !json_object_get(about, "error") &&
        !run->options->selection.cases.count)
      gb_results_warning(run->results,
                         "%s: '%s' has no cases: an axis is empty, or -a or `where` left none",
                         gb_json_get_text(about, "origin"), gb_json_get_text(about, "name"));
    if (!json_object_get(run->seen, "origin"))
      json_object_set(run->seen, "origin", json_object_get(about, "origin"));
  }
}

static gb_strings names_seen(const gb_run *run, const char *key) {
  gb_strings names = {0};
  const char *name;
  json_t *unused;
  json_object_foreach (json_object_get(run->seen, key), name, unused) gb_strings_add(&names, name);
  return names;
}

static bool is_known(const char *what, const char *name, const gb_strings *names, gb_error *err) {
  if (gb_strings_find(names, name) >= 0) return true;
  gb_name_unknown(what, name, (const char *const *)names->items, names->count, err);
  return false;
}

static void check_axes(gb_run *run) {
  const gb_selection *selection = &run->options->selection;
  gb_strings axes = names_seen(run, "axes");
  gb_error err;
  for (size_t i = 0; i < selection->axes.count; i++) {
    const gb_axis_spec *spec = &selection->axes.items[i];
    for (size_t n = 0; spec->scope < 0 && n < spec->names.count; n++)
      if (!is_known("axis", spec->names.items[n], &axes, &err))
        gb_results_problem(run->results, "%s: -a %.200s: %s", gb_json_get_text(run->seen, "origin"),
                           spec->text, err.message);
  }
  gb_strings_free(&axes);
}

static void check_benchmarks(gb_run *run) {
  const gb_strings *globs = &run->options->selection.benchmarks;
  gb_strings benches = names_seen(run, "benches");
  gb_error err;
  for (size_t i = 0; i < globs->count; i++) {
    bool matched = false;
    for (size_t b = 0; b < benches.count; b++)
      matched |= gb_glob_matches(globs->items[i], benches.items[b]);
    if (!matched && !is_known("benchmark", globs->items[i], &benches, &err))
      gb_results_warning(run->results, "-b: %s", err.message);
  }
  gb_strings_free(&benches);
}

/* A case may declare a parameter, so only a run in which every case passed can be sure. */
static void check_defines(gb_run *run) {
  const gb_options *options = run->options;
  const gb_counts *counts = &run->results->counts;
  bool sure = counts->all == counts->of[GB_PASS] && !gb_options_select(options) &&
              !options->resume && options->verb != GB_LIST_CASES;
  gb_strings params = names_seen(run, "params");
  gb_error err;
  for (size_t i = 0; i < options->defines.count; i++) {
    char *name = gb_strndup(options->defines.items[i], strcspn(options->defines.items[i], "="));
    if (!is_known("parameter", name, &params, &err))
      gb_json_note(run->results->header,
                   sure && run->assignment.shards == 1 ? "problems" : "warnings", "-D: %s",
                   err.message);
    free(name);
  }
  gb_strings_free(&params);
}

static void check_cases(gb_run *run) {
  const gb_strings *ids = &run->options->selection.cases;
  json_t *ran = json_object();
  GB_EACH_CASE (c, run->results)
    json_object_set_new(ran, gb_json_get_text(gb_cursor_record(&c), "id"), json_true());
  for (size_t i = 0; i < ids->count; i++)
    if (!json_object_get(ran, ids->items[i]))
      gb_results_warning(run->results, "--case: there is no case '%s'; gbrun list prints the ids",
                         ids->items[i]);
  json_decref(ran);
}

void gb_check_unused(gb_run *run) {
  if (json_object_get(run->seen, "unloaded")) return;
  check_benchmarks(run);
  check_defines(run);
  if (run->options->has_tolerance && !run->baseline)
    gb_results_warning(run->results,
                       "--tolerance is for --baseline; a contrast takes its own tolerance");
  /* The command that reruns one case keeps the -a options that were meant for others. */
  if (!run->options->selection.cases.count) {
    if (json_object_get(run->seen, "origin")) check_axes(run);
  } else if (run->options->verb == GB_LIST_CASES ? !run->dealt : run->assignment.shards == 1) {
    check_cases(run);
  }
}
