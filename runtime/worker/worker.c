#include "runtime/worker/worker.h"

#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/device/timing.h"
#include "runtime/suite/rematch.h"
#include "runtime/suite/results.h"
#include "runtime/worker/sanitize.h"
#include "runtime/worker/worker_state.h"

#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Waits for the device, so that a fault is blamed on the work that caused it. */
static bool finish_work(gb_worker *w, gb_error *err) {
  gb_device *device = w->at->context.device;
  bool ok = device->ops->end_case(device, err);
  fflush(stdout);
  if (device->faulted) gb_worker_say(w, "ruined", NULL);
  return ok;
}

static void reply(gb_worker *w, bool ok, json_t *answer, const gb_error *err) {
  if (!ok) json_decref(answer);
  gb_worker_say(w, ok ? "done" : "failed",
                ok ? answer
                   : json_pack("{si ss so}", "side", err->side, "status",
                               gb_status_names[err->status], "message",
                               gb_json_text(err->message)));
}

static void dump_outcome(gb_record *record, json_t *head, gb_text *line) {
  gb_text_truncate(line, 0);
  gb_text_printf(line, "outcome %d", record->status);
  json_t *whole = gb_record_finish(record, json_copy(head));
  gb_json_dump(line, whole);
  json_decref(whole);
}

/* It is not flushed, so that it can travel with the next case's head. Some room is left for what a
 * gate adds. Takes the reference to `head`, and returns whether the case failed. */
static bool send_outcome(gb_worker *w, gb_record *record, json_t *head) {
  gb_error err;
  gb_text line = {0};
  if (!finish_work(w, &err)) gb_record_fail(record, err.status, err.message);
  bool failed = gb_status_failed(record->status);
  dump_outcome(record, head, &line);
  if (line.length > GB_MAX_CASE_BYTES - (4 << 20)) {
    gb_fail(&err, "its records are too large: a case's results have at most %d MiB",
            GB_MAX_CASE_BYTES >> 20);
    gb_record_fail(record, GB_ERROR, err.message);
    dump_outcome(record, head, &line);
    failed = true;
  }
  fputs(line.data, w->replies);
  fputc('\n', w->replies);
  gb_text_free(&line);
  json_decref(head);
  return failed;
}

static json_t *plan_bench(gb_worker *w, gb_bench *bench) {
  gb_plan plan = {0};
  gb_strings members = {0};
  gb_error err;
  bool ok = gb_plan_make(&plan, w->host, w->at->script, bench, &w->options->selection,
                         &w->at->plan_file, &err);
  gb_list_push(&w->at->plans, plan);
  gb_bench_members(bench, &members);
  json_t *about = json_pack(
      "{sI ss so so so sI ss sb sb}", "number", (json_int_t)w->at->plans.count - 1, "name",
      bench->name, "origin", gb_json_text(bench->origin), "members", gb_json_texts(&members),
      "tune", gb_json_texts(&bench->tune), "count", (json_int_t)plan.count, "hash",
      gb_hash_hex(plan.hash).text, "partial", plan.partial, "after", plan.wants_after);
  if (!ok) gb_json_set_text(about, "error", err.message);
  if (plan.groups)
    json_object_set_new(about, "search",
                        json_pack("{sI sI sf}", "groups", (json_int_t)plan.groups, "points",
                                  (json_int_t)(plan.count / plan.groups), "seconds",
                                  bench->budget.seconds));
  if (bench->objective) gb_json_set_text(about, "objective", bench->objective);
  if (bench->maximize) json_object_set_new(about, "maximize", json_true());
  if (plan.where_failed)
    gb_json_set_text(about, "warning", "`where` failed for some cases; running them shows why");
  gb_strings_free(&members);
  return about;
}

static void load(gb_worker *w, const json_t *command) {
  const gb_script_host *host = w->host;
  gb_error err, late;
  free(w->at->path);
  free(w->at->name);
  w->at->path = gb_json_read_bytes(json_object_get(command, "path"));
  w->at->name = gb_strdup(gb_json_get_text(command, "name"));
  free(w->at->context.log.user_code.items);
  w->at->context.log = (gb_access_log){0};
  w->at->script = host->load(&w->at->context, w->at->path, &err);
  json_t *answer = json_pack("{s[] s[]}", "benches", "names");
  gb_bench *bench;
  gb_plan_file_begin(&w->at->plan_file, gb_json_get_flag(command, "again"));
  for (size_t i = 0; w->at->script && (bench = host->bench(w->at->script, i)); i++) {
    gb_json_push(answer, "names", json_string(bench->name));
    if (gb_selection_has(&w->options->selection, bench->name))
      gb_json_push(answer, "benches", plan_bench(w, bench));
    gb_report_progress(w->at->context.progress);
  }
  gb_plan_file_end(&w->at->plan_file);
  bool settled = finish_work(w, &late);
  reply(w, w->at->script && settled, answer, settled ? &err : &late);
}

