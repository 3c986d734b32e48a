#include "runtime/supervisor/precompile.h"

#include "runtime/device/gpu.h"
#include "runtime/supervisor/scripts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_BY_DEFAULT = 32, LOWEST_PRIORITY = 19 };

/* The worker compiles too, and each device has a worker. */
static int wanted(const gb_options *options) {
  cpu_set_t cores;
  int64_t jobs = options->jobs;
  if (!jobs && sched_getaffinity(0, sizeof cores, &cores) == 0)
    jobs = gb_min(CPU_COUNT(&cores), MOST_BY_DEFAULT);
  return (int)(jobs / (int64_t)options->devices.count) - 1;
}

/* A script may choose its kernels by the device's properties. */
static gb_device *dry_twin(const json_t *real, bool family) {
  gb_device *device = gb_dry_open((int)gb_json_get_integer(real, "sm"));
  gb_device_info *info = &device->info;
  info->family = family;
  snprintf(info->name, sizeof info->name, "%s", gb_json_get_text(real, "name"));
  info->sm_count = (int)gb_json_get_integer(real, "sm_count");
  info->l2_bytes = gb_json_get_integer(real, "l2_bytes");
  info->memory_bytes = gb_json_get_integer(real, "memory_bytes");
  info->peak_bytes_per_s = gb_json_get_number(real, "peak_bytes_per_s");
  return device;
}

static void ignore_name(void *context, const char *name) {}
static void ignore_file(void *context, const char *path, uint64_t hash) {}
static void ignore_compiling(void *context, bool active) {}
static bool refuse_python(void *context, gb_error *err) {
  return gb_fail(err, "a scout runs no Python");
}

static bool await_errand(gb_errand *errand) {
  for (;;) {
    ssize_t length = read(STDIN_FILENO, errand, sizeof *errand);
    if (length >= 0 || errno != EAGAIN) return length == sizeof *errand;
    poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1);
  }
}

static void scout(const gb_options *options, const char *path, const json_t *device) {
  const gb_script_host *host = options->host;
  gb_context context = {.device = dry_twin(device, options->family),
                        .heap.dry = true,
                        .seed = (uint64_t)options->seed,
                        .defines = &options->defines,
                        .measure = &options->measure,
                        .library_folder = gb_format("%s/lib", gb_bundled_scripts()),
                        .events = {ignore_file, ignore_compiling, NULL, options->run, true},
                        .declares_param = ignore_name,
                        .start_python = refuse_python};
  gb_error err;
  gb_script *script = host->load(&context, path, &err);
  GB_LIST(gb_plan) plans = {0};
  gb_bench *bench;
  for (size_t i = 0; script && (bench = host->bench(script, i)); i++) {
    if (!gb_selection_has(&options->selection, bench->name)) continue;
    gb_list_push(&plans, (gb_plan){0});
    gb_plan_make(&plans.items[plans.count - 1], host, script, bench, &options->selection, NULL,
                 &err);
  }
  gb_case c = {0};
  for (gb_errand errand; await_errand(&errand) && (size_t)errand.bench < plans.count;) {
    const gb_plan *plan = &plans.items[errand.bench];
    if (errand.ordinal >= (plan->groups ? plan->bench->case_count : plan->count)) break;
    gb_case_at(plan->bench, gb_plan_index(plan, errand.ordinal), &c);
    gb_case_source source = gb_source_in(&context, script, &host->cases, &c, c.id.data);
    gb_record record = gb_run_case((gb_case_run){&source});
    gb_record_discard(&record);
  }
  free(plans.items);
}

static void detach(const gb_scouts *scouts, pid_t parent) {
  static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
  setpgid(0, scouts->group);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(EXIT_FAILURE);
  for (size_t i = 0; i < GB_COUNT(endings); i++) signal(endings[i], SIG_DFL);
  setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
  setenv("TMPDIR", scouts->folder, true);
  int nothing = open("/dev/null", O_WRONLY);
  dup2(scouts->pipe[0], STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  dup2(nothing, STDERR_FILENO);
}

void gb_scouts_start(gb_scouts *scouts, const gb_options *options, const char *script,
                     const json_t *device) {
  int count = wanted(options);
  if (scouts->folder || count < 1) return;
  scouts->folder = gb_path_join(gb_scratch_folder(), "gbrun-XXXXXX");
  if (!mkdtemp(scouts->folder) || pipe2(scouts->pipe, O_CLOEXEC | O_NONBLOCK) != 0) return;
  fflush(NULL);
  for (pid_t parent = getpid(), pid; scouts->count < count && (pid = fork()) >= 0;
       scouts->count++) {
    if (!pid) {
      detach(scouts, parent);
      scout(options, script, device);
      _exit(EXIT_SUCCESS);
    }
    if (!scouts->group) scouts->group = pid;
    setpgid(pid, scouts->group);
  }
}

bool gb_scouts_send(const gb_scouts *scouts, gb_errand errand) {
  return scouts->count && write(scouts->pipe[1], &errand, sizeof errand) == sizeof errand;
}

void gb_scouts_recall(const gb_scouts *scouts) {
  for (gb_errand errands[64]; scouts->count && read(scouts->pipe[0], errands, sizeof errands) > 0;)
    continue;
}

void gb_scouts_hush(gb_scouts *scouts, bool hush) {
  if (scouts->count && scouts->hushed != hush) kill(-scouts->group, hush ? SIGSTOP : SIGCONT);
  scouts->hushed = hush;
}

void gb_scouts_end(gb_scouts *scouts) {
  if (scouts->count) kill(-scouts->group, SIGKILL);
  for (int i = 0; i < scouts->count; i++) TEMP_FAILURE_RETRY(waitpid(-scouts->group, NULL, 0));
  for (int i = 0; i < 2; i++)
    if (scouts->pipe[i]) close(scouts->pipe[i]);
  if (scouts->folder) gb_remove_tree(scouts->folder);
  free(scouts->folder);
  *scouts = (gb_scouts){0};
}
