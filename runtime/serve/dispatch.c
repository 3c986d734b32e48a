#include "runtime/serve/dispatch.h"

#include "runtime/core/child.h"
#include "runtime/core/clock.h"
#include "runtime/serve/reply.h"
#include "runtime/serve/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EACH_RUNNER(runner, d) \
  for (gb_runner *runner = (gb_runner *)(d)->runners; runner < (d)->runners + (d)->size; runner++)

bool gb_dispatcher_add(gb_dispatcher *d, gb_call call, gb_error *err) {
  size_t bytes = call.bytes;
  GB_EACH (other, d->waiting) bytes += other->bytes;
  if (d->waiting.count >= GB_MAX_WAITING_CALLS || bytes > GB_MAX_WAITING_BYTES)
    return gb_fail(err, "at most %d calls, of %d MiB in all, can wait; call again later",
                   GB_MAX_WAITING_CALLS, GB_MAX_WAITING_BYTES >> 20);
  json_incref(call.request);
  gb_list_push(&d->waiting, call);
  return true;
}

static gb_call take_waiting(gb_dispatcher *d, size_t index) {
  gb_call *calls = d->waiting.items, call = calls[index];
  memmove(calls + index, calls + index + 1, (--d->waiting.count - index) * sizeof call);
  return call;
}

static void drop(gb_call *call) {
  json_decref(call->request);
  *call = (gb_call){0};
}

/* Its place is free once its socket has closed. */
static void end(gb_runner *runner) {
  kill(runner->pid, SIGTERM);
  runner->is_ending = true;
  drop(&runner->call);
}

void gb_dispatcher_cancel(gb_dispatcher *d, const json_t *id) {
  for (size_t i = d->waiting.count; i-- > 0;)
    if (json_equal(json_object_get(d->waiting.items[i].request, "id"), id))
      json_decref(take_waiting(d, i).request);
  EACH_RUNNER (runner, d)
    if (json_equal(json_object_get(runner->call.request, "id"), id)) end(runner);
}

bool gb_dispatcher_is_busy(const gb_dispatcher *d) {
  EACH_RUNNER (runner, d)
    if (runner->call.request) return true;
  return d->waiting.count;
}

/* Standard input and output are the client's. */
static _Noreturn void become_runner(const gb_dispatcher *d, gb_tool tool, int socket) {
  int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  close(nothing);
  EACH_RUNNER (other, d)
    if (other->pid) close(other->replies.descriptor);
  gb_runner_serve(tool, *d->options, socket);
}

static bool start(gb_dispatcher *d, gb_runner *runner, gb_tool tool) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  pid_t pid = gb_fork_child(SIGTERM);
  if (!pid) {
    close(ends[0]);
    become_runner(d, tool, ends[1]);
  }
  close(ends[1]);
  if (pid < 0) return close(ends[0]), false;
  *runner = (gb_runner){pid, tool, gb_lines_of_pipe(ends[0])};
  return true;
}

static bool is_idle(const gb_runner *runner) {
  return runner->pid && !runner->is_ending && !runner->call.request;
}

/* A warm runner, or else a free place. Failing both, it makes room for the next try. */
static gb_runner *runner_for(gb_dispatcher *d, gb_tool tool) {
  gb_runner *warm = NULL, *free_place = NULL, *oldest = NULL;
  bool makes_room = false;
  EACH_RUNNER (runner, d) {
    makes_room |= runner->is_ending;
    if (!runner->pid) free_place = runner;
    if (!is_idle(runner)) continue;
    if (runner->tool == tool && (!warm || runner->last_used > warm->last_used)) warm = runner;
    if (!oldest || runner->last_used < oldest->last_used) oldest = runner;
  }
  if (!warm && !free_place && oldest && !makes_room) end(oldest);
  return warm ? warm : free_place;
}

static void finish(gb_dispatcher *d, gb_runner *runner, json_t *result) {
  d->reply(&runner->call, result);
  drop(&runner->call);
  runner->last_used = gb_now();
}

static void fail(gb_dispatcher *d, gb_runner *runner, char *message) {
  finish(d, runner, gb_reply_of_error(message));
  free(message);
}

/* If the runner has died, that shows on its socket. */
static void hand_over(gb_dispatcher *d, gb_runner *runner, gb_call call) {
  bool has_started = runner->pid || start(d, runner, call.tool);
  runner->call = call;
  if (!has_started) {
    fail(d, runner, gb_format("cannot start a process for the call: %s", strerror(errno)));
    return;
  }
  gb_text line = {0};
  gb_json_dump(&line, json_object_get(json_object_get(call.request, "params"), "arguments"));
  dprintf(runner->replies.descriptor, "%s\n", line.data);
  gb_text_free(&line);
}

void gb_dispatcher_start_calls(gb_dispatcher *d, struct pollfd *sockets) {
  for (gb_runner *runner; d->waiting.count && (runner = runner_for(d, d->waiting.items->tool));)
    hand_over(d, runner, take_waiting(d, 0));
  EACH_RUNNER (runner, d)
    *sockets++ = (struct pollfd){runner->pid ? runner->replies.descriptor : -1, POLLIN};
}

static void bury(gb_dispatcher *d, gb_runner *runner) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(runner->pid, &status, 0));
  if (runner->call.request)
    fail(d, runner,
         gb_format("the process that ran the call has ended (%s); call again",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited"));
  close(runner->replies.descriptor);
  gb_lines_close(&runner->replies);
  *runner = (gb_runner){0};
  gb_scratch_sweep(gb_scratch_folder());
}

static void listen_to(gb_dispatcher *d, gb_runner *runner) {
  if (!gb_lines_fill(&runner->replies)) {
    bury(d, runner);
    return;
  }
  while (gb_lines_take(&runner->replies)) {
    const char *progress = gb_line_after(runner->replies.line, "progress"),
               *reply = gb_line_after(runner->replies.line, "reply");
    if (progress && runner->call.request)
      d->progress(&runner->call, json_loads(progress, JSON_DECODE_ANY, NULL));
    if (reply && runner->call.request) finish(d, runner, gb_json_parse(reply));
  }
}

void gb_dispatcher_listen(gb_dispatcher *d, const struct pollfd *sockets) {
  EACH_RUNNER (runner, d)
    if (sockets[runner - d->runners].revents) listen_to(d, runner);
}

void gb_dispatcher_close(gb_dispatcher *d) {
  EACH_RUNNER (runner, d)
    if (runner->pid) end(runner);
  EACH_RUNNER (runner, d)
    while (runner->pid) listen_to(d, runner);
  GB_EACH (call, d->waiting) drop(call);
  gb_list_free(&d->waiting);
}
