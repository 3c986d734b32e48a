/* When a GPU sampler moves the tensors, and what has to follow a move. */
#include "runtime/device/gpu.h"
#include "runtime/measure/sampler.h"

enum { PLACEMENTS_IN_A_ROUND = 6 };

static bool call_untimed(gb_sampler *sampler, gb_track *track, gb_error *err) {
  return gb_call_untimed(sampler, track, &(double){0}, &(double){0}, err);
}

/* A function may keep addresses from its first call, as a plan or a captured graph does. It is then
 * wrong anywhere else, each time; one that is wrong only once is simply wrong. */
static bool follows_a_move(gb_sampler *sampler, gb_track *track, bool *follows, gb_error *err) {
  gb_audit before = track->audit;
  int64_t calls = 0;
  do {
    if (!call_untimed(sampler, track, err)) return false;
  } while (track->audit.failures - before.failures == ++calls && calls < 3);
  *follows = track->audit.failures - before.failures < calls;
  if (!*follows) track->audit = before;
  return true;
}

/* The move that tries the functions is also their first placement. */
bool gb_start_moving(gb_sampler *sampler, gb_error *err) {
  gb_placer *placer = &sampler->placer;
  bool follows = true;
  if (sampler->once) return true;
  if (!gb_placer_open(placer, sampler->tracks[0].side->workload->heap, sampler->began,
                      sampler->device, err))
    return false;
  if (!gb_placer_is_open(placer)) return true;
  if (!gb_placer_move(placer, err)) return false;
  for (size_t i = 0; follows && i < sampler->count; i++)
    if (!follows_a_move(sampler, &sampler->tracks[i], &follows, err)) return false;
  if (follows) gb_list_push(&sampler->placements, 0);
  return follows || gb_placer_close(placer, false, err);
}

/* A kernel whose time has not been seen to depend on the placement gets few of them. */
size_t gb_blocks_in_a_placement(const gb_sampler *sampler, size_t blocks) {
  bool sensitive = false;
  for (size_t i = 0; i < sampler->count; i++)
    sensitive |=
        100 * gb_placement_spread(sampler, &sampler->tracks[i]) > sampler->options->precision;
  int64_t fewest = 2 / (int64_t)gb_samples_per_block(sampler);
  return (size_t)(sensitive ? fewest
                            : gb_max(fewest, gb_cdiv((int64_t)blocks, PLACEMENTS_IN_A_ROUND)));
}

/* An untimed call warms the caches, and lets a library see the new addresses with no hold. In a
 * contrast it also takes the cost of the move, which would always fall on the first side, but does
 * not show in a long call. */
static bool needs_untimed_calls(const gb_sampler *sampler) {
  bool needs = !gb_is_cold(sampler->mode) || sampler->device->foreign_work;
  for (size_t i = 0; sampler->count > 1 && i < sampler->count; i++)
    needs |= sampler->tracks[i].call_seconds < 1e-3;
  return needs;
}

bool gb_move_tensors(gb_sampler *sampler, size_t first_sample, gb_error *err) {
  bool warm_up = needs_untimed_calls(sampler);
  gb_list_push(&sampler->placements, first_sample);
  if (!gb_placer_move(&sampler->placer, err)) return false;
  for (size_t i = 0; i < sampler->count; i++) {
    gb_track *track = &sampler->tracks[sampler->count - 1 - i];
    if (warm_up && !call_untimed(sampler, track, err)) return false;
    if (track->graph && !gb_capture_calls(sampler, track, err)) return false;
  }
  return true;
}

double gb_placement_spread(const gb_sampler *sampler, const gb_track *track) {
  return gb_spread_between(&track->times, sampler->placements.items, sampler->placements.count);
}