static void close_script(gb_worker *w, const json_t *command) {
  gb_error err;
  for (size_t i = 0; i < w->at->plans.count; i++) gb_plan_free(&w->at->plans.items[i]);
  gb_list_free(&w->at->plans);
  gb_group_search_close(&w->at->search);
  gb_strings_free(&w->at->sources);
  if (w->at->script) w->host->close(w->at->script);
  w->at->script = NULL;
  w->has_built = false;
  reply(w, finish_work(w, &err), json_object(), &err);
}

static const gb_plan *plan_of(gb_worker *w, const json_t *command) {
  return &w->at->plans.items[gb_json_get_integer(command, "bench")];
}

/* `visit` returns whether to go on. */
static void each_case(gb_worker *w, const json_t *command,
                      bool (*visit)(gb_worker *w, const gb_plan *plan, const gb_case *c)) {
  const gb_plan *plan = plan_of(w, command);
  int64_t ordinal = gb_json_get_integer(command, "from"), index = gb_plan_index(plan, ordinal),
          stride = gb_json_get_integer(command, "stride");
  gb_case c = {0};
  for (int64_t left = gb_json_get_integer(command, "count");
       left-- && !w->at->context.device->faulted;) {
    gb_case_at(plan->bench, index, &c);
    if (!visit(w, plan, &c)) break;
    if (left) index = gb_plan_advance(plan, ordinal += stride, index, stride);
  }
  gb_text_free(&c.id);
}

static gb_status settled_status(gb_worker *w, gb_record *record) {
  gb_device *device = w->at->context.device;
  gb_error err;
  if (!device->ops->end_case(device, &err)) gb_record_fail(record, err.status, err.message);
  return record->status;
}

static void sanitize(gb_worker *w, const gb_case *c, gb_record *record) {
  gb_device *device = w->at->context.device;
  settled_status(w, record);
  gb_report_phase(w->at->context.progress, "sanitizing");
  gb_sanitize(&(gb_sanitized_case){w->briefing.program, w->options, device, w->at->path, c->id.data,
                                   &w->at->sources},
              record);
  gb_report_phase(w->at->context.progress, NULL);
}

/* What the diagnosis has to add comes before the status, as a wrong case keeps no fields. */
static void run_with_diagnosis(gb_worker *w, const gb_case *c, gb_record *record, json_t *head) {
  gb_diagnosis *diagnosis = &w->at->context.diagnosis;
  diagnosis->folder = gb_worker_is_at_old(w) ? NULL : w->options->keep_wrong;
  gb_case_source source =
      gb_source_in(&w->at->context, w->at->script, &w->host->cases, c, c->id.data);
  *record = gb_run_case((gb_case_run){&source,
                                      w->options->sass ? GB_EXPLAIN_WITH_SASS : w->options->explain,
                                      w->options->revision, w->to_beat});
  gb_diagnosis_close(diagnosis, record->status == GB_WRONG ? gb_text_get(&record->message) : NULL,
                     head);
}

static bool run_case(gb_worker *w, const gb_plan *plan, const gb_case *c) {
  const gb_script_host *host = w->host;
  json_t *head = gb_record_head(c->id.data, w->at->name, c->bench->name, 0, gb_case_params(c));
  if (plan->groups)
    json_object_set_new(head, "search",
                        json_pack("{sI sI}", "group", (json_int_t)gb_space_group_of(c), "point",
                                  (json_int_t)c->index));
  w->hushed = false;
  gb_worker_say(w, "head", json_incref(head));
  gb_record record = {0};
  gb_error err;
  bool keep;
  /* `where` may report an error, or leave something for `run`. */
  if (c->bench->has_where && (plan->where_failed || !plan->chosen || plan->recalled) &&
      !host->keeps(w->at->script, c, &keep, &err))
    gb_record_fail(&record, err.status, err.message);
  else
    run_with_diagnosis(w, c, &record, head);
  bool failed_on_gpu =
      w->options->explain && w->at->context.device->gpu && settled_status(w, &record) >= GB_WRONG;
  if (failed_on_gpu || (w->options->sanitize && !gb_worker_is_at_old(w) &&
                        record.status != GB_SKIP && record.status != GB_ERROR))
    sanitize(w, c, &record);
  return !send_outcome(w, &record, head) || !w->options->fail_fast;
}

static bool list_case(gb_worker *w, const gb_plan *plan, const gb_case *c) {
  gb_json_write_line(w->replies, "id", gb_json_text(c->id.data));
  return true;
}

