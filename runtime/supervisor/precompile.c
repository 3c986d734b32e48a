#include "runtime/supervisor/precompile.h"

#include "runtime/core/child.h"
#include "runtime/core/scratch.h"
#include "runtime/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_BY_DEFAULT = 32, LOWEST_PRIORITY = 19 };

int gb_core_count(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/* The worker compiles too, and each device has a worker. */
static int wanted(const gb_run_options *options) {
  int64_t jobs = options->jobs ? options->jobs : gb_min(gb_core_count(), MOST_BY_DEFAULT);
  return (int)(jobs / (int64_t)options->devices.count) - 1;
}

static void ignore_name(void *context, const char *name) {}
static void ignore_file(void *context, const char *path, uint64_t hash) {}
static void ignore_compiling(void *context, bool active) {}
static bool refuse_python(void *context, gb_error *err) {
  return gb_fail(err, "a precompiler runs no Python");
}

static bool await_job(gb_precompile_job *job) {
  for (;;) {
    ssize_t length = read(STDIN_FILENO, job, sizeof *job);
    if (length >= 0 || errno != EAGAIN) return length == sizeof *job;
    poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1);
  }
}

/* A script may choose its kernels by the card's properties. */
static void precompile(const gb_run_options *options, const char *path,
                       const gb_device_info *card) {
  const gb_script_host *host = options->host;
  gb_context context = {gb_dry_open(card->sm), .heap.dry = true,
                        .events = {ignore_file, ignore_compiling, .ahead = true},
                        .declares_param = ignore_name, .start_python = refuse_python};
  context.device->info = *card;
  gb_context_apply(&context, &options->settings);
  if (options->settings.dry_sm) context.device->build_events = NULL; /* no built-in will run */
  gb_script *script = host->load(&context, path, GB_IGNORED);
  GB_LIST(gb_plan) plans = {0};
  gb_bench *bench;
  for (size_t i = 0; script && (bench = host->bench(script, i)); i++) {
    if (!gb_selection_has(&options->selection, bench->name)) continue;
    gb_list_push(&plans, (gb_plan){0});
    gb_plan_make(&plans.items[plans.count - 1], host, script, bench, &options->selection, NULL,
                 GB_IGNORED);
  }
  gb_case c = {0};
  for (gb_precompile_job job; await_job(&job) && (size_t)job.bench < plans.count;) {
    const gb_plan *plan = &plans.items[job.bench];
    if (job.ordinal >= (plan->groups ? plan->bench->case_count : plan->count)) break;
    gb_case_at(plan->bench, gb_plan_index(plan, job.ordinal), &c);
    gb_case_source source = gb_source_in(&context, script, &host->cases, &c, c.id.data);
    gb_record record = gb_run_case((gb_case_run){&source});
    gb_record_discard(&record);
  }
  free(plans.items);
}

static void detach(const gb_precompilers *precompilers) {
  static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
  setpgid(0, precompilers->group);
  for (size_t i = 0; i < GB_COUNT(endings); i++) signal(endings[i], SIG_DFL);
  setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
  int nothing = open("/dev/null", O_WRONLY);
  dup2(precompilers->pipe[0], STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  dup2(nothing, STDERR_FILENO);
}

void gb_precompilers_start(gb_precompilers *precompilers, const gb_run_options *options,
                           const char *script, const gb_device_info *card) {
  int count = wanted(options);
  if (precompilers->pipe[0] || count < 1 || pipe2(precompilers->pipe, O_CLOEXEC | O_NONBLOCK) != 0)
    return;
  for (pid_t pid; precompilers->count < count && (pid = gb_fork_child(SIGKILL)) >= 0;
       precompilers->count++) {
    if (!pid) {
      detach(precompilers);
      precompile(options, script, card);
      _exit(EXIT_SUCCESS);
    }
    if (!precompilers->group) precompilers->group = pid;
    setpgid(pid, precompilers->group);
  }
}

bool gb_precompilers_send(const gb_precompilers *precompilers, gb_precompile_job job) {
  return precompilers->count && write(precompilers->pipe[1], &job, sizeof job) == sizeof job;
}

void gb_precompilers_recall(const gb_precompilers *precompilers) {
  for (gb_precompile_job jobs[64];
       precompilers->count && read(precompilers->pipe[0], jobs, sizeof jobs) > 0;)
    continue;
}

void gb_precompilers_pause(gb_precompilers *precompilers, bool pause) {
  if (precompilers->count && precompilers->paused != pause)
    kill(-precompilers->group, pause ? SIGSTOP : SIGCONT);
  precompilers->paused = pause;
}

void gb_precompilers_end(gb_precompilers *precompilers) {
  if (precompilers->count) kill(-precompilers->group, SIGKILL);
  for (int i = 0; i < precompilers->count; i++)
    TEMP_FAILURE_RETRY(waitpid(-precompilers->group, NULL, 0));
  for (int i = 0; i < 2; i++)
    if (precompilers->pipe[i]) close(precompilers->pipe[i]);
  if (precompilers->count) gb_scratch_sweep(gb_scratch_folder());
  *precompilers = (gb_precompilers){0};
}
