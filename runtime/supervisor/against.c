/* The other revision's side of a run. Its cases run in the same worker, each straight after the new
 * one of its id, and become the baseline. Those that only it has are listed there but not run. */
#include "runtime/suite/inputs.h"
#include "runtime/supervisor/revision.h"
#include "runtime/supervisor/run.h"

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

void gb_old_warn(gb_run *run, const char *what, const char *why) {
  char *text = readable(run, why);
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
  gb_settings *old = &run->old.settings;
  run->new.settings.folder = revision->new_folder;
  run->new.settings.fingerprints = true;
  *old = run->new.settings;
  old->folder = revision->old_folder;
  old->defines = revision->defines;
  if (revision->library_folder) old->library_folder = revision->library_folder;
  old->keep_wrong = NULL;
  old->sanitize = false;
  if (!gb_results_make(&run->baseline->results, err)) return false;
  json_t *header = run->baseline->results.header;
  gb_json_push(header, "devices", json_incref(run->device));
  gb_json_set_text(header, "commit", revision->commit);
  json_object_set(header, "defines", json_object_get(run->results->header, "defines"));
  GB_EACH (warning, revision->warnings) gb_results_warning(run->results, "%s", *warning);
  GB_EACH (item, revision->vanished) add_unrun(run, item->name, "", "the whole script");
  return true;
}

void gb_old_check_file(gb_run *run, const gb_notice *file) {
  char *name = gb_path_join(run->old.settings.folder, file->text), *path = gb_input_file(name),
       *own = gb_revision_path(run->options->revision, path),
       *own_name = own && gb_is_file(own) ? gb_format("%s%s", own, name + strlen(path)) : NULL;
  if (own_name && gb_input_hash(own_name) != file->hash)
    gb_results_problem(run->results,
                       "the scripts of %s read %s from the working tree, where it has changed; "
                       "name it by a path from the script",
                       run->options->against, file->text);
  free(own_name);
  free(own);
  free(path);
  free(name);
}

void gb_old_begin_script(gb_run *run) {
  const gb_revision *revision = run->options->revision;
  gb_error err;
  if (!revision || !run->new.loaded || !gb_is_file(revision->paths.items[run->script])) return;
  if (!gb_run_load(run, true, &err) && !run->ended) {
    gb_error_prefix(&err, "it does not load: ");
    gb_old_warn(run, gb_run_script(run)->name, err.message);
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
  if (old && old->error) {
    gb_fail(&err, "it has no cases: %s", old->error);
    gb_old_warn(run, bench->name, err.message);
  }
  if (old && !old->groups) gb_run_list(run, (gb_share[]){share_of(old)}, add_position, &err);
  run->against.waiting = json_copy(run->against.positions);
}

/* A space that is searched is not listed, so it is asked about each id. */
static void look_up(gb_run *run, const char *id) {
  gb_request request = {GB_ASK_FIND, true, run->against.bench->number, .name = id};
  gb_answer answer;
  if (!gb_run_ask(run, request, gb_run_await_answer, &answer, GB_IGNORED)) return;
  if (answer.ordinals.count)
    gb_json_set_integer(run->against.positions, id, *answer.ordinals.items);
  gb_message_memory_free(&answer.memory);
}

json_t *gb_old_run(gb_run *run, const char *id) {
  if (!run->against.bench) return NULL;
  if (run->against.bench->groups) look_up(run, id);
  const json_t *position = json_object_get(run->against.positions, id);
  gb_share share = share_of(run->against.bench);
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
  memset(&run->against, 0, sizeof run->against);
}