static void run(gb_worker *w, const json_t *command) {
  w->to_beat = gb_json_get_number(command, "to_beat");
  each_case(w, command, run_case);
  w->to_beat = 0;
}

static void list(gb_worker *w, const json_t *command) { each_case(w, command, list_case); }

static void open_search(gb_worker *w, const json_t *command) {
  gb_group_search *search = &w->at->search;
  GB_LIST(int64_t) winners = {0};
  GB_JSON_EACH (winner, command, "winners") gb_list_push(&winners, json_integer_value(winner));
  gb_group_search_close(search);
  *search = (gb_group_search){w->host, w->at->script, plan_of(w, command)->bench,
                              gb_json_get_integer(command, "group")};
  gb_group_search_open(search, w->at->context.seed, winners.items, winners.count);
  free(winners.items);
}

static void choose(gb_worker *w, const json_t *command) {
  if (json_object_get(command, "winners")) open_search(w, command);
  GB_JSON_EACH (trial, command, "told")
    gb_group_search_tell(&w->at->search, gb_json_get_integer(trial, "point"),
                         gb_json_get_number(trial, "cost"));
  int64_t points[GB_MAX_JOBS];
  size_t count =
      gb_group_search_next(&w->at->search, points, (size_t)gb_json_get_integer(command, "most"));
  json_t *answer = json_array();
  for (size_t i = 0; i < count; i++) json_array_append_new(answer, json_integer(points[i]));
  gb_worker_say(w, "done", answer);
}

static void find(gb_worker *w, const json_t *command) {
  const gb_bench *bench = plan_of(w, command)->bench;
  int64_t index = gb_case_find(bench, gb_json_get_text(command, "id"));
  bool found = index >= 0 && gb_space_keeps(w->host, w->at->script, bench, index);
  gb_worker_say(w, "done", found ? json_pack("{sI}", "ordinal", (json_int_t)index) : json_object());
}

static json_t *next_record(void *context) {
  gb_worker *w = context;
  json_t *record = w->records_follow && gb_lines_next(&w->commands)
                       ? gb_json_parse(gb_line_after(w->commands.line, "record"))
                       : NULL;
  w->records_follow = record;
  return record;
}

static void after(gb_worker *w, const json_t *command) {
  gb_after after = {plan_of(w, command)->bench, next_record, w};
  gb_case_source source =
      gb_source_in(&w->at->context, w->at->script, &w->host->after, &after, after.bench->name);
  w->records_follow = true;
  gb_record record = gb_run_case(
      (gb_case_run){&source, w->options->sass ? GB_EXPLAIN_WITH_SASS : w->options->explain,
                    w->options->revision});
  while (w->records_follow) json_decref(next_record(w));
  send_outcome(w, &record, json_incref(json_object_get(command, "head")));
}

static void rematch(gb_worker *w, const json_t *command) {
  const gb_plan *plan = plan_of(w, command);
  gb_case cases[GB_LEADERS] = {0};
  size_t count = 0;
  GB_JSON_EACH (ordinal, command, "ordinals")
    gb_case_at(plan->bench, gb_plan_index(plan, json_integer_value(ordinal)), &cases[count++]);
  gb_case_source leaders[GB_LEADERS];
  gb_score scores[GB_LEADERS];
  for (size_t i = 0; i < count; i++)
    leaders[i] =
        gb_source_in(&w->at->context, w->at->script, &w->host->cases, &cases[i], cases[i].id.data);
  gb_error err, late;
  bool ok = gb_rematch(leaders, count,
                       (gb_objective){plan->bench->objective, plan->bench->maximize}, scores, &err),
       settled = finish_work(w, &late);
  json_t *answer = json_array();
  for (size_t i = 0; ok && i < count; i++)
    json_array_append_new(answer, json_pack("{ss so so}", "id", cases[i].id.data, "median",
                                            gb_json_number(scores[i].median), "cost",
                                            gb_json_number(scores[i].cost)));
  reply(w, ok && settled, answer, settled ? &err : &late);
  for (size_t i = 0; i < count; i++) gb_text_free(&cases[i].id);
}

static void idle(gb_worker *w, const json_t *command) {
  gb_device *device = w->at->context.device;
  if (device->timing) device->timing->return_memory(device);
  if (device->timing && !w->has_idled) gb_compiler_warm_up(device->info.sm);
  w->has_idled = true;
  malloc_trim(0);
  gb_worker_say(w, "done", json_object());
}

