/* The command line. */
#pragma once

#include "runtime/report/report.h"
#include "runtime/suite/plan.h"

typedef enum {
  GB_RUN,
  GB_LIST_CASES,
  GB_CHECK,
  GB_COMPARE,
  GB_REPORT,
  GB_MERGE,
  GB_SUBMIT,
  GB_DEVICES,
  GB_HISTORY,
  GB_WATCH,
  GB_EXPLAIN_CASES /* once parsed, it is GB_RUN with `explain` */
} gb_verb;

/* Any other device is a GPU's ordinal. */
enum {
  GB_DEFAULT_DEVICE = -3,
  GB_ALL_GPUS = -2,
  GB_THE_CPU = -1,
  GB_MAX_DEVICES = 64,
  GB_MAX_JOBS = 256,
  GB_MAX_SHARDS = 1000
};

/* It borrows from argv. */
typedef struct {
  const gb_script_host *host;
  char **argv;
  uint64_t run; /* tells this run of the program from others */
  gb_verb verb;
  bool help, version;
  gb_strings inputs;

  gb_selection selection;
  gb_strings defines;
  GB_LIST(int) devices;
  bool spread;
  int64_t shard, shards; /* 0 shards: the run is whole */
  int64_t seed;
  gb_measure_options measure;
  const char *python;
  int64_t jobs; /* 0 if it was not given */
  int sm;       /* what `check` compiles for */
  bool family;

  double case_timeout; /* 0 if it was not given */
  bool guard, fail_fast, resume;
  bool sanitize, under_sanitizer; /* the second is of the run that the first starts */
  bool explain, sass;
  const char *keep_wrong;
  const char *baseline, *against;
  const struct gb_revision *revision; /* what `against` names, once it is found */
  double tolerance;
  bool has_tolerance, fail_on_missing;
  const char *outputs[GB_REPORT_COUNT];
  gb_style style;
  enum { GB_COLOR_AUTO, GB_COLOR_ALWAYS, GB_COLOR_NEVER } color;

  int64_t recent; /* how many of the last runs of a history count as recent */

  int64_t array_size;
  gb_strings sbatch;

  /* Options as shell words: those that shape a case, and those that pick among the cases. */
  gb_text shaping, picking;
  gb_strings setting_up; /* as arguments: those that shape a case before it is measured */
} gb_options;

/* Free the options even after a failure. */
bool gb_options_parse(gb_options *options, int argc, char **argv, gb_error *err);
void gb_options_free(gb_options *options);
void gb_print_help(FILE *out);

static inline bool gb_is_standard_output(const char *path) {
  return path && (strcmp(path, "-") == 0 || strcmp(path, "stdout") == 0);
}

/* Whether some of the scripts' cases are left out by choice. */
static inline bool gb_options_select(const gb_options *options) {
  return options->selection.benchmarks.count || options->selection.axes.count ||
         options->selection.cases.count;
}
