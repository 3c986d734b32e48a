/* Finds each track's shifts, and which of them matter now. */
#include "runtime/history/history.h"

const char *const gb_standing_names[] = {"steady", "faster", "undone", "gone", "old", "stands"};

/* Numbers the runs of one device from 1, and leaves 0 for a file without that device. A run goes on
 * until some track is measured again, so its shards count once. */
static void number_runs(const gb_history *history, size_t device, size_t *runs) {
  size_t count = history->files.count, run = 1, start = 0;
  /* For each file, one past the latest earlier file with which it shares a track. */
  size_t *shared = gb_alloc(count, sizeof(size_t));
  memset(runs, 0, count * sizeof *runs);
  GB_EACH (track, history->tracks) {
    const gb_history_point *points = track->points.items;
    for (size_t i = 0; track->device == device && i < track->points.count; i++) {
      runs[points[i].file] = 1;
      if (i && shared[points[i].file] <= points[i - 1].file)
        shared[points[i].file] = points[i - 1].file + 1;
    }
  }
  for (size_t i = 0; i < count; i++) {
    if (shared[i] > start) {
      run++;
      start = i;
    }
    if (runs[i]) runs[i] = run;
  }
  free(shared);
}

/* Whether a run would have measured a track of this script, which the `last` run to have it did. */
static bool asks_for(const gb_history_request *run, const gb_history_request *last,
                     const char *script) {
  bool same_folders = run->folders == last->folders && (run->folders || !run->scripts.count);
  return run->defines == last->defines && (!run->narrowing || run->narrowing == last->narrowing) &&
         (same_folders || gb_strings_find(&run->scripts, script) >= 0);
}

/* How many runs after one file, and before another, asked for the track in vain. */
static int64_t count_absences(const gb_history *history, const gb_history_track *track,
                              const size_t *runs, size_t after, size_t before) {
  const gb_history_file *files = history->files.items;
  size_t counted = runs[after];
  int64_t count = 0;
  for (size_t i = after + 1; i < before; i++) {
    if (runs[i] <= counted ||
        !asks_for(&files[i].request, &files[after].request, gb_track_name(track, GB_OF_SCRIPT)))
      continue;
    counted = runs[i];
    count++;
  }
  return count;
}

/* A track that has had gaps may have longer ones, as at a weekend. */
static bool is_gone(const gb_history *history, const gb_history_track *track, const size_t *runs) {
  const gb_history_point *points = track->points.items;
  size_t last = track->points.count - 1;
  int64_t longest = 0,
          absences = count_absences(history, track, runs, points[last].file, history->files.count);
  for (size_t i = 0; absences > 2 && i < last; i++)
    longest =
        gb_max(longest, count_absences(history, track, runs, points[i].file, points[i + 1].file));
  return absences > 2 + 3 * longest;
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
    number_runs(history, device, runs);
    GB_EACH (track, history->tracks) {
      if (track->device != device) continue;
      track->first_recent = (size_t)gb_max((int64_t)track->points.count - history->recent, 0);
      track->gone = is_gone(history, track, runs);
      find_shifts(track, log1p(history->tolerance / 100));
      history->standing += track->standing == GB_STANDS;
    }
  }
  free(runs);
  qsort(history->tracks.items, history->tracks.count, sizeof(gb_history_track), worst_first);
}
