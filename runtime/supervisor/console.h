/* What the process shares with the person running it: the stream for text, the progress line, and
 * interrupts. */
#pragma once

#include "runtime/supervisor/options.h"

/* Also decides whether the options' style has colour. */
void gb_console_open(gb_options *options);

/* Standard output, unless a report or a list goes there. Asking for it clears the progress line. */
FILE *gb_console(void);

/* Whether a progress line can be shown, and the last one is old enough to replace. */
bool gb_progress_is_due(void);
void gb_progress_show(const char *text);
void gb_progress_disable(void);

/* The signal that asked the run to end, or 0. */
int gb_interrupted(void);
/* Ends a run as an interrupt does, but can be taken back. */
void gb_cancel(bool cancel);

/* Prints the error, and returns the exit code for it. */
int gb_complain(const gb_error *err);
/* A line on standard error, with no control character of the text's. */
void gb_say_aside(const char *label, const char *text);
