/* A run on several devices: a process for each supervises a run of its own, and their results are
 * merged. */
#include "runtime/cli/outputs.h"
#include "runtime/cli/verbs.h"
#include "runtime/core/child.h"
#include "runtime/suite/merge.h"
#include "runtime/supervisor/run.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  pid_t pid;
  FILE *results;
  char *journal;
} child;

/* Dealing a shard's cases to D devices is the same as making D times as many shards. Its journal is
 * kept until the merged results are saved. */
static _Noreturn void run_part(const gb_options *options, gb_run run, const child *self,
                               size_t index) {
  int64_t shards = gb_max(options->run.shards, 1);
  run.assignment = (gb_assignment){options->run.devices.items[index], options->run.shard, shards,
                                   self->journal, true};
  if (options->spread) {
    run.assignment.shard += shards * (int64_t)index;
    run.assignment.shards *= (int64_t)options->run.devices.count;
  }
  if (run.baseline) run.baseline->first_device = (int64_t)index;
  if (index) gb_progress_disable();
  gb_error err;
  bool ok = gb_run_scripts(&run, &err) && gb_results_check(run.results, &err);
  if (ok) gb_write_json(self->results, run.results, &options->run.style);
  ok = ok && ((fflush(self->results) == 0 && !ferror(self->results)) ||
              gb_fail(&err, "cannot write a temporary file: %s", strerror(errno)));
  int code = ok ? 0 : gb_complain(&err);
  gb_run_close(&run, false);
  fflush(gb_console());
  _exit(code);
}

static bool start_part(const gb_options *options, const gb_run *run, child *part, size_t index,
                       gb_error *err) {
  char suffix[32];
  snprintf(suffix, sizeof suffix, ".journal%zu", index);
  *part = (child){0, gb_scratch_file(err), gb_beside_results(options, suffix)};
  if (!part->results) return false;
  pid_t pid = gb_fork_child(SIGKILL);
  if (pid < 0) return gb_fail(err, "cannot start a process: %s", strerror(errno));
  part->pid = pid;
  if (pid) return true;
  run_part(options, *run, part, index);
}

/* The others are stopped if one cannot run at all. Returns the highest code of those. */
static int await_parts(child *parts, size_t count) {
  int code = 0;
  for (bool waiting = true; waiting; poll(NULL, 0, waiting ? 10 : 0)) {
    waiting = false;
    for (size_t i = 0; i < count; i++) {
      int status;
      if (!parts[i].pid) continue;
      if (gb_interrupted() || code) kill(parts[i].pid, code ? SIGKILL : gb_interrupted());
      if (waitpid(parts[i].pid, &status, WNOHANG) != parts[i].pid) {
        waiting = true;
        continue;
      }
      if (status && !code)
        code = WIFEXITED(status) ? WEXITSTATUS(status) : gb_status_exit_code(GB_CRASH);
      parts[i].pid = 0;
    }
  }
  return code;
}

static int merge_parts(const gb_options *options, const child *children, gb_baseline *baseline) {
  size_t count = options->run.devices.count;
  gb_part *parts = gb_alloc(count, sizeof(gb_part));
  gb_results merged = {0};
  gb_error err;
  bool ok = true, saved = false;
  for (size_t i = 0; ok && i < count; i++) {
    rewind(children[i].results);
    ok = gb_results_parse(&parts[i].results, children[i].results, &err);
  }
  ok = ok && gb_merge(parts, count, options->spread ? GB_MERGE_SPREAD : GB_MERGE_COPIES,
                      options->run.shards, &merged, &err);
  if (ok) json_object_set(merged.header, "shard", json_object_get(parts->results.header, "shard"));
  int code = ok ? gb_present(options, &merged, baseline, &saved) : gb_complain(&err);
  for (size_t i = 0; i < count; i++) {
    if (saved && children[i].journal && !json_object_get(merged.header, "cut_short"))
      unlink(children[i].journal);
    gb_results_free(&parts[i].results);
  }
  free(parts);
  gb_results_free(&merged);
  return code;
}

int gb_run_on_devices(const gb_options *options, const gb_script_files *scripts,
                      gb_baseline *baseline) {
  size_t count = options->run.devices.count;
  child *children = gb_alloc(count, sizeof(child));
  gb_results results = {0};
  const gb_run run = {&options->run, scripts, .baseline = baseline, .results = &results};
  gb_error err;
  bool started = true;
  for (size_t i = 0; started && i < count; i++)
    started = start_part(options, &run, &children[i], i, &err);
  int code = started ? await_parts(children, count) : gb_complain(&err);
  if (!code) code = merge_parts(options, children, baseline);
  for (size_t i = 0; i < count; i++) {
    if (children[i].results) fclose(children[i].results);
    free(children[i].journal);
  }
  free(children);
  return code;
}
