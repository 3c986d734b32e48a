/* The worker as a shared object, which the user's Python interpreter loads and runs. */
#include "bindings/lua/interpreter.h"

#include "runtime/worker/worker.h"

#define EXPORTED __attribute__((visibility("default")))

static gb_interpreter python;

EXPORTED _Noreturn void gb_hosted_serve(int requests, int replies,
                                        const char *(*ask)(const char *)) {
  python.ask = ask;
  gb_worker_serve(&gb_lua_host, &python, requests, replies);
}

/* These are for while a request is being served. */

EXPORTED void gb_hosted_phase(const char *name) { gb_report_phase(python.asking->progress, name); }
EXPORTED void gb_hosted_alive(void) { gb_report_progress(python.asking->progress); }

/* Declares a parameter, and returns what -D gives it, or NULL. */
EXPORTED const char *gb_hosted_param(const char *name) {
  python.asking->declares_param(python.asking->events.context, name);
  return gb_context_define(python.asking, name);
}
