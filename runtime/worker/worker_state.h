/* What the files of the worker share. */
#pragma once

#include "runtime/core/lines.h"
#include "runtime/suite/plan_file.h"
#include "runtime/suite/space.h"
#include "runtime/worker/protocol.h"

/* A script as it is now, or as it was in another revision. */
typedef struct {
  gb_context context;
  char *path, *name; /* of the script */
  gb_script *script;
  GB_LIST(gb_plan) plans;
  gb_plan_file plan_file;
  gb_group_search search; /* the latest */
  gb_strings sources;     /* what the script has read */
  const char *folder;     /* the working one; NULL if there is only this version */
} gb_version;

typedef struct {
  const gb_script_host *host;
  gb_briefing briefing;
  const gb_options *options; /* the briefing's */
  gb_lines commands;
  FILE *replies;
  gb_version versions[2], *at; /* the new and the old, and the one that the command is for */
  bool records_follow, has_idled;
  bool has_built, hushed; /* in this script; in this case, since its last build */
  gb_strings params, old_defines;
  double last_beat, to_beat;
} gb_worker;

static inline bool gb_worker_is_at_old(const gb_worker *w) { return w->at != w->versions; }

/* notices.c: what the worker tells its supervisor unasked. */

/* Takes the reference to `value`. */
void gb_worker_say(gb_worker *w, const char *tag, json_t *value);
/* What the worker lends to its scripts, but for the device. */
gb_context gb_worker_context(gb_worker *w, struct gb_interpreter *interpreter);
