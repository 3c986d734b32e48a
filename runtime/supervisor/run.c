#include "runtime/supervisor/run.h"

#include "runtime/core/clock.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/provenance.h"

static void show_progress(const gb_run *run) {
  gb_text line = {0};
  json_t *head = gb_json_parse(gb_text_get(&run->progress.head));
  int64_t done = run->progress.done, all_done = done + run->progress.skipped;
  if (run->scripts->count > 1)
    gb_text_printf(&line, "script %zu/%zu, ", run->script + 1, run->scripts->count);
  if (run->loaded)
    gb_text_printf(&line, "case %lld/%lld", (long long)all_done, (long long)run->progress.total);
  if (!run->loaded) gb_text_add(&line, "starting");
  if (done) {
    long left = lround((gb_now() - run->progress.since) / (double)done *
                       (double)(run->progress.total - all_done));
    gb_text_printf(&line, ", %ld:%02ld left", left / 60, left % 60);
  }
  gb_text_printf(&line, "  %s", gb_json_get_text(head, "id"));
  gb_progress_show(line.data);
  gb_text_free(&line);
  json_decref(head);
}

/* A script may also write a file anew for each case. */
static void note_file(gb_run *run, const char *path, const char *hash) {
  const json_t *files = run->journal.files;
  if (json_object_get(files, path) && !gb_json_has(files, path, hash)) {
    gb_results_warning(run->results, "%s changed during the run, and was read again", path);
    gb_text_truncate(&run->edited, 0);
    gb_text_add(&run->edited, path);
  }
  gb_journal_file(&run->journal, path, hash);
}

static void notice(void *context, const char *tag, json_t *value) {
  gb_run *run = context;
  if (!tag)
    show_progress(run);
  else if (strcmp(tag, "touch") == 0 || strcmp(tag, "alarm") == 0)
    run->watcher->notice(run->watcher->context, tag, value);
  else if (strcmp(tag, "building") == 0)
    gb_ahead_compiling(run);
  else if (strcmp(tag, "hush") == 0)
    gb_scouts_hush(&run->scouts, true);
  else if (gb_json_get_flag(value, "old"))
    gb_results_problem(run->results,
                       "the scripts of %s read %s from the working tree, where it has changed; "
                       "name it by a path from the script",
                       run->options->against, gb_json_get_text(value, "path"));
  else if (strcmp(tag, "file") == 0)
    note_file(run, gb_json_get_text(value, "path"), gb_json_get_text(value, "hash"));
  else if (json_is_string(value))
    json_object_set_new(json_object_get(run->seen, "params"), json_string_value(value),
                        json_true());
}

void gb_run_end(gb_run *run, const gb_error *err) {
  if (err && !run->ended && !gb_interrupted()) gb_results_problem(run->results, "%s", err->message);
  run->ended = true;
  gb_supervisor_kill(&run->supervisor);
}

/* A worker that says why it cannot start is believed at once. */
static bool await_device(gb_run *run, gb_error *err) {
  for (;;) {
    json_t *device = run->supervisor.pid || gb_supervisor_start(&run->supervisor, err)
                         ? gb_supervisor_answer(&run->supervisor, err)
                         : NULL;
    if (device && !run->device) run->device = json_incref(device);
    bool started = device,
         same = device && gb_json_has(device, "name", gb_json_get_text(run->device, "name"));
    if (device && !same) gb_fail(err, "%s is gone", gb_json_get_text(run->device, "name"));
    json_decref(device);
    if (same) return true;
    gb_supervisor_kill(&run->supervisor);
    if (run->supervisor.in_python && !started && !gb_interrupted()) {
      gb_supervisor_give_up_python(&run->supervisor, err);
      continue;
    }
    if (gb_interrupted() || (!run->device && err->status < GB_CRASH)) return false;
    if (++run->failed_starts >= GB_MOST_FAILED_STARTS)
      return gb_fail_within(err, "%d workers in a row failed to start: ", GB_MOST_FAILED_STARTS);
  }
}

static bool have_worker(gb_run *run, gb_error *err) {
  if (run->supervisor.ruined) gb_supervisor_kill(&run->supervisor);
  if (run->supervisor.pid) return true;
  run->worker_is_ready = run->old.is_ready = false;
  if (!run->ended && await_device(run, err)) return true;
  gb_run_end(run, err);
  return false;
}

json_t *gb_run_load(gb_run *run, bool old, gb_error *err) {
  const gb_script_file *script = &run->scripts->items[run->script];
  const char *path = old ? run->options->revision->paths.items[run->script] : script->path;
  gb_supervisor_command(&run->supervisor, "loading the script", "load",
                        json_pack("{so so sb sb}", "path", gb_json_bytes(path), "name",
                                  gb_json_text(script->name), "old", old, "again",
                                  (old ? run->old.loaded : run->loaded) != NULL));
  json_t *answer = gb_supervisor_answer(&run->supervisor, err);
  if (!answer && err->cause == GB_CAUSE_RESTART && (old ? gb_run_ready : have_worker)(run, err))
    return gb_run_load(run, old, err);
  *(old ? &run->old.is_ready : &run->worker_is_ready) = answer;
  return answer;
}

