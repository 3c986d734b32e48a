/* What each verb does. Each returns the exit code; `baseline` may be NULL. */
#pragma once

#include "runtime/suite/baseline.h"
#include "runtime/supervisor/options.h"
#include "runtime/supervisor/scripts.h"

/* saved.c */
int gb_verb_report(const gb_options *options);
int gb_verb_compare(const gb_options *options);
/* Merges the shards' files, and concludes. `*saved` is as gb_conclude has it. */
int gb_verb_merge(const gb_options *options, const gb_strings *paths, gb_baseline *baseline,
                  bool *saved);

/* history.c */
int gb_verb_history(const gb_options *options);

/* devices.c */
int gb_verb_devices(void);
/* Replaces `all` by the GPUs that there are. */
bool gb_expand_devices(gb_options *options, gb_error *err);

/* watch.c */
int gb_verb_watch(const gb_options *options, const gb_script_files *scripts);

/* spread.c */
int gb_run_on_devices(const gb_options *options, const gb_script_files *scripts,
                      gb_baseline *baseline);

/* submit.c */
int gb_verb_submit(const gb_options *options, gb_baseline *baseline);
