/* One benchmark of a run: its cases go from the worker to the journal, and once they are settled,
 * from the journal to the results. */
#include "runtime/suite/merge.h"
#include "runtime/suite/upgrade.h"
#include "runtime/supervisor/console.h"
#include "runtime/supervisor/run.h"

/* Cases are dealt in turn across all benchmarks. One that is judged as a whole stays whole. */
gb_share gb_run_deal(gb_run *run, int64_t *dealt, const json_t *about) {
  int64_t shards = run->assignment.shards, count = gb_json_get_integer(about, "count");
  int64_t first = (run->assignment.shard + shards - *dealt % shards) % shards;
  int64_t groups = gb_json_get_integer(gb_search_of(about), "groups"),
          hands = groups ? groups : count;
  bool whole = gb_json_get_flag(about, "after") ||
               (!groups && json_array_size(json_object_get(about, "tune")));
  *dealt += whole ? 1 : hands;
  if (whole) return (gb_share){about, first, 1, first ? 0 : count};
  return (gb_share){about, first, shards,
                    (hands - first + shards - 1) / shards * (groups ? count / groups : 1)};
}

/* The record of a case that has no outcome of its own. Takes the reference to `head`. */
static json_t *failed_record(json_t *head, const gb_error *err) {
  gb_record failure = {0};
  gb_record_fail(&failure, err->status, err->message);
  return gb_record_finish(&failure, head);
}

/* The worker's next outcome: the digit of its status, then its record. NULL, with the reason, if
 * there is none; the run has ended if that was an interrupt. */
static const char *await_outcome(gb_run *run, gb_error *err) {
  const char *line = gb_supervisor_await(&run->supervisor, err),
             *outcome = line ? gb_line_after(line, "outcome") : NULL;
  if (!line && gb_interrupted()) gb_run_end(run, NULL);
  if (line && !outcome) {
    gb_supervisor_kill(&run->supervisor);
    gb_fail_as(err, GB_CRASH, "the worker's replies were garbled");
  }
  return outcome;
}

/* Takes the reference to `head`. */
static void take_failure(json_t *head, const gb_error *err, gb_case_taker *take, void *context) {
  gb_text text = {0};
  json_t *record = failed_record(head, err);
  gb_json_dump(&text, record);
  take(context, err->status, text.data);
  gb_text_free(&text);
  json_decref(record);
}

void gb_run_command_cases(gb_run *run, const char *tag, const gb_share *share, int64_t position,
                          int64_t count) {
  int64_t from = gb_share_ordinal(share, position);
  gb_supervisor_command(&run->supervisor, "running the case", tag,
                        json_pack("{sO sI sI sI sb sf}", "bench",
                                  json_object_get(share->about, "number"), "from", (json_int_t)from,
                                  "stride", (json_int_t)share->stride, "count", (json_int_t)count,
                                  "old", share->old, "to_beat", share->to_beat));
}

void gb_run_cases(gb_run *run, const gb_share *share, int64_t position, int64_t count,
                  gb_case_taker *take, void *context) {
  gb_supervisor *s = &run->supervisor;
  gb_run_command_cases(run, "run", share, position, count);
  gb_error err = {GB_CRASH, GB_CAUSE_OTHER, "the worker's replies were garbled"};
  while (count-- && s->pid && !s->ruined) {
    const char *line = gb_supervisor_await(s, &err),
               *head = line ? gb_line_after(line, "head") : NULL;
    if (!head) {
      gb_supervisor_kill(s);
      if (gb_interrupted() || ++run->failed_starts >= GB_MOST_FAILED_STARTS) gb_run_end(run, &err);
      break;
    }
    run->failed_starts = 0;
    gb_supervisor_begin(s, "running the case");
    gb_text_truncate(&run->progress.head, 0);
    gb_text_add(&run->progress.head, head);
    const char *outcome = await_outcome(run, &err);
    if (outcome)
      take(context, (gb_status)(*outcome - '0'), outcome + 1);
    else if (!run->ended && err.cause != GB_CAUSE_RESTART)
      take_failure(gb_json_parse(run->progress.head.data), &err, take, context);
  }
}

static void keep_record(void *kept, gb_status status, const char *record) {
  *(json_t **)kept = gb_json_parse(record);
}

json_t *gb_run_one(gb_run *run, const gb_share *share, int64_t position) {
  json_t *record = NULL;
  gb_error err;
  while (!record && (share->old ? gb_old_ready : gb_run_ready)(run, &err))
    gb_run_cases(run, share, position, 1, keep_record, &record);
  return record;
}