void gb_run_unload(gb_run *run, bool old) {
  gb_error ignored;
  if (!run->supervisor.pid || run->supervisor.ruined) return;
  gb_supervisor_command(&run->supervisor, "closing the script", "close",
                        json_pack("{sb}", "old", old));
  json_decref(gb_supervisor_answer(&run->supervisor, &ignored));
}

bool gb_run_ready(gb_run *run, gb_error *err) {
  while (have_worker(run, err)) {
    if (run->worker_is_ready) return true;
    gb_text_truncate(&run->edited, 0);
    json_t *again = gb_run_load(run, false, err);
    bool same = json_equal(again, run->loaded) && !run->edited.length, loaded = again;
    json_decref(again);
    if (same) return true;
    gb_supervisor_kill(&run->supervisor);
    if (run->edited.length) {
      gb_fail(err, "%s was edited during the run, so %s cannot go on in a new worker",
              run->edited.data, run->scripts->items[run->script].path);
      gb_results_problem(run->results, "%s", err->message);
      return false;
    }
    if (loaded)
      return gb_fail(err,
                     "%s lists other cases each time it loads, so it cannot go on in a new worker",
                     run->scripts->items[run->script].path);
    gb_error_prefix(err, "%d workers in a row failed to start: ", GB_MOST_FAILED_STARTS);
    if (gb_interrupted() || ++run->failed_starts >= GB_MOST_FAILED_STARTS) gb_run_end(run, err);
  }
  return false;
}

static void close_script(gb_run *run) {
  gb_ahead_end(run);
  gb_old_end_script(run);
  gb_run_unload(run, false);
  json_decref(run->loaded);
  run->loaded = NULL;
}

static void start_progress(gb_run *run) {
  int64_t dealt = run->dealt;
  run->progress.done = run->progress.skipped = run->progress.total = 0;
  run->progress.since = gb_now();
  GB_JSON_EACH (about, run->loaded, "benches")
    if (gb_run_wants(run, gb_json_get_text(about, "name")))
      run->progress.total += gb_run_deal(run, &dealt, about).count;
}

static bool begins(const gb_run *run, const char *bench) {
  if (!gb_run_wants(run, bench)) return false;
  if (run->watcher) run->watcher->begins(run->watcher->context, run->script, bench);
  return true;
}

static void run_script(gb_run *run) {
  const gb_script_file *script = &run->scripts->items[run->script];
  const gb_entry *next = gb_journal_peek(&run->journal);
  gb_error err = {GB_ERROR};
  bool failed_before =
      next && gb_json_has(next->key, "script", script->name) && gb_json_has(next->key, "bench", "");
  if (!begins(run, NULL)) return;
  if (!run->supervisor.pid || !run->watcher) run->supervisor.in_python = false;
  if (!failed_before && !have_worker(run, &err)) return;
  if (!failed_before) run->loaded = gb_run_load(run, false, &err);
  if (gb_interrupted()) gb_run_end(run, NULL);
  run->failed_starts = 0;
  run->plan = gb_hash_text(gb_hash_text(run->plan, script->name),
                           gb_hash_hex(gb_file_hash(script->path)).text);
  if (!run->loaded && !run->ended) gb_run_refusal(run, NULL, &err);
  gb_note_names(run);
  gb_old_begin_script(run);
  start_progress(run);
  GB_JSON_EACH (about, run->loaded, "benches") {
    if (run->ended) break;
    if (!begins(run, gb_json_get_text(about, "name"))) continue;
    run->plan = gb_hash_text(run->plan, gb_json_get_text(about, "hash"));
    if (json_object_get(about, "error")) {
      gb_fail(&err, "%s", gb_json_get_text(about, "error"));
      gb_run_refusal(run, about, &err);
    } else {
      (run->options->verb == GB_LIST_CASES ? gb_list_bench : gb_run_bench)(run, about);
    }
  }
  close_script(run);
}

/* Scripts of the same names may be in another folder than the journal's. */
static bool check_script_paths(const gb_run *run, gb_error *err) {
  const gb_journal *journal = &run->journal;
  size_t at = 0;
  for (size_t i = 0; i < journal->entries.count; i++) {
    const json_t *key = journal->entries.items[i].key;
    while (at < run->scripts->count && !gb_json_has(key, "script", run->scripts->items[at].name))
      at++;
    if (at < run->scripts->count && !json_object_get(journal->files, run->scripts->items[at].path))
      return gb_fail(err, "cannot resume from %s: it did not run %s", journal->path,
                     run->scripts->items[at].path);
  }
  return true;
}

