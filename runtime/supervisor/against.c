/* The other revision's side of a run. Its cases run in the same worker, each straight after the new
 * one of its id, and become the baseline. Those that only it has are listed there but not run. */
#include "runtime/core/files.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/revision.h"
#include "runtime/supervisor/run.h"

static const char *script_name(const gb_run *run) { return run->scripts->items[run->script].name; }

/* A message with the revision's name in place of its temporary folder. The caller frees it. */
static char *readable(const gb_run *run, const char *message) {
  char *root = gb_format("%s/", run->options->revision->root);
  gb_text text = {0};
  for (const char *at; (at = strstr(message, root)); message = at + strlen(root))
    gb_text_printf(&text, "%.*s%s:", (int)(at - message), message, run->options->against);
  gb_text_add(&text, message);
  free(root);
  return text.data ? text.data : gb_strdup("");
}

static void warn(gb_run *run, const char *what, const char *message) {
  char *text = readable(run, message);
  gb_results_warning(run->results, "%s is not compared, because at %s %.2000s", what,
                     run->options->against, text);
  free(text);
}

static void add_unrun(gb_run *run, const char *script, const char *bench, const char *id) {
  json_t *record = gb_record_head(id, script, bench, 0, json_object());
  gb_json_set_text(record, "status", gb_status_names[GB_PASS]);
  gb_baseline_add(run->baseline, record);
  json_decref(record);
}

bool gb_old_begin(gb_run *run, gb_error *err) {
  const gb_revision *revision = run->options->revision;
  if (!revision) return true;
  if (!gb_results_make(&run->baseline->results, err)) return false;
  json_t *header = run->baseline->results.header;
  gb_json_push(header, "devices", json_incref(run->device));
  gb_json_set_text(header, "commit", revision->commit);
  json_object_set(header, "defines", json_object_get(run->results->header, "defines"));
  for (size_t i = 0; i < revision->warnings.count; i++)
    gb_results_warning(run->results, "%s", revision->warnings.items[i]);
  for (size_t i = 0; i < revision->vanished.count; i++)
    add_unrun(run, revision->vanished.items[i].name, "", "the whole script");
  return true;
}

static json_t *load(gb_run *run, gb_error *err) {
  if (!gb_run_ready(run, err)) return NULL;
  json_t *answer = gb_run_load(run, true, err);
  if (gb_interrupted()) gb_run_end(run, NULL);
  return answer;
}

bool gb_old_ready(gb_run *run, gb_error *err) {
  if (!gb_run_ready(run, err)) return false;
  if (run->old.is_ready) return true;
  json_t *again = load(run, err);
  bool same = json_equal(again, run->old.loaded);
  json_decref(again);
  if (same) return true;
  gb_supervisor_kill(&run->supervisor);
  warn(run, script_name(run), "it does not load in the same way each time");
  return false;
}

static json_t *benches_by_name(const json_t *loaded) {
  json_t *benches = json_object();
  GB_JSON_EACH (about, loaded, "benches")
    json_object_set(benches, gb_json_get_text(about, "name"), about);
  return benches;
}

void gb_old_begin_script(gb_run *run) {
  const gb_revision *revision = run->options->revision;
  gb_error err;
  if (!revision || !run->loaded || !gb_is_file(revision->paths.items[run->script])) return;
  run->old.loaded = load(run, &err);
  run->old.benches = benches_by_name(run->old.loaded);
  if (run->old.loaded || run->ended) return;
  gb_error_prefix(&err, "it does not load: ");
  warn(run, script_name(run), err.message);
}

static gb_share share_of(const json_t *about) {
  return (gb_share){about, 0, 1, gb_json_get_integer(about, "count"), true};
}

