#include "runtime/measure/measure.h"

#include "runtime/core/clock.h"
#include "runtime/measure/counters.h"
#include "runtime/measure/energy.h"
#include "runtime/measure/period.h"
#include "runtime/measure/probe.h"
#include "runtime/measure/rest.h"
#include "runtime/measure/stopping.h"
#include "runtime/verify/returns.h"

/* No round of samples is planned to take longer, so that time bounds are kept. */
static const double longest_round = 0.1;

static size_t samples_taken(const gb_sampler *sampler) { return sampler->tracks[0].times.count; }

enum { SAMPLES_OF_A_LOSER = 4 };

/* Of a contrast it is the second side that is tuned. A rule that counts samples gets them. */
static const gb_track *challenger(const gb_measurement *m, const gb_sampler *sampler) {
  bool may_lose = m->to_beat && !m->should_stop && !m->options.rule->exact &&
                  !gb_measure_option_given(&m->options, "min_samples") &&
                  (!m->device->gpu || sampler->mode == m->options.modes.items[0]);
  return may_lose ? &sampler->tracks[sampler->count > 1] : NULL;
}

static bool has_lost(const gb_measurement *m, const gb_sampler *sampler) {
  const gb_track *track = challenger(m, sampler);
  bool lost = track && track->times.count >= SAMPLES_OF_A_LOSER;
  for (size_t i = 0; lost && i < track->times.count; i++) lost = track->times.items[i] > m->to_beat;
  return lost;
}

static size_t blocks_for_next_round(const gb_measurement *m, const gb_sampler *sampler,
                                    double seconds_left) {
  const gb_measure_options *options = &m->options;
  double taken = (double)samples_taken(sampler), per_block = (double)gb_samples_per_block(sampler);
  double least = (double)options->min_samples, wanted = fmax(least - taken, fmax(6, taken / 2));
  const gb_track *tuned = challenger(m, sampler);
  if (tuned && taken < SAMPLES_OF_A_LOSER && tuned->call_seconds > m->to_beat) {
    wanted = SAMPLES_OF_A_LOSER - taken;
  } else if (m->should_stop) {
    wanted = fmax(least - taken, fmax(least, taken / 8));
  } else if (options->rule->exact) {
    wanted = fmax(least, (double)options->target_samples) - taken;
  } else if (taken < least) {
    /* Two samples for each batch of the interval, and up to eight where they come cheap. */
    wanted = fmax(
        wanted, fmax(12 - taken, fmin(48, 6 * floor(250e-6 * per_block / sampler->block_seconds))));
  }
  double affordable = fmin(longest_round, seconds_left) / sampler->block_seconds;
  return (size_t)fmax(1, fmin(ceil(fmin(wanted, GB_MAX_SAMPLES - taken) / per_block), affordable));
}

static bool rule_is_met(const gb_measurement *m, const gb_sampler *sampler, size_t seen, bool *met,
                        gb_error *err) {
  *met = true;
  for (size_t i = 0; *met && i < sampler->count; i++) {
    const gb_track *track = &sampler->tracks[i];
    if (!m->should_stop) {
      double finest =
          fmax(gb_sampler_bias(sampler, track) / 2, gb_sampler_placement_error(sampler, track));
      *met = m->options.rule->is_met(&m->options,
                                     &(gb_samples){track->times.items, track->times.count, seen,
                                                   fmax(gb_sampler_tick(sampler, track), finest)});
      continue;
    }
    gb_summary *summary = gb_summary_of(sampler, track, m->tolerance, "");
    bool ok = m->should_stop(m->context, summary, met, err);
    gb_summary_release(summary);
    if (!ok) return false;
  }
  return true;
}

/* A speed-up this near to the tolerance falls on either side of it from run to run. */
static bool is_borderline(const gb_measurement *m, double half_width) {
  return half_width > 0 && half_width <= m->tolerance / 3 && !m->gate &&
         !gb_measure_option_given(&m->options, "timeout");
}

/* Whether every side has a verdict or is borderline, and whether every speed-up is as precise as a
 * time must be. */
static void judge_contrast(const gb_measurement *m, const gb_sampler *sampler, bool *clear,
                           bool *precise) {
  *clear = true;
  *precise = sampler->count > 1;
  for (size_t i = 1; i < sampler->count; i++) {
    gb_contrast contrast = gb_sampler_contrast(sampler, &sampler->tracks[i], m->tolerance);
    double half_width = 100 * (contrast.hi / contrast.speedup - 1);
    if (contrast.verdict == GB_UNCLEAR && !is_borderline(m, half_width)) *clear = false;
    if (half_width > m->options.precision) *precise = false;
  }
}

