#include "runtime/capture/trial.h"

#include "runtime/capture/replayer.h"
#include "runtime/capture/stop.h"
#include "runtime/core/child.h"
#include "runtime/core/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Past either of these, a launch keeps the memory that has not yet been shown to be needless. */
static const double most_seconds_of_tries = 30;
enum { MOST_LOST_CHILDREN = 32 };

static const double longest_opening = 600, least_for_a_try = 5;

/* In memory that the children share with their parent. A search asks the same questions whenever
 * it gets the same answers, so the answers are all that a new child needs. */
typedef struct {
  volatile double deadline; /* of what the child is doing */
  size_t count;
  bool answers[1 << 16];
  double spent; /* on the tries that ended */
  bool is_trying, is_done, was_cut_short;
  gb_error fatal; /* why no try can run, if it has a message */
} progress;

typedef struct {
  progress *shared;
  size_t asked;
  gb_replayer *replayer; /* NULL in the parent, which only reads the answers */
  double seconds;
  int lost;
} trial;

static _Noreturn void give_up(const trial *t, const gb_error *err) {
  t->shared->fatal = *err;
  _exit(0);
}

/* A try counts as failed until it has passed, since the child may not survive it. */
static bool test(void *context, const gb_plan *plan, bool is_needed) {
  trial *t = context;
  progress *shared = t->shared;
  size_t number = t->asked++;
  if (number < shared->count) return shared->answers[number];
  if (!t->replayer || number >= GB_COUNT(shared->answers)) return false;
  shared->count++;
  if (!is_needed && (shared->spent > most_seconds_of_tries || t->lost >= MOST_LOST_CHILDREN)) {
    shared->was_cut_short = true;
    return false;
  }
  gb_error err;
  double start = gb_now();
  shared->deadline = start + least_for_a_try + 40 * t->seconds;
  shared->is_trying = true;
  shared->answers[number] = gb_replayer_try(t->replayer, plan, &err);
  shared->spent += gb_now() - start;
  if (shared->answers[number] || err.status == GB_WRONG) return shared->answers[number];
  if (err.status != GB_CRASH) give_up(t, &err);
  _exit(0);
}

/* A kernel that is given the wrong data may print, or fail an assertion. */
static _Noreturn void search_as_child(trial t, const gb_captured_launch *launch,
                                      const char *folder) {
  static gb_replayer replayer;
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  gb_error err;
  replayer = (gb_replayer){launch, folder};
  if (!gb_replayer_open(t.replayer = &replayer, &err)) give_up(&t, &err);
  gb_plan_find(launch, test, &t, &(gb_plan){0});
  t.shared->is_done = true;
  _exit(0);
}

static void await(pid_t child, const progress *shared) {
  while (waitpid(child, NULL, WNOHANG) == 0) {
    if (gb_now() > shared->deadline || gb_is_asked_to_stop()) kill(child, SIGKILL);
    usleep(2000);
  }
}

/* Sets `*first_was_lost` if the launch did not survive with all its memory. */
static bool search(trial *t, const gb_captured_launch *launch, const char *folder,
                   bool *first_was_lost, gb_error *err) {
  progress *shared = t->shared;
  for (; !shared->is_done; t->lost++) {
    shared->deadline = gb_now() + longest_opening;
    shared->is_trying = false;
    pid_t child = gb_fork_child(SIGKILL);
    if (child < 0) return gb_fail(err, "cannot start a process: %s", strerror(errno));
    if (!child) search_as_child(*t, launch, folder);
    await(child, shared);
    if (gb_is_asked_to_stop()) return gb_fail(err, "gbrun was interrupted");
    if (*shared->fatal.message) return gb_fail(err, "%s", shared->fatal.message);
    if (!shared->is_trying && !shared->is_done)
      return gb_fail(err, "the process that was to try it ended too soon");
    *first_was_lost |= shared->count == 1 && !shared->is_done;
  }
  return true;
}

static const char *likely_cause(const gb_captured_launch *launch) {
  if (launch->points_elsewhere) return "it has a pointer to the host's memory, or to another GPU's";
  if (launch->is_cut_short) return "it may need more memory than --max-mib allows";
  return "it may use a texture or an address that is not a plain pointer, write pointers, or "
         "depend on another kernel or on the order in which its threads run";
}

static bool explain_failure(const gb_captured_launch *launch, const progress *shared,
                            bool first_was_lost, gb_error *err) {
  if (memchr(shared->answers, true, shared->count))
    return gb_fail(err, "its results depend on where its tensors lie");
  return gb_fail(err, "run alone, it %s; %s",
                 first_was_lost ? "faults or hangs" : "gives other results than the program got",
                 likely_cause(launch));
}

bool gb_try_launch(const gb_captured_launch *launch, const char *data_folder, double seconds,
                   gb_plan *plan, gb_error *err) {
  progress *shared =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return gb_fail(err, "cannot map memory: %s", strerror(errno));
  trial t = {shared, .seconds = seconds};
  bool first_was_lost = false, ok = search(&t, launch, data_folder, &first_was_lost, err) &&
                                    (gb_plan_find(launch, test, &t, plan) ||
                                     explain_failure(launch, shared, first_was_lost, err));
  plan->is_rough = shared->was_cut_short;
  munmap(shared, sizeof *shared);
  return ok;
}