/* The positions of its cases, by id. */
static json_t *list_cases(gb_run *run, const json_t *about) {
  gb_share share = share_of(about);
  json_t *positions = json_object();
  gb_error err;
  if (!share.count || gb_search_of(about) || !gb_old_ready(run, &err)) return positions;
  gb_run_command_cases(run, "list", &share, 0, share.count);
  for (int64_t i = 0; i < share.count && run->supervisor.pid; i++) {
    const char *line = gb_supervisor_await(&run->supervisor, &err);
    json_t *id = line ? gb_json_parse(gb_line_after(line, "id")) : NULL;
    if (json_is_string(id)) gb_json_set_integer(positions, json_string_value(id), i);
    json_decref(id);
  }
  return positions;
}

void gb_old_begin_bench(gb_run *run, const json_t *about) {
  json_decref(run->old.positions);
  json_decref(run->old.waiting);
  run->old.about = json_object_get(run->old.benches, gb_json_get_text(about, "name"));
  if (json_object_get(run->old.about, "error")) {
    gb_error err;
    gb_fail(&err, "it has no cases: %s", gb_json_get_text(run->old.about, "error"));
    warn(run, gb_json_get_text(about, "name"), err.message);
  }
  run->old.positions = run->old.about ? list_cases(run, run->old.about) : NULL;
  run->old.waiting = json_copy(run->old.positions);
}

/* A space that is searched is not listed, so it is asked about each id. */
static void look_up(gb_run *run, const char *id) {
  gb_error err;
  if (!gb_search_of(run->old.about) || !gb_old_ready(run, &err)) return;
  gb_supervisor_command(&run->supervisor, "finding the case", "find",
                        json_pack("{sO ss sb}", "bench", json_object_get(run->old.about, "number"),
                                  "id", id, "old", true));
  json_t *answer = gb_supervisor_answer(&run->supervisor, &err);
  json_object_set(run->old.positions, id, json_object_get(answer, "ordinal"));
  json_decref(answer);
}

json_t *gb_old_run(gb_run *run, const char *id) {
  look_up(run, id);
  const json_t *position = json_object_get(run->old.positions, id);
  gb_share share = share_of(run->old.about);
  json_t *record = position ? gb_run_one(run, &share, json_integer_value(position)) : NULL;
  char *message = record ? readable(run, gb_json_get_text(record, "message")) : NULL;
  if (message) gb_json_set_text(record, "message", message);
  free(message);
  return record;
}

static void add_to_baseline(gb_run *run, const char *id) {
  json_t *record = gb_old_run(run, id);
  if (record) gb_baseline_add(run->baseline, record);
  json_decref(record);
}

void gb_old_take_turn(gb_run *run) {
  if (!run->old.about) return;
  json_t *head = gb_json_parse(gb_text_get(&run->progress.head));
  add_to_baseline(run, gb_json_get_text(head, "id"));
  json_object_del(run->old.waiting, gb_json_get_text(head, "id"));
  json_decref(head);
}

/* Any case of a tuned benchmark may have been its best. */
void gb_old_end_bench(gb_run *run, const json_t *about) {
  const char *id;
  json_t *position;
  json_object_foreach (run->old.waiting, id, position) {
    if (json_array_size(json_object_get(about, "tune")))
      add_to_baseline(run, id);
    else
      add_unrun(run, script_name(run), gb_json_get_text(run->old.about, "name"), id);
  }
}

void gb_old_end_script(gb_run *run) {
  json_t *now = run->old.loaded ? benches_by_name(run->loaded) : NULL;
  GB_JSON_EACH (about, run->old.loaded, "benches") {
    if (gb_json_get_integer(json_object_get(now, gb_json_get_text(about, "name")), "count"))
      continue;
    gb_old_begin_bench(run, about);
    gb_old_end_bench(run, NULL);
  }
  if (run->old.is_ready) gb_run_unload(run, true);
  json_decref(now);
  json_decref(run->old.loaded);
  json_decref(run->old.benches);
  json_decref(run->old.positions);
  json_decref(run->old.waiting);
  memset(&run->old, 0, sizeof run->old);
}
