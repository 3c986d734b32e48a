#include "runtime/supervisor/supervisor.h"

#include "runtime/core/clock.h"
#include "runtime/core/files.h"
#include "runtime/core/names.h"
#include "runtime/supervisor/console.h"
#include "runtime/worker/python.h"
#include "runtime/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static const double default_limit = 120, least_to_start = 60, least_for_a_tool = 600,
                    least_for_a_first_call = 20;

/* Under a profiler anything may take any time. */
static double case_limit(const gb_options *options) {
  return options->case_timeout      ? options->case_timeout
         : options->measure.profile ? INFINITY
                                    : default_limit;
}

static void set_phase(gb_supervisor *s, const char *name, double least) {
  s->phases[s->depth].limit = fmax(case_limit(s->options), least);
  snprintf(s->phases[s->depth].name, sizeof s->phases->name, "%s", name);
  s->deadline = gb_now() + s->phases[s->depth].limit;
}

void gb_supervisor_begin(gb_supervisor *s, const char *phase) {
  s->depth = 0;
  set_phase(s, phase, 0);
}

/* A group of its own keeps Ctrl-C from the worker, and lets its children be killed with it. */
static _Noreturn void become_worker(const gb_supervisor *s, const int *commands, const int *replies,
                                    const int *output) {
  setpgid(0, 0);
  signal(SIGINT, SIG_DFL);
  signal(SIGTERM, SIG_DFL);
  signal(SIGHUP, SIG_DFL);
  int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  dup2(nothing, STDIN_FILENO);
  dup2(output[1], STDOUT_FILENO);
  dup2(output[1], STDERR_FILENO);
  const int unused[] = {nothing, commands[1], replies[0], output[0], output[1]};
  for (size_t i = 0; i < GB_COUNT(unused); i++) close(unused[i]);
  for (size_t i = 0; i < GB_COUNT(s->plan_files); i++) fcntl(fileno(s->plan_files[i]), F_SETFD, 0);
  if (s->in_python)
    gb_become_python(s->options->python, s->options->host->python_worker, commands[0], replies[1]);
  gb_worker_serve(s->options->host, NULL, commands[0], replies[1]);
}

bool gb_supervisor_start(gb_supervisor *s, gb_error *err) {
  int commands[2], replies[2], output[2];
  for (size_t i = 0; i < GB_COUNT(s->plan_files); i++)
    if (!s->plan_files[i] && !(s->plan_files[i] = gb_scratch_file(err))) return false;
  fflush(NULL);
  pid_t pid = pipe2(commands, O_CLOEXEC) || pipe2(replies, O_CLOEXEC) || pipe2(output, O_CLOEXEC)
                  ? -1
                  : fork();
  if (pid < 0) return gb_fail(err, "cannot start a worker: %s", strerror(errno));
  if (!pid) become_worker(s, commands, replies, output);
  setpgid(pid, pid);
  close(commands[0]);
  close(replies[1]);
  close(output[1]);
  s->pid = pid;
  s->commands = fdopen(commands[1], "w");
  s->replies = gb_lines_of_pipe(replies[0]);
  s->output = gb_lines_of_pipe(output[0]);
  s->ruined = false;
  gb_supervisor_command(s, "", "begin",
                        gb_briefing_json(s->options, s->device, s->plan_files, s->no_python));
  set_phase(s, "starting the worker", least_to_start);
  return true;
}

void gb_supervisor_give_up_python(gb_supervisor *s, const gb_error *why) {
  snprintf(
      s->no_python, sizeof s->no_python,
      "cannot run '%.150s', which must be Python 3.10 or later (--python names another): %.200s",
      s->options->python, why->message);
  s->in_python = false;
}

void gb_supervisor_command(gb_supervisor *s, const char *phase, const char *tag, json_t *value) {
  gb_json_write_line(s->commands, tag, value);
  fflush(s->commands);
  gb_supervisor_begin(s, phase);
}

/* Passes on what scripts print, in whole lines unless one grows long or the worker is `ending`. */
static void relay(gb_supervisor *s, bool ending) {
  gb_lines *output = &s->output;
  while (gb_lines_take(output)) {
    fwrite(output->line, 1, output->length, gb_console());
    fputc('\n', gb_console());
  }
  size_t rest = output->buffer.length - output->taken;
  if (!rest || (!ending && rest < 1 << 16)) return;
  fwrite(output->buffer.data + output->taken, 1, rest, gb_console());
  fputc('\n', gb_console());
  output->taken = output->buffer.length;
}

/* Returns the worker's wait status. */
static int bury(gb_supervisor *s) {
  int status = 0;
  kill(-s->pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(s->pid, &status, 0));
  fcntl(s->output.descriptor, F_SETFL, O_NONBLOCK);
  for (int reads = 0; reads < 64 && gb_lines_fill(&s->output); reads++) relay(s, false);
  relay(s, true);
  fclose(s->commands);
  close(s->replies.descriptor);
  close(s->output.descriptor);
  gb_lines_close(&s->replies);
  gb_lines_close(&s->output);
  s->pid = 0;
  return status;
}

