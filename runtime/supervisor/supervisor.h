/* The supervisor's hold on one worker: starting it, commanding it, and ending it when a phase runs
 * past its deadline. The supervisor itself touches neither CUDA nor Lua. */
#pragma once

#include "runtime/worker/protocol.h"

#include <sys/types.h>

typedef struct {
  char name[64];
  double limit, left; /* `left` is what remained when a phase began inside it */
} gb_phase;

/* The owner sets the fields up to `alarm`, and zeroes the rest. */
typedef struct {
  const gb_options *options;
  int device;
  /* Told of the worker's notices, and with a NULL tag whenever the progress line is due. */
  void (*notice)(void *context, const char *tag, json_t *value);
  void *context;
  int alarm; /* if not 0, a descriptor that gives the notice "alarm" when it can be read */

  pid_t pid; /* 0 while there is no worker */
  FILE *commands;
  gb_lines replies, output;
  FILE *plan_files[2]; /* that each worker inherits: see briefing.h */
  bool ruined;
  bool in_python;      /* the next worker is to start there */
  char no_python[512]; /* why one could not */
  gb_phase phases[4];
  int depth;
  double deadline;
} gb_supervisor;

/* Forks, and does not wait: the worker's first answer is its device. */
bool gb_supervisor_start(gb_supervisor *s, gb_error *err);

/* After a worker failed to start in Python: the next is a plain one, which is told why. */
void gb_supervisor_give_up_python(gb_supervisor *s, const gb_error *why);

/* Starts the clock of a phase, such as "loading the script". */
void gb_supervisor_begin(gb_supervisor *s, const char *phase);
/* Begins a phase with a command, and takes the reference to `value`. */
void gb_supervisor_command(gb_supervisor *s, const char *phase, const char *tag, json_t *value);

/* The next line that is for the caller. NULL, with the worker gone, if it crashed, hung or asked
 * for Python, or the run was interrupted. */
const char *gb_supervisor_await(gb_supervisor *s, gb_error *err);
/* The value of `done`, which the caller releases; NULL after `failed` too. */
json_t *gb_supervisor_answer(gb_supervisor *s, gb_error *err);

/* Asks an idle worker to end, and does not wait. */
void gb_supervisor_dismiss(gb_supervisor *s);
/* Waits for a dismissed worker, and frees what was kept for the next. */
void gb_supervisor_close(gb_supervisor *s);
/* Ends the worker, if there is one, and its children. */
void gb_supervisor_kill(gb_supervisor *s);
