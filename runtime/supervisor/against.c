/* The other revision's side of a run. Each of its cases runs straight after the new one of its id,
 * and they become the baseline. Those that only it has are listed there but not run. */
#include "runtime/supervisor/revision.h"
#include "runtime/supervisor/run.h"

/* A message with the revision's name in place of its temporary folder. The caller frees it. */
static char *readable(const gb_run *run, const char *message) {
  char *root = gb_format("%s/", run->options->revision->checkout.root),
       *name = gb_format("%s:", run->options->against);
  gb_text text = {0};
  gb_text_add_replacing(&text, message, root, name);
  free(root);
  free(name);
  return text.data ? text.data : gb_strdup("");
}

void gb_old_cannot_compare(gb_run *run, const char *what, const gb_error *why) {
  char *text = readable(run, why->message);
  gb_json_note(run->results->header, why->status >= GB_WRONG ? "warnings" : "problems",
               "%s is not compared, because at %s %.2000s", what, run->options->against, text);
  free(text);
}

static void add_unrun(gb_run *run, const char *script, const char *bench, const char *id) {
  json_t *record = gb_record_head(id, script, bench, 0, json_object());
  gb_json_set_text(record, "status", gb_status_names[GB_PASS]);
  gb_baseline_add(run->baseline, record);
  json_decref(record);
}

static void set_up_workers(gb_run *run, const gb_revision *revision) {
  const gb_checkout *checkout = &revision->checkout;
  gb_settings *old = &run->old.supervisor.settings;
  run->old.supervisor.revision = revision;
  run->new.supervisor.settings.has_peer = old->has_peer = true;
  old->lent = checkout->lent;
  old->working_tree = checkout->view ? NULL : checkout->top;
  old->copy = checkout->view ? NULL : checkout->root;
  old->defines = revision->defines;
  if (revision->library_folder) old->library_folder = revision->library_folder;
  old->keep_wrong = NULL;
  old->sanitize = false;
}

bool gb_old_begin(gb_run *run, gb_error *err) {
  const gb_revision *revision = run->options->revision;
  if (!revision) return true;
  set_up_workers(run, revision);
  if (!gb_results_make(&run->baseline->results, err)) return false;
  json_t *header = run->baseline->results.header;
  gb_json_push(header, "devices", json_incref(run->device));
  gb_json_set_text(header, "commit", revision->checkout.commit);
  json_object_set(header, "defines", json_object_get(run->results->header, "defines"));
  GB_EACH (warning, revision->checkout.warnings) gb_results_warning(run->results, "%s", *warning);
  GB_EACH (item, revision->vanished) add_unrun(run, item->name, "", "the whole script");
  return true;
}

void gb_old_begin_script(gb_run *run) {
  const gb_revision *revision = run->options->revision;
  gb_error err;
  if (!revision || !run->new.loaded || !gb_is_file(revision->paths.items[run->script])) return;
  gb_old_note_libraries(run, false);
  if (!gb_run_load(run, true, &err) && !run->ended && run->new.info.benches.count) {
    gb_error_prefix(&err, "it does not load: ");
    gb_old_require_code(run);
    gb_old_cannot_compare(run, gb_run_script(run)->name, &err);
  }
  run->against.numbers = json_object();
  GB_EACH_BENCH (bench, run->old)
    gb_json_set_integer(run->against.numbers, bench->name, bench->number);
}

static gb_share share_of(const gb_bench_info *bench) {
  return (gb_share){bench, 0, 1, bench->count, true};
}

static void add_position(gb_run *run, const char *id) {
  gb_json_set_integer(run->against.positions, id,
                      (int64_t)json_object_size(run->against.positions));
}

void gb_old_begin_bench(gb_run *run, const gb_bench_info *bench) {
  const json_t *number = json_object_get(run->against.numbers, bench->name);
  const gb_bench_info *old = run->against.bench =
      number ? &run->old.info.benches.items[json_integer_value(number)] : NULL;
  gb_error err;
  json_decref(run->against.positions);
  json_decref(run->against.waiting);
  run->against.positions = old ? json_object() : NULL;
  bool has_cases = !old || !old->error || gb_fail(&err, "it has no cases: %s", old->error);
  if (old && has_cases && !old->groups)
    has_cases = gb_run_list(run, (gb_share[]){share_of(old)}, add_position, &err);
  if (!has_cases && bench != old && !run->ended) gb_old_cannot_compare(run, bench->name, &err);
  run->against.waiting = json_copy(run->against.positions);
}

/* A space that is searched is not listed, so it is asked about each id. */
static void look_up(gb_run *run, const char *id) {
  gb_request request = {GB_ASK_FIND, run->against.bench->number, .name = id};
  gb_answer answer;
  if (!gb_run_ask(run, true, request, gb_run_await_answer, &answer, GB_IGNORED)) return;
  if (answer.ordinals.count)
    gb_json_set_integer(run->against.positions, id, *answer.ordinals.items);
  gb_message_memory_free(&answer.memory);
}

json_t *gb_old_run(gb_run *run, const char *id) {
  if (!run->against.bench) return NULL;
  if (run->against.bench->groups) look_up(run, id);
  const json_t *position = json_object_get(run->against.positions, id);
  if (!position) return NULL;
  gb_share share = share_of(run->against.bench);
  gb_old_note_libraries(run, false);
  json_t *record = gb_run_one(run, &share, json_integer_value(position));
  if (!record) return NULL;
  gb_old_note_libraries(run, true);
  gb_old_require_code(run);
  char *message = readable(run, gb_json_get_text(record, "message"));
  gb_json_set_text(record, "message", message);
  free(message);
  if (share.bench->tune.count) json_object_set_new(record, "is_tuned", json_true());
  return record;
}

static void add_to_baseline(gb_run *run, const char *id) {
  json_t *record = gb_old_run(run, id);
  if (record) gb_baseline_add(run->baseline, record);
  json_decref(record);
}

void gb_old_take_turn(gb_run *run) {
  if (!run->against.bench) return;
  json_t *head = gb_json_parse(gb_text_get(&run->progress.head));
  add_to_baseline(run, gb_json_get_text(head, "id"));
  json_object_del(run->against.waiting, gb_json_get_text(head, "id"));
  json_decref(head);
}

/* Any case of a tuned benchmark may have been its best. */
void gb_old_end_bench(gb_run *run, const gb_bench_info *bench) {
  GB_JSON_MEMBERS (id, position, run->against.waiting) {
    if (bench && bench->tune.count)
      add_to_baseline(run, id);
    else
      add_unrun(run, gb_run_script(run)->name, run->against.bench->name, id);
  }
}

void gb_old_end_script(gb_run *run) {
  json_t *ran = json_object();
  GB_EACH_BENCH (bench, run->new)
    if (run->old.loaded && bench->count) json_object_set_new(ran, bench->name, json_true());
  GB_EACH_BENCH (bench, run->old) {
    if (json_object_get(ran, bench->name)) continue;
    gb_old_begin_bench(run, bench);
    gb_old_end_bench(run, NULL);
  }
  gb_run_unload(run, true);
  json_decref(ran);
  json_decref(run->against.numbers);
  json_decref(run->against.positions);
  json_decref(run->against.waiting);
  gb_strings_free(&run->against.untracked);
  memset(&run->against, 0, sizeof run->against);
}
