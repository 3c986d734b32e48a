/* Many results files as series of medians, and how each series changed. Add the files, order them,
 * judge them, and then write reports. The history owns everything in it. */
#pragma once

#include "runtime/history/medians.h"
#include "runtime/history/shifts.h"
#include "runtime/report/report.h"

enum { GB_HISTORY_FORMAT = 1 };

typedef struct {
  char *path, *commit, *started; /* the last two may be empty */
  double time;
  bool is_shard;
  gb_history_request request;
  size_t id;   /* what points call it until the files are ordered */
  size_t rank; /* rises in git's order; 0 if git does not know the commit */
} gb_history_file;

typedef struct {
  size_t file;
  double seconds;
} gb_history_point;

enum { GB_OF_DEVICE, GB_OF_SCRIPT, GB_OF_ID, GB_OF_NAME, GB_OF_MODE, GB_OF_TIMER, GB_NAME_PARTS };

/* In rising order of concern. */
typedef enum { GB_STEADY, GB_FASTER_RUNS, GB_UNDONE, GB_GONE, GB_OLD, GB_STANDS } gb_standing;

typedef struct {
  char *key; /* the parts of its name, each ended by a NUL */
  size_t device;
  GB_LIST(gb_history_point) points;
  gb_trend trend;
  gb_shifts shifts;
  size_t first_recent; /* a point */
  bool gone;
  double unconfirmed; /* how much slower than the trend the last run is, if it stands out; or 0 */
  gb_standing standing;
  double worst; /* the largest shift of that standing */
} gb_history_track;

typedef struct {
  double tolerance; /* a percentage */
  int64_t recent;
  GB_LIST(gb_history_file) files;
  gb_strings bad_paths, bad_reasons, devices;
  GB_LIST(gb_history_track) tracks; /* worst first, once judged */
  json_t *positions;                /* of the tracks by key, until they are judged */
  size_t standing;                  /* how many tracks have a recent slowdown that stands */
} gb_history;

/* `modified` stands in for the time of a file that does not say when it started. */
void gb_history_add(gb_history *history, const char *path, double modified,
                    const gb_medians *medians);
void gb_history_pass_over(gb_history *history, const char *path, const char *reason);
void gb_history_free(gb_history *history);
const char *gb_track_name(const gb_history_track *track, int part);

/* order.c: asks the git of each folder, and follows the one that knows the most commits. */
void gb_history_order(gb_history *history, const gb_strings *folders);

/* judge.c */
void gb_history_judge(gb_history *history);
gb_standing gb_standing_of(const gb_history_track *track, const gb_shift *shift);
extern const char *const gb_standing_names[];

/* data.c and terminal.c. Write errors are left on the stream. */
void gb_history_write_json(FILE *out, const gb_history *history);
void gb_history_write_html(FILE *out, const gb_history *history);
void gb_history_print(FILE *out, const gb_history *history, const gb_style *style);
void gb_history_print_bad_files(FILE *out, const gb_history *history, const gb_style *style);
