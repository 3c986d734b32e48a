/* A history as a person reads it: each device's changed tracks, worst first. */
#include "runtime/history/history.h"

#include "runtime/core/units.h"
#include "runtime/report/colors.h"

typedef struct {
  FILE *out;
  const gb_style *style;
  const gb_history *history;
} screen;

static const struct {
  const char *color, *words;
} standings[] = {
    [GB_FASTER_RUNS] = {GREEN, "faster"},
    [GB_UNDONE] = {DIM, "slower, since undone"},
    [GB_GONE] = {DIM, "slower, no longer measured"},
    [GB_OLD] = {YELLOW, "slower, not recent"},
    [GB_STANDS] = {RED, "slower, still stands"},
};

/* Frees the line. A path in it need not be UTF-8. */
static void say_line(const screen *s, const char *color, char *line) {
  json_t *valid = gb_json_text(line);
  gb_terminal_say(s->out, s->style, color, json_string_value(valid), NULL);
  fputc('\n', s->out);
  json_decref(valid);
  free(line);
}

static const char *plural(size_t count) { return count == 1 ? "" : "s"; }

static const gb_history_file *file_at(const screen *s, const gb_history_track *track,
                                      size_t point) {
  return &s->history->files.items[track->points.items[point].file];
}

/* The commit, and the file where that does not tell the two ends apart. */
static void add_end(gb_text *text, const gb_history_file *file, const gb_history_file *other) {
  if (!*file->commit)
    gb_text_add(text, file->path);
  else if (strncmp(file->commit, other->commit, 12) == 0)
    gb_text_printf(text, "%.40s (%s)", file->commit, file->path);
  else
    gb_text_printf(text, "%.12s", file->commit);
}

static void say_shift(const screen *s, const gb_history_track *track, const gb_shift *shift) {
  gb_standing standing = gb_standing_of(track, shift);
  if (s->style->quiet && standing != GB_STANDS) return;
  const gb_history_file *from = file_at(s, track, shift->from), *to = file_at(s, track, shift->to);
  gb_text line = {0};
  gb_text_printf(&line, "    %-5s %+7.2f %%  %s → %s  between ", shift->is_drift ? "drift" : "step",
                 100 * expm1(shift->size), gb_seconds_text(exp(shift->before)).text,
                 gb_seconds_text(exp(shift->before + shift->size)).text);
  add_end(&line, from, to);
  gb_text_add(&line, " and ");
  add_end(&line, to, from);
  size_t runs = shift->to - shift->from;
  if (shift->is_drift)
    gb_text_printf(&line, ", %+.3f %% a run over %zu run%s",
                   100 * expm1(shift->size / (double)runs), runs, plural(runs));
  gb_text_printf(&line, "  %s", standings[standing].words);
  say_line(s, standings[standing].color, line.data);
}

static void say_track(const screen *s, const gb_history_track *track) {
  say_line(s, PLAIN,
           gb_format("  %s › %s  (%s; %s; timer: %s)", gb_track_name(track, GB_OF_SCRIPT),
                     gb_track_name(track, GB_OF_ID), gb_track_name(track, GB_OF_NAME),
                     gb_track_name(track, GB_OF_MODE), gb_track_name(track, GB_OF_TIMER)));
  GB_EACH (shift, track->shifts) say_shift(s, track, shift);
  if (track->unconfirmed > 0 && !s->style->quiet)
    say_line(s, DIM,
             gb_format("    last  %+7.2f %%  in %s  unconfirmed", 100 * expm1(track->unconfirmed),
                       file_at(s, track, track->points.count - 1)->path));
}

static void say_device(const screen *s, size_t device) {
  bool named = false;
  GB_EACH (track, s->history->tracks) {
    bool shown = s->style->quiet ? track->standing == GB_STANDS
                                 : track->shifts.count || track->unconfirmed > 0;
    if (track->device != device || !shown) continue;
    if (!named) say_line(s, BOLD, gb_strdup(s->history->devices.items[device]));
    named = true;
    say_track(s, track);
  }
  if (named) fputc('\n', s->out);
}

static void say_summary(const screen *s) {
  const gb_history *h = s->history;
  size_t in_git = 0, steps = 0, drifts = 0;
  GB_EACH (file, h->files) in_git += file->rank > 0;
  GB_EACH (track, h->tracks)
    GB_EACH (shift, track->shifts) ++*(shift->is_drift ? &drifts : &steps);
  if (!s->style->quiet)
    say_line(s, PLAIN,
             gb_format("%zu step%s and %zu drift%s in %zu series, from %zu file%s (%zu ordered by "
                       "commit, %zu by time)",
                       steps, plural(steps), drifts, plural(drifts), h->tracks.count,
                       h->files.count, plural(h->files.count), in_git, h->files.count - in_git));
  if (h->standing)
    say_line(s, RED, gb_format("A recent slowdown still stands in %zu series", h->standing));
  else if (!s->style->quiet)
    say_line(s, GREEN, gb_strdup("No recent slowdown stands"));
}

void gb_history_print_bad_files(FILE *out, const gb_history *history, const gb_style *style) {
  for (size_t i = 0; i < history->bad_paths.count; i++)
    say_line(&(screen){out, style, history}, YELLOW,
             gb_format("warning: passed over %s: %s", history->bad_paths.items[i],
                       history->bad_reasons.items[i]));
}

void gb_history_print(FILE *out, const gb_history *history, const gb_style *style) {
  screen s = {out, style, history};
  for (size_t i = 0; i < history->devices.count; i++) say_device(&s, i);
  say_summary(&s);
}