static void check_journal(gb_run *run) {
  gb_error err;
  if (!gb_journal_check(&run->journal, &err)) gb_run_end(run, &err);
}

void gb_run_journal_case(void *context, gb_status status, const char *record) {
  gb_run *run = context;
  gb_journal_case(&run->journal, status, record);
  run->progress.done++;
  gb_scouts_hush(&run->scouts, false);
  gb_ahead_send(run);
  check_journal(run);
  if (run->options->fail_fast && gb_status_failed(status)) gb_run_end(run, NULL);
}

/* The start of a record that stands for no case of the worker's. */
static json_t *head_for(const gb_run *run, const json_t *about, const char *suffix) {
  const char *script = run->scripts->items[run->script].name,
             *bench = gb_json_get_text(about, "name");
  char *id = gb_format("%s%s", about ? bench : script, suffix);
  json_t *head = gb_record_head(id, script, bench, 0, json_object());
  free(id);
  return head;
}

void gb_run_give_up(gb_run *run, const json_t *about, const gb_error *err) {
  take_failure(head_for(run, about, ""), err, gb_run_journal_case, run);
  gb_journal_settle(&run->journal);
}

/* A baseline knows a script by its name in the folder that was run. */
static void add_rerun(const gb_run *run, json_t *record, const json_t *about) {
  const gb_options *options = run->options;
  const gb_script_file *script = &run->scripts->items[run->script];
  int device = run->assignment.device;
  gb_text command = {0};
  gb_text_add_shell_word(&command, options->argv[0]);
  if (options->verb == GB_CHECK) gb_text_add(&command, " check");
  if (options->explain) gb_text_add(&command, " explain");
  const char *path =
      run->baseline && about && strchr(script->name, '/') ? script->input : script->path;
  if (*path != '-') gb_text_add_shell_word(&command, path);
  if (device != GB_DEFAULT_DEVICE)
    gb_text_printf(&command, device == GB_THE_CPU ? " -d cpu" : " -d %d", device);
  if (options->shaping.length) gb_text_printf(&command, " %s", options->shaping.data);
  bool of_group = json_object_get(json_object_get(gb_tuned_measurement(record), "baseline"), "id");
  if (about) gb_text_add(&command, of_group ? " -b" : " --case");
  if (about) gb_text_add_shell_word(&command, gb_json_get_text(record, of_group ? "bench" : "id"));
  if (*path == '-') gb_text_add(&command, " --");
  if (*path == '-') gb_text_add_shell_word(&command, path);
  gb_text printable = {0};
  gb_text_add_printable_command(&printable, command.data);
  gb_json_set_text(record, "rerun", printable.data);
  gb_text_free(&printable);
  gb_text_free(&command);
}

typedef struct {
  gb_run *run;
  const gb_share *share;
} publisher;

/* Among all the benchmark's cases, in whichever shard. */
static int64_t place_of(const gb_share *share, int64_t position) {
  const json_t *search = gb_search_of(share->about);
  if (!search) return share->first + position * share->stride;
  if (position >= (int64_t)share->trials.count) return gb_json_get_integer(share->about, "count");
  const struct gb_trial *trial = &share->trials.items[position];
  return trial->group * gb_json_get_integer(search, "points") + trial->step;
}

static void publish_case(void *context, const gb_journaled *c) {
  gb_run *run = ((publisher *)context)->run;
  const gb_share *share = ((publisher *)context)->share;
  bool ordered = run->assignment.is_part || run->options->shards;
  json_t *record = run->baseline || run->watcher || ordered || gb_status_failed(c->status)
                       ? gb_json_parse(c->text)
                       : NULL;
  if (!record) {
    gb_results_add_text(run->results, run->scripts->items[run->script].name,
                        gb_json_get_text(share->about, "name"), c->status, c->text);
    return;
  }
  if (run->baseline)
    gb_gate_store(run->baseline, record, run->device, gb_journal_entry(&run->journal)->settled);
  if (gb_status_failed(gb_record_status(record))) add_rerun(run, record, share->about);
  if (ordered)
    gb_json_set_integer(record, "order",
                        gb_case_order(run->script,
                                      (size_t)gb_json_get_integer(share->about, "number"),
                                      place_of(share, c->position)));
  if (run->watcher) run->watcher->publishes(run->watcher->context, record);
  gb_results_add(run->results, record);
  json_decref(record);
}

static void send_records(gb_run *run, int64_t from) {
  FILE *commands = run->supervisor.commands;
  GB_EACH_CASE_IN (c, run->results, &((gb_group){.from = from, .to = run->results->size}))
    fprintf(commands, "record %s\n", c.text);
  gb_supervisor_command(&run->supervisor, "running `after`", "end", NULL);
}