static bool open_device(gb_worker *w) {
  gb_error err = {0};
  gb_device *device = w->options->verb == GB_CHECK ? gb_dry_open(w->options->sm)
                      : w->briefing.device == GB_THE_CPU
                          ? gb_cpu_device()
                          : gb_cuda_open(w->briefing.device < 0 ? 0 : w->briefing.device, &err);
  bool falls_back =
      !device && w->briefing.device == GB_DEFAULT_DEVICE && err.cause == GB_CAUSE_ABSENT;
  if (falls_back) device = gb_cpu_device();
  if (device && device->timing && !device->timing->enter(device, &(gb_visit){0}, &err))
    device = NULL;
  json_t *about = device ? gb_device_json(gb_device_kind(device), &device->info) : NULL;
  if (falls_back) gb_json_set_text(about, "note", err.message);
  reply(w, device, about, &err);
  w->at->context.device = device;
  w->at->context.heap.dry = device && device->dry;
  if (device && device->timing && w->options->explain) device->timing->keep_modules(device);
  if (device) device->info.family = w->options->family;
  if (device) device->sanitized = w->options->under_sanitizer;
  return device;
}

/* The bundled modules may be in the repository too. */
static void prepare_old_version(gb_worker *w, const gb_revision *revision) {
  gb_version *old = &w->versions[1];
  char *modules = gb_revision_path(revision, w->at->context.library_folder);
  gb_revision_add_defines(revision, &w->options->defines, &w->old_defines);
  w->at->folder = revision->new_folder;
  old->folder = revision->old_folder;
  old->context = w->at->context;
  old->context.defines = &w->old_defines;
  if (modules && gb_is_folder(modules))
    old->context.library_folder = modules;
  else
    free(modules);
}

/* The supervisor's end closes when it dies, however it dies. */
static void *die_with_supervisor(void *context) {
  const gb_worker *w = context;
  struct pollfd pipe = {w->commands.descriptor, 0, 0};
  while (poll(&pipe, 1, -1) < 1) continue;
  kill(0, SIGKILL);
  return NULL;
}

static void obey(gb_worker *w, const char *line) {
  static const struct {
    const char *tag;
    void (*handle)(gb_worker *w, const json_t *command);
  } handlers[] = {{"load", load},   {"run", run},         {"list", list},
                  {"after", after}, {"rematch", rematch}, {"choose", choose},
                  {"find", find},   {"idle", idle},       {"close", close_script}};
  size_t i = 0;
  while (!gb_line_after(line, handlers[i].tag) && i + 1 < GB_COUNT(handlers)) i++;
  json_t *command = gb_json_parse(gb_line_after(line, handlers[i].tag));
  w->at = &w->versions[gb_json_get_flag(command, "old")];
  if (w->at->folder && chdir(w->at->folder) != 0) _exit(EXIT_FAILURE);
  w->hushed = false;
  handlers[i].handle(w, command);
  json_decref(command);
  fflush(w->replies);
}

static bool begin(gb_worker *w, struct gb_interpreter *interpreter) {
  gb_error err = {GB_ERROR, GB_CAUSE_OTHER, "the worker got no briefing"};
  json_t *briefing =
      gb_lines_next(&w->commands) ? gb_json_parse(gb_line_after(w->commands.line, "begin")) : NULL;
  bool ok = briefing && gb_briefing_read(&w->briefing, briefing, &err);
  json_decref(briefing);
  if (!ok) {
    reply(w, false, NULL, &err);
    return false;
  }
  for (size_t i = 0; i < GB_COUNT(w->versions); i++)
    if (fcntl(w->briefing.plan_files[i], F_SETFD, FD_CLOEXEC) == 0)
      w->versions[i].plan_file.file = fdopen(w->briefing.plan_files[i], "r+");
  w->at->context = gb_worker_context(w, interpreter);
  if (!open_device(w)) return false;
  if (w->options->revision) prepare_old_version(w, w->options->revision);
  return true;
}

void gb_worker_serve(const gb_script_host *host, struct gb_interpreter *interpreter, int commands,
                     int replies) {
  /* A thread's own locale is one that os.setlocale cannot change. */
  uselocale(newlocale(LC_ALL_MASK, "C", NULL));
  setvbuf(stdout, NULL, _IOLBF, 0);
  gb_worker w = {host, .commands = gb_lines_of_pipe(commands), .replies = fdopen(replies, "w")};
  w.options = &w.briefing.options;
  w.at = w.versions;
  pthread_t lifeline;
  if (pthread_create(&lifeline, NULL, die_with_supervisor, &w) != 0) _exit(EXIT_FAILURE);
  bool open = begin(&w, interpreter);
  while (open && gb_lines_next(&w.commands) && !gb_line_after(w.commands.line, "quit"))
    obey(&w, w.commands.line);
#ifndef __SANITIZE_ADDRESS__
  /* CUDA's own exit handlers are slow, and needed only by a profiler. */
  if (!w.options->measure.profile) _exit(EXIT_SUCCESS);
#endif
  exit(EXIT_SUCCESS);
}