/* Sets `*stop` to what ends the measurement, or leaves it NULL. */
static bool decide(const gb_measurement *m, const gb_sampler *sampler, size_t seen, double elapsed,
                   const char **stop, gb_error *err) {
  const gb_measure_options *options = &m->options;
  const gb_stop_rule *rule =
      m->should_stop ? &(const gb_stop_rule){.name = "function", .exact = true} : options->rule;
  if (samples_taken(sampler) >= (size_t)options->min_samples) {
    bool met, clear, precise;
    if (!rule_is_met(m, sampler, seen, &met, err)) return false;
    judge_contrast(m, sampler, &clear, &precise);
    bool waits_for_verdict = !clear && gb_measure_option_given(options, "timeout");
    if ((met || (precise && rule->interval)) && (clear || rule->exact))
      *stop = rule->name;
    else if (rule->patience && elapsed >= rule->patience && !waits_for_verdict)
      *stop = "noise";
  }
  if (!*stop && has_lost(m, sampler)) *stop = "loser";
  if (!*stop && elapsed >= options->timeout) *stop = "timeout";
  if (!*stop && samples_taken(sampler) >= GB_MAX_SAMPLES) *stop = "limit";
  return true;
}

/* Behind a hold, the host's speed is in no sample. A sustained load has to be fed as it runs. */
static void ask_for_quiet(const gb_measurement *m, const gb_sampler *sampler) {
  bool needed = sampler->mode == GB_HOST || sampler->mode == GB_SUSTAINED;
  for (size_t i = 0; sampler->started && i < sampler->count; i++)
    needed |= !sampler->tracks[i].held;
  if (needed) gb_ask_for_quiet(m->progress);
}

static bool sample_until_done(const gb_measurement *m, gb_sampler *sampler, const char **stop,
                              gb_error *err) {
  if (m->options.profile) {
    *stop = "profile";
    gb_strings_note(&sampler->conditions.warnings, "a call under --profile gives no valid time");
    return gb_sampler_take(sampler, 1, err);
  }
  double start = gb_now(), last_reading = start;
  for (*stop = NULL; !*stop;) {
    size_t seen = samples_taken(sampler);
    ask_for_quiet(m, sampler);
    double left = m->options.timeout - (gb_now() - start - sampler->clock.waited);
    if (!gb_take_rested(sampler, blocks_for_next_round(m, sampler, left), err) ||
        !gb_sampler_conclude(sampler,
                             sampler->tracks[0].calls > 1 ? "timed batches" : "timed calls", err) ||
        !gb_allow_for_periods(sampler, err))
      return false;
    if (!samples_taken(sampler)) continue;
    if (!decide(m, sampler, seen, gb_now() - start - sampler->clock.waited, stop, err))
      return false;
    if (!*stop && gb_now() - last_reading < longest_round) continue;
    gb_note_telemetry(sampler, *stop);
    last_reading = gb_now();
  }
  if (samples_taken(sampler) < (size_t)m->options.min_samples && !has_lost(m, sampler))
    gb_strings_note(&sampler->conditions.warnings, "the timeout of %g s came before min_samples",
                    m->options.timeout);
  return true;
}

bool gb_turn_to(const gb_measurement *m, const gb_side *side, gb_error *err) {
  for (const gb_side *other = m->sides; other < m->sides + m->count; other++)
    if (other != side && !gb_make_way(other->workload, side->workload, true, err)) return false;
  return true;
}

static bool has_batches_to_probe(const gb_measurement *m, const gb_side *side) {
  return gb_workload_is_checked(side->workload) && !gb_workload_needs_preparing(side->workload) &&
         !side->workload->unbatched && !m->options.profile;
}

/* Within a batch, every call but the first finds its output right. */
static bool refuse_skippers(const gb_measurement *m, gb_mode mode, gb_error *err) {
  for (const gb_side *side = m->sides; side < m->sides + m->count; side++) {
    double ratio = 1;
    if (has_batches_to_probe(m, side) && !gb_probe_single_calls(m, side, mode, &ratio, err))
      return gb_fail_in_side(m->count, side, err);
    if (ratio > 1)
      return gb_fail_as(
                 err, GB_WRONG,
                 "a call takes %.1f times as long on a poisoned output as on a right one, so "
                 "calls that run back to back skip work",
                 ratio) ||
             gb_fail_in_side(m->count, side, err);
  }
  return true;
}

/* On the host such a function can be timed a call at a time. */
static bool unbatch_skippers(const gb_measurement *m, gb_sampler *sampler, gb_error *err) {
  for (gb_track *track = sampler->tracks; track < sampler->tracks + m->count; track++) {
    double ratio = 1;
    if (track->calls > 1 && has_batches_to_probe(m, track->side) &&
        !gb_probe_single_calls(m, track->side, GB_HOST, &ratio, err))
      return gb_fail_in_side(m->count, track->side, err);
    if (ratio > 1) track->calls = 1;
  }
  return true;
}