/* The benchmark's records are in the results, from `from` on. */
static void run_after(gb_run *run, const json_t *about, int64_t from) {
  json_t *head = head_for(run, about, "/after");
  const char *outcome = NULL;
  gb_error err;
  bool dry = run->options->verb == GB_CHECK, excused = dry || gb_json_get_flag(about, "partial");
  if (excused) {
    gb_fail_as(&err, GB_SKIP,
               dry ? "`after` needs real results"
                   : "`after` needs every case, and only some were selected");
  }
  for (bool again = !excused; again && gb_run_ready(run, &err);
       again = !outcome && err.cause == GB_CAUSE_RESTART) {
    gb_supervisor_command(
        &run->supervisor, "running `after`", "after",
        json_pack("{sO sO}", "bench", json_object_get(about, "number"), "head", head));
    send_records(run, from);
    outcome = await_outcome(run, &err);
  }
  json_t *record = outcome ? gb_json_parse(outcome + 1) : failed_record(json_incref(head), &err);
  if (excused) json_object_set_new(record, "excused", json_true());
  if (record && !run->ended) gb_journal_after(&run->journal, record);
  json_decref(record);
  json_decref(head);
}

static void publish_after(gb_run *run, const gb_share *share, int64_t from) {
  if (!gb_journal_entry(&run->journal)->after && !run->ended) run_after(run, share->about, from);
  json_t *record = gb_journal_entry(&run->journal)->after;
  gb_text text = {0};
  gb_upgrade_record(record);
  gb_json_dump(&text, record);
  if (record)
    publish_case(&(publisher){run, share},
                 &(gb_journaled){share->count + 1, 0, gb_record_status(record), text.data});
  gb_text_free(&text);
}

static void publish(gb_run *run, const gb_share *share, bool with_after) {
  if (run->watcher && gb_interrupted()) return;
  gb_results *results = run->results;
  int64_t from = results->size;
  gb_journal_each(&run->journal, publish_case, &(publisher){run, share});
  if (with_after) publish_after(run, share, from);
  check_journal(run);
  if (results->size == from) return;
  const gb_group *group = &results->groups.items[results->groups.count - 1];
  if (!run->assignment.is_part)
    gb_terminal_group(gb_console(), results, group, &run->options->style);
  fflush(gb_console());
  if (run->options->fail_fast && gb_some_failed(&group->counts)) gb_run_end(run, NULL);
}

static bool enter(gb_run *run, const json_t *about) {
  gb_error err;
  if (gb_journal_enter(&run->journal, run->scripts->items[run->script].name,
                       gb_json_get_text(about, "name"), gb_json_get_text(about, "hash"), &err))
    return true;
  gb_run_end(run, &err);
  return false;
}

void gb_run_refusal(gb_run *run, const json_t *about, const gb_error *err) {
  if (!enter(run, about)) return;
  if (!gb_journal_entry(&run->journal)->count) gb_run_give_up(run, about, err);
  publish(run, &(gb_share){about}, false);
}

static void run_in_order(gb_run *run, const gb_share *share) {
  const gb_entry *entry = gb_journal_entry(&run->journal);
  for (gb_error err; !entry->settled && entry->count < share->count && !run->ended;) {
    int64_t done = entry->count;
    if (gb_run_ready(run, &err))
      gb_run_cases(run, share, done, run->old.about ? 1 : share->count - done, gb_run_journal_case,
                   run);
    else if (!run->ended)
      gb_run_give_up(run, share->about, &err);
    if (entry->count > done) gb_old_take_turn(run);
  }
}

void gb_run_bench(gb_run *run, const json_t *about) {
  gb_share share = gb_run_deal(run, &run->dealt, about);
  bool with_after = gb_json_get_flag(about, "after") && !share.first;
  if ((!share.count && !with_after) || !enter(run, about)) return;
  const gb_entry *entry = gb_journal_entry(&run->journal);
  run->progress.skipped += entry->count;
  gb_old_begin_bench(run, about);
  gb_ahead_begin(run, &share, entry->count);
  if (gb_search_of(about))
    gb_run_search(run, &share);
  else
    run_in_order(run, &share);
  gb_old_end_bench(run, about);
  if (!entry->settled && !run->ended) gb_run_settle(run, &share);
  if (!entry->settled && !run->ended) gb_journal_settle(&run->journal);
  publish(run, &share, with_after);
  free(share.trials.items);
}
