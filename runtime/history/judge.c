/* Finds each track's shifts, and which of them matter now. */
#include "runtime/history/history.h"

const char *const gb_standing_names[] = {"steady", "faster", "undone", "gone", "old", "stands"};

/* Numbers the runs of one device from 1, and returns how many there are. A run goes on until some
 * track is measured again, so its shards count once. */
static size_t number_runs(const gb_history *history, size_t device, size_t *runs) {
  size_t count = history->files.count, run = 1, start = 0;
  /* For each file, one past the latest earlier file with which it shares a track. */
  size_t *shared = gb_alloc(count, sizeof(size_t));
  GB_EACH (track, history->tracks) {
    const gb_history_point *points = track->points.items;
    for (size_t i = 1; track->device == device && i < track->points.count; i++)
      if (shared[points[i].file] <= points[i - 1].file)
        shared[points[i].file] = points[i - 1].file + 1;
  }
  for (size_t i = 0; i < count; i++) {
    if (shared[i] > start) {
      run++;
      start = i;
    }
    runs[i] = run;
  }
  free(shared);
  return run;
}

/* A track is gone when it has been away for longer than it ever was before. */
static void place_in_time(gb_history_track *track, const size_t *runs, size_t last_run,
                          size_t recent) {
  size_t longest_gap = 2, run = 0;
  for (size_t i = 0; i < track->points.count; i++) {
    size_t now = runs[track->points.items[i].file];
    if (i && now - run > longest_gap) longest_gap = now - run;
    if (last_run - now >= recent) track->first_recent = i + 1;
    run = now;
  }
  track->gone = last_run - run > longest_gap;
}

gb_standing gb_standing_of(const gb_history_track *track, const gb_shift *shift) {
  if (shift->size < 0) return GB_FASTER_RUNS;
  if (shift->undone) return GB_UNDONE;
  if (track->gone) return GB_GONE;
  return shift->to < track->first_recent ? GB_OLD : GB_STANDS;
}

static void find_shifts(gb_history_track *track, double tolerance) {
  size_t count = track->points.count;
  double *values = gb_alloc(count, sizeof(double));
  for (size_t i = 0; i < count; i++) values[i] = log(track->points.items[i].seconds);
  track->trend = gb_trend_of(values, count, tolerance);
  track->shifts = gb_shifts_of(&track->trend, values, count, tolerance);
  const gb_segment *last = &track->trend.segments.items[track->trend.segments.count - 1];
  double above = values[count - 1] - gb_segment_at(last, (double)count - 1);
  if (track->trend.trailing && above > tolerance && !track->gone) track->unconfirmed = above;
  free(values);
  GB_EACH (shift, track->shifts) {
    gb_standing standing = gb_standing_of(track, shift);
    double size = fabs(shift->size);
    if (standing < track->standing || (standing == track->standing && size < track->worst))
      continue;
    track->standing = standing;
    track->worst = size;
  }
}

static int worst_first(const void *a, const void *b) {
  const gb_history_track *x = a, *y = b;
  if (x->standing != y->standing) return x->standing < y->standing ? 1 : -1;
  if (x->worst != y->worst) return x->worst < y->worst ? 1 : -1;
  if (x->unconfirmed != y->unconfirmed) return x->unconfirmed < y->unconfirmed ? 1 : -1;
  int order = 0;
  for (int part = 0; !order && part < GB_NAME_PARTS; part++)
    order = strverscmp(gb_track_name(x, part), gb_track_name(y, part));
  return order;
}

void gb_history_judge(gb_history *history) {
  size_t *runs = gb_alloc(history->files.count, sizeof(size_t));
  for (size_t device = 0; device < history->devices.count; device++) {
    size_t last_run = number_runs(history, device, runs);
    GB_EACH (track, history->tracks) {
      if (track->device != device) continue;
      place_in_time(track, runs, last_run, (size_t)history->recent);
      find_shifts(track, log1p(history->tolerance / 100));
      history->standing += track->standing == GB_STANDS;
    }
  }
  free(runs);
  qsort(history->tracks.items, history->tracks.count, sizeof(gb_history_track), worst_first);
}
