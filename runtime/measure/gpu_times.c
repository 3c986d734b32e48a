#include "runtime/measure/gpu_times.h"

#include "runtime/measure/period.h"

/* Between two launches that the host has queued in time. */
static const double usual_gap = 1e-6;

/* Events add about 3 µs of their own, and more around a copy or a graph. */
static const double events_overhead = 12e-6;

enum { INTERVALS_FOR_A_TICK = 64, LOOKS_FOR_WORK = 3 };

/* A side that waits for the GPU has the host's time between its launches, which a held one has not.
 * Code that is not trusted keeps it, as it could do its work there. */
static bool omits_host(const gb_sampler *sampler, const gb_track *track) {
  gb_habits *habits = &track->side->workload->habits;
  if (track->held || sampler->options->strict) return false;
  for (const gb_track *other = sampler->tracks; other < sampler->tracks + sampler->count; other++)
    habits->omits_host |= other->held || other->side->workload->habits.overflows;
  return habits->omits_host;
}

static void note_interval(gb_sampler *sampler, double seconds) {
  if (sampler->intervals.count < INTERVALS_FOR_A_TICK) gb_list_push(&sampler->intervals, seconds);
}

/* Samples may all be of one length. The pauses between them are not, and show the timer's step. */
static bool read_events(gb_sampler *sampler, size_t slot, double *seconds, gb_error *err) {
  gb_device *device = sampler->device;
  int first = 2 * (int)slot;
  double pause;
  if (!device->timing->elapsed(device, first, first + 1, seconds, err)) return false;
  if (sampler->timer != GB_TIMER_EVENTS || !slot ||
      sampler->intervals.count >= INTERVALS_FOR_A_TICK)
    return true;
  if (!device->timing->elapsed(device, first - 1, first, &pause, err)) return false;
  note_interval(sampler, pause);
  return true;
}

bool gb_read_sample(gb_sampler *sampler, size_t slot, gb_marks marks, gb_issued issued,
                    gb_error *err) {
  gb_track *track = gb_sampler_track_at(sampler, slot);
  gb_habits *habits = &track->side->workload->habits;
  double seconds, calls = (double)track->calls;
  if (!read_events(sampler, slot, &seconds, err)) return false;
  gb_span span = sampler->traced ? gb_attribute(&sampler->activities, marks, track, false)
                                 : (gb_span){1, .hash = issued.launches};
  if (!span.count && (track->graph || habits->escapes_trace))
    habits->escapes_trace = true;
  else if (!span.count && !track->audit.failures && !sampler->once)
    return gb_no_gpu_work(track, err);
  habits->most_launches = gb_max(habits->most_launches, (int64_t)span.count);
  if (!sampler->batches) gb_note_launches(track, span.hash);
  gb_list_push(&track->host_times, issued.host_seconds / calls);
  /* Events do not see other streams. */
  if (track->other_streams) seconds = fmax(seconds, span.seconds);
  if (sampler->timer == GB_TIMER_CUPTI) {
    double gap = habits->queued_gap;
    gb_list_push(&track->event_times, seconds / calls);
    track->unseen_calls += !sampler->once && seconds > 1.01 * span.seconds + events_overhead +
                                                           (track->held ? 0 : issued.with_events);
    seconds = span.seconds;
    if (omits_host(sampler, track))
      seconds -= gb_idle_beyond(&sampler->activities, marks, gap ? gap : usual_gap);
  }
  note_interval(sampler, seconds);
  gb_list_push(&track->times, seconds / calls);
  return true;
}

typedef enum { NOTHING, EMPTY_KERNEL, ONE_CALL } filling;

static bool queue(gb_sampler *sampler, gb_track *track, filling what, gb_error *err) {
  if (what == ONE_CALL) return gb_sampler_call(sampler, track, GB_CALL_PLAIN, err);
  return what == NOTHING || sampler->device->timing->fence(sampler->device, err);
}

/* The least of a few times between two events behind a hold. It stops at one of `enough` or less.
 * It is NaN if a hold broke, as the host's time is then in it. */
static bool least_between_events(gb_sampler *sampler, gb_track *track, filling what, double enough,
                                 double *least, gb_error *err) {
  gb_device *device = sampler->device;
  const gb_timing_ops *timing = device->timing;
  double seconds;
  *least = INFINITY;
  for (int i = 0; *least > enough && i < LOOKS_FOR_WORK; i++) {
    if ((what == ONE_CALL && !gb_workload_prepare(track->side->workload, err)) ||
        !timing->hold(device, gb_hold_patience(sampler, track, 0), err))
      return false;
    bool ok = timing->record_event(device, 0, err) && queue(sampler, track, what, err) &&
              timing->record_event(device, 1, err),
         kept = timing->release(device);
    if (!ok || !device->ops->synchronize(device, err) ||
        !timing->elapsed(device, 0, 1, &seconds, err))
      return false;
    *least = kept ? fmin(*least, seconds) : NAN;
  }
  return true;
}

bool gb_look_for_untraced_work(gb_sampler *sampler, gb_track *track, gb_span *span, gb_error *err) {
  double least;
  if (!least_between_events(sampler, track, ONE_CALL, events_overhead, &least, err)) return false;
  if (!(least > events_overhead)) return true;
  track->side->workload->habits.escapes_trace = true;
  *span = (gb_span){1, least};
  return true;
}

/* A call is nearer to nothing than to an empty kernel. Loading that kernel would break a hold. */
bool gb_events_see_work(gb_sampler *sampler, gb_track *track, gb_error *err) {
  double nothing, kernel, call;
  if (!queue(sampler, track, EMPTY_KERNEL, err) ||
      !least_between_events(sampler, track, NOTHING, 0, &nothing, err) ||
      !least_between_events(sampler, track, EMPTY_KERNEL, 0, &kernel, err) ||
      !least_between_events(sampler, track, ONE_CALL, (nothing + kernel) / 2, &call, err))
    return false;
  return !(nothing < kernel && call < (nothing + kernel) / 2) ||
         gb_fail(err,
                 "a call of '%s' put no work on the stream that is timed, and without CUPTI gbrun "
                 "cannot see other streams; to time the call until the GPU is idle, use mode = "
                 "\"host\"",
                 track->side->name);
}

/* Another process's turn on the GPU can fall between an event and a launch, now and then. */
static bool escapes_trace(const gb_track *track) {
  int64_t period = gb_max(track->side->workload->habits.period, 1);
  return track->side->workload->habits.escapes_trace ||
         (track->unseen_calls >= 4 && 2 * period * track->unseen_calls > track->traced_calls);
}

void gb_choose_timer(gb_sampler *sampler) {
  bool stays = gb_measure_option_given(sampler->options, "timer"), some = false;
  for (gb_track *track = sampler->tracks;
       sampler->timer == GB_TIMER_CUPTI && track < sampler->tracks + sampler->count; track++) {
    if (!escapes_trace(track)) continue;
    some = track->side->workload->habits.escapes_trace = true;
    gb_strings_note(&sampler->conditions.warnings,
                    "%s, because CUPTI has no record of some of the time that '%s' takes, as with "
                    "the turns of a graph's loop",
                    stays ? "the time is too short" : "timed with events, which add about 3 µs",
                    track->side->name);
  }
  if (!some || stays) return;
  sampler->timer = GB_TIMER_EVENTS;
  sampler->intervals.count = 0;
  for (gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++) {
    GB_EACH (time, track->event_times) track->times.items[time_index] = *time;
    track->event_times.count = 0;
  }
}