static bool open_journal(gb_run *run, gb_error *err) {
  gb_text options = {0}, scripts = {0};
  gb_text_add(&options, gb_json_get_text(run->results->header, "options"));
  if (run->assignment.shards > 1)
    gb_text_printf(&options, " --shard %lld/%lld", (long long)run->assignment.shard,
                   (long long)run->assignment.shards);
  for (size_t i = 0; i < run->scripts->count; i++)
    gb_text_add_shell_word(&scripts, run->scripts->items[i].name);
  json_t *start = json_pack("{so so sO}", "options", gb_json_text(options.data), "scripts",
                            gb_json_text(gb_text_get(&scripts)), "device",
                            json_object_get(run->device, "name"));
  bool ok =
      gb_journal_open(&run->journal, run->assignment.journal, run->options->resume, start, err) &&
      check_script_paths(run, err);
  json_decref(start);
  gb_text_free(&options);
  gb_text_free(&scripts);
  return ok;
}

static void finish_header(gb_run *run, double seconds) {
  json_t *header = run->results->header;
  gb_json_set_number(header, "seconds", seconds);
  gb_json_set_text(header, "plan", gb_hash_hex(run->plan).text);
  json_object_set(header, "files", run->journal.files);
  if (gb_interrupted() && run->ended) gb_json_set_integer(header, "interrupted", gb_interrupted());
  if (run->ended) json_object_set_new(header, "cut_short", json_true());
}

bool gb_run_scripts(gb_run *run, gb_error *err) {
  double start = gb_now();
  run->seen = json_pack("{s{} s{} s{}}", "params", "benches", "axes");
  run->supervisor = (gb_supervisor){run->options, run->assignment.device, notice, run};
  if (!gb_results_make(run->results, err) || !gb_supervisor_start(&run->supervisor, err))
    return false;
  gb_add_provenance(run->results->header, run->options, run->scripts);
  if (!await_device(run, err) || !gb_old_begin(run, err) ||
      (run->baseline && !gb_baseline_meet(run->baseline, run->results->header, run->device, err)) ||
      !open_journal(run, err))
    return false;
  gb_json_push(run->results->header, "devices", json_incref(run->device));
  if (!run->assignment.is_part && run->options->verb != GB_LIST_CASES)
    gb_terminal_begin(gb_console(), run->results, &run->options->style);
  fflush(gb_console());
  for (; run->script < run->scripts->count && !run->ended; run->script++) run_script(run);
  gb_supervisor_dismiss(&run->supervisor);
  if (!run->ended && !run->options->under_sanitizer) gb_check_unused(run);
  finish_header(run, gb_now() - start);
  return true;
}

static bool start_watching(gb_run *run, gb_error *err) {
  run->seen = json_pack("{s{} s{} s{}}", "params", "benches", "axes");
  run->supervisor =
      (gb_supervisor){run->options, run->assignment.device, notice, run, run->watcher->alarm};
  gb_json_set_text(run->results->header, "version", GB_VERSION);
  if (!await_device(run, err)) return false;
  gb_json_push(run->results->header, "devices", json_incref(run->device));
  gb_terminal_begin(gb_console(), run->results, &run->options->style);
  return true;
}

bool gb_run_again(gb_run *run, gb_error *err) {
  double start = gb_now();
  bool first = !run->device;
  json_t *nothing = json_object();
  gb_results_free(run->results);
  gb_journal_close(&run->journal, false);
  bool ok = gb_results_make(run->results, err) &&
            gb_journal_open(&run->journal, NULL, false, nothing, err) &&
            (!first || start_watching(run, err));
  json_decref(nothing);
  if (!ok) return false;
  if (!first) gb_json_push(run->results->header, "devices", json_incref(run->device));
  run->ended = false;
  run->failed_starts = 0;
  for (run->script = 0; run->script < run->scripts->count && !run->ended; run->script++)
    run_script(run);
  if (first && !run->ended) gb_check_unused(run);
  finish_header(run, gb_now() - start);
  return true;
}

void gb_run_idle(gb_run *run) {
  gb_error ignored;
  run->ended = false;
  if (!have_worker(run, &ignored)) return;
  gb_supervisor_command(&run->supervisor, "resting", "idle", json_object());
  json_decref(gb_supervisor_answer(&run->supervisor, &ignored));
}

void gb_run_close(gb_run *run, bool saved) {
  if (!saved) gb_supervisor_kill(&run->supervisor);
  gb_supervisor_close(&run->supervisor);
  gb_journal_close(&run->journal, !saved || (run->ended && !run->options->fail_fast) ||
                                      (run->ended && gb_interrupted()));
  json_decref(run->device);
  json_decref(run->seen);
  gb_text_free(&run->progress.head);
  gb_text_free(&run->edited);
}