/* A batch shows only its last call, so a run of calls is checked one by one as well. */
static bool check_each_of_a_batch(const gb_measurement *m, gb_sampler *sampler, gb_error *err) {
  enum { FEWEST_CALLS = 128, MOST_CALLS = 1024 };
  for (gb_track *track = sampler->tracks; track < sampler->tracks + sampler->count; track++) {
    gb_workload *workload = track->side->workload;
    int64_t calls = gb_min(track->calls * (int64_t)track->times.count, MOST_CALLS);
    gb_audit audit = {.has_approved = track->audit.has_approved, .approved = track->audit.approved};
    double start = gb_now();
    if (track->calls == 1 || !gb_sampler_will_audit(sampler, track)) continue;
    bool ok = gb_turn_to(m, track->side, err);
    while (ok && audit.calls < calls &&
           gb_now() - start <
               (audit.calls < FEWEST_CALLS ? fmax(sampler->conditions.wall_seconds, 0.02) : 0.002))
      ok = gb_audit_call(&audit, workload, err);
    if (!ok || !gb_audit_conclude(&audit, workload, "calls", err))
      return gb_fail_in_side(sampler->count, track->side, err);
  }
  return true;
}

/* These take calls of their own, after the timing. */
static bool add_energy_and_counters(const gb_measurement *m, const gb_side *side,
                                    gb_summary *summary, gb_error *err) {
  gb_mode mode = summary->mode;
  bool metered = mode == GB_SUSTAINED && !side->workload->unbatched &&
                 !gb_workload_needs_preparing(side->workload) &&
                 m->options.timeout >= GB_ENERGY_SECONDS;
  gb_report_progress(m->progress);
  return (!metered || gb_add_energy(summary, side, err)) &&
         (!*m->options.counters || gb_add_counters(summary, side, mode, m->options.counters, err));
}

static bool measure_mode(const gb_measurement *m, gb_mode mode, gb_summaries *summaries,
                         gb_error *err) {
  gb_sampler sampler = {m->device, mode, &m->options, m->progress, m->count};
  for (size_t i = 0; i < m->count; i++) sampler.tracks[i].side = &m->sides[i];
  const char *stop = NULL;
  ask_for_quiet(m, &sampler);
  double start = gb_now();
  bool ok = (!(gb_is_back_to_back(mode) || gb_is_graph(mode)) || gb_probe_periods(m, err)) &&
            (!gb_is_back_to_back(mode) || refuse_skippers(m, mode, err)) &&
            gb_sampler_start(&sampler, err) &&
            (mode != GB_HOST || unbatch_skippers(m, &sampler, err)) &&
            sample_until_done(m, &sampler, &stop, err) && gb_sampler_stop(&sampler, err);
  sampler.conditions.wall_seconds = gb_now() - start;
  ok = ok && check_each_of_a_batch(m, &sampler, err);
  for (size_t i = 0; ok && i < m->count; i++)
    gb_list_push(summaries, gb_summary_of(&sampler, &sampler.tracks[i], m->tolerance, stop));
  gb_sampler_finish(&sampler);
  for (size_t i = 0; ok && !m->options.profile && i < m->count; i++)
    ok = add_energy_and_counters(m, &m->sides[i], summaries->items[summaries->count - m->count + i],
                                 err);
  return ok;
}

/* A mode that cannot serve is left out with a warning, unless no other can either. */
bool gb_time_sides(const gb_measurement *m, gb_summaries *summaries, gb_error *err) {
  gb_modes modes = m->device->gpu ? m->options.modes : (gb_modes){{GB_HOST}, 1};
  gb_strings left_out = {0};
  bool ok = true;
  for (size_t i = 0; i < m->count; i++) m->sides[i].workload->tries_other_data = false;
  for (const gb_side *side = m->sides; !m->options.profile && side < m->sides + m->count; side++)
    if (!gb_probe_batching(m, side, err)) return gb_fail_in_side(m->count, side, err);
  for (int i = 0; ok && i < modes.count; i++) {
    if (measure_mode(m, modes.items[i], summaries, err)) continue;
    ok = err->cause == GB_CAUSE_UNFIT;
    if (!ok) break;
    gb_error_prefix(err, "no %s time: ", gb_mode_names[modes.items[i]]);
    err->cause = GB_CAUSE_OTHER;
    gb_strings_add(&left_out, err->message);
  }
  ok = ok && summaries->count;
  for (size_t i = 0; ok && i < left_out.count; i++)
    gb_strings_note(&summaries->items[0]->conditions.warnings, "%s", left_out.items[i]);
  gb_strings_free(&left_out);
  return ok;
}

bool gb_time_calls(const gb_workload *workload, int64_t calls, double *seconds, gb_error *err) {
  gb_device *device = workload->device;
  const gb_timing_ops *timing = device->timing;
  double start = gb_now();
  bool ok = !timing || timing->record_event(device, 0, err);
  device->timed = workload->log->in_step = true;
  for (int64_t call = 0; ok && call < calls; call++)
    ok = workload->call(workload->context, GB_CALL_PLAIN, err);
  device->timed = workload->log->in_step = false;
  *seconds = gb_now() - start;
  if (ok && timing)
    ok = timing->record_event(device, 1, err) && device->ops->synchronize(device, err) &&
         timing->elapsed(device, 0, 1, seconds, err);
  *seconds /= (double)calls;
  return ok;
}
