/* What the files of the worker share. */
#pragma once

#include "runtime/core/lines.h"
#include "runtime/suite/plan_file.h"
#include "runtime/suite/space.h"
#include "runtime/worker/worker.h"

typedef struct {
  const gb_script_host *host;
  gb_lines requests;
  FILE *replies;
  gb_request request; /* that is being served */
  gb_context context;
  char *path, *name; /* of the script */
  gb_script *script;
  GB_LIST(gb_plan) plans;
  gb_plan_file plan_file;
  gb_group_search search; /* the latest */
  int64_t trials;         /* that it has been told of */
  json_t *sources;        /* as keys: what the script has read */
  bool records_follow, has_idled;
  bool has_built, is_quiet; /* in this script; in this case, since its last build */
  gb_strings params;
  double last_sign_of_life;
} gb_worker;

static inline const gb_plan *gb_worker_plan(const gb_worker *w) {
  return &w->plans.items[w->request.bench];
}

/* Waits for the device, so that a fault is blamed on the work that caused it. */
bool gb_worker_finish(gb_worker *w, gb_error *err);
/* Finishes the work, and sends the answer, or the error unless it is `ok`. */
void gb_worker_answer(gb_worker *w, bool ok, gb_answer answer, const gb_error *err);

/* cases.c: each serves the request of its name. */
void gb_serve_run(gb_worker *w);
void gb_serve_list(gb_worker *w);
void gb_serve_after(gb_worker *w);
void gb_serve_rematch(gb_worker *w);

/* notices.c: a context, but for its device and settings, that tells the supervisor what happens. */
gb_context gb_worker_context(gb_worker *w);

/* sanitize.c: proves the case again under compute-sanitizer, in a gbrun of its own. A finding makes
 * the record `wrong`, or is added to its message if it has failed already. */
void gb_sanitize(const gb_worker *w, const char *id, gb_record *record);