void gb_supervisor_kill(gb_supervisor *s) {
  if (s->pid) bury(s);
}

static bool report_death(gb_supervisor *s, gb_error *err) {
  const char *phase = s->phases[s->depth].name;
  int status = bury(s);
  if (WIFEXITED(status))
    return gb_fail_as(err, GB_CRASH, "the worker exited with code %d while %s", WEXITSTATUS(status),
                      phase);
  return gb_fail_as(err, GB_CRASH, "the worker was killed by signal %d (%s) while %s",
                    WTERMSIG(status), strsignal(WTERMSIG(status)), phase);
}

/* Reads more replies. Output comes first, so that it stands before the results that follow it. */
static bool listen_to_worker(gb_supervisor *s, gb_error *err) {
  for (int output = s->output.descriptor;;) {
    if (gb_progress_is_due()) s->notice(s->context, NULL, NULL);
    struct pollfd pipes[] = {
        {s->replies.descriptor, POLLIN}, {output, POLLIN}, {s->alarm ? s->alarm : -1, POLLIN}};
    poll(pipes, GB_COUNT(pipes), 100);
    if (pipes[2].revents) s->notice(s->context, "alarm", NULL);
    if (pipes[1].revents && !gb_lines_fill(&s->output)) output = -1;
    if (pipes[1].revents) {
      relay(s, false);
      fflush(gb_console());
    }
    if (gb_interrupted()) {
      bury(s);
      return gb_fail(err, "interrupted");
    }
    if (pipes[0].revents) return gb_lines_fill(&s->replies) || report_death(s, err);
    if (gb_now() < s->deadline) continue;
    const gb_phase *phase = &s->phases[s->depth];
    bury(s);
    return gb_fail_as(
        err, GB_HANG,
        "%s took more than %g s, so the worker was ended; --case-timeout sets the limit",
        phase->name, phase->limit);
  }
}

/* A first call may compile in a way that cannot be seen, but may as well hang. */
static double least_for(const char *phase) {
  static const char *const by_tools[] = {"compiling", "importing", "sanitizing", NULL};
  if (gb_name_index(by_tools, phase) >= 0) return least_for_a_tool;
  return strcmp(phase, "making a first call") == 0 ? least_for_a_first_call : 0;
}

static bool pass_on(gb_supervisor *s, const char *line) {
  static const char *const tags[] = {"file", "param", "building", "hush", "touch"};
  for (size_t i = 0; i < GB_COUNT(tags); i++) {
    if (!gb_line_after(line, tags[i])) continue;
    json_t *value = gb_json_parse(gb_line_after(line, tags[i]));
    s->notice(s->context, tags[i], value);
    json_decref(value);
    return true;
  }
  return false;
}

/* The clock of a phase stands still while another runs inside it. */
static bool keep_house(gb_supervisor *s, const char *line) {
  const char *body;
  if ((body = gb_line_after(line, "enter"))) {
    s->phases[s->depth].left = s->deadline - gb_now();
    if (s->depth + 1 < (int)GB_COUNT(s->phases)) s->depth++;
    json_t *value = gb_json_parse(body);
    const char *name = json_is_string(value) ? json_string_value(value) : "";
    set_phase(s, name, least_for(name));
    json_decref(value);
  } else if (gb_line_after(line, "leave")) {
    if (s->depth) s->deadline = gb_now() + s->phases[--s->depth].left;
  } else if (gb_line_after(line, "beat")) {
    s->deadline = gb_now() + s->phases[s->depth].limit;
  } else if (gb_line_after(line, "ruined")) {
    s->ruined = true;
  } else {
    return pass_on(s, line);
  }
  return true;
}

const char *gb_supervisor_await(gb_supervisor *s, gb_error *err) {
  for (;;) {
    while (gb_lines_take(&s->replies)) {
      if (keep_house(s, s->replies.line)) continue;
      if (!gb_line_after(s->replies.line, "python")) return s->replies.line;
      bury(s);
      s->in_python = true;
      gb_fail_because(err, GB_CAUSE_RESTART, "the worker was started again in Python");
      return NULL;
    }
    if (!listen_to_worker(s, err)) return NULL;
  }
}

json_t *gb_supervisor_answer(gb_supervisor *s, gb_error *err) {
  const char *line = gb_supervisor_await(s, err);
  if (!line) return NULL;
  json_t *answer = gb_json_parse(gb_line_after(line, "done")),
         *failure = gb_json_parse(gb_line_after(line, "failed"));
  if (!answer)
    gb_fail_as(err, gb_record_status(failure), "%s", gb_json_get_text(failure, "message"));
  if (!answer) err->side = (int)gb_json_get_integer(failure, "side");
  json_decref(failure);
  return answer;
}

void gb_supervisor_dismiss(gb_supervisor *s) {
  if (s->pid) gb_supervisor_command(s, "ending", "quit", NULL);
}

void gb_supervisor_close(gb_supervisor *s) {
  gb_error ended;
  while (s->pid) gb_supervisor_await(s, &ended);
  for (size_t i = 0; i < GB_COUNT(s->plan_files); i++)
    if (s->plan_files[i]) fclose(s->plan_files[i]);
}
