/* Which cases the scouts are sent to. */
#include "runtime/supervisor/run.h"

/* Far enough to find the next kernel, and not so far that the cache loses it again. */
enum { MOST_AHEAD = 1024 };

void gb_ahead_begin(gb_run *run, const gb_share *share, int64_t position) {
  int64_t bench = gb_json_get_integer(share->about, "number");
  run->ahead.running = true;
  if (run->ahead.sent > run->progress.done && !gb_search_of(share->about)) return;
  run->ahead.share = (gb_share){share->about, share->first, share->stride, share->count};
  run->ahead.bench = bench;
  run->ahead.position = position;
  run->ahead.dealt = run->dealt;
  run->ahead.sent = run->progress.done;
}

/* False at the end of the script, and at a search, whose cases are not known yet. */
static bool find_next(gb_run *run) {
  gb_share *share = &run->ahead.share;
  while (!gb_search_of(share->about) && run->ahead.position >= share->count) {
    const json_t *about =
        json_array_get(json_object_get(run->loaded, "benches"), (size_t)run->ahead.bench + 1);
    if (!about) return false;
    run->ahead.bench++;
    run->ahead.position = 0;
    *share = json_object_get(about, "error") ? (gb_share){0}
                                             : gb_run_deal(run, &run->ahead.dealt, about);
    if (!gb_run_wants(run, gb_json_get_text(about, "name"))) *share = (gb_share){0};
  }
  return !gb_search_of(share->about);
}

void gb_ahead_send(gb_run *run) {
  for (; run->scouts.count && run->ahead.sent < run->progress.done + MOST_AHEAD && find_next(run);
       run->ahead.sent++, run->ahead.position++) {
    gb_errand errand = {run->ahead.bench, gb_share_ordinal(&run->ahead.share, run->ahead.position)};
    if (run->ahead.sent > run->progress.done && !gb_scouts_send(&run->scouts, errand)) break;
  }
}

void gb_ahead_expect(gb_run *run, const json_t *about, const json_t *ordinals) {
  gb_scouts_recall(&run->scouts);
  for (size_t i = 1; i < json_array_size(ordinals); i++)
    gb_scouts_send(&run->scouts, (gb_errand){gb_json_get_integer(about, "number"),
                                             json_integer_value(json_array_get(ordinals, i))});
}

/* The worker may be waiting for a build that a hushed scout has begun. */
void gb_ahead_compiling(gb_run *run) {
  gb_scouts_hush(&run->scouts, false);
  if (!run->ahead.running ||
      run->progress.done + run->progress.skipped + 1 >= run->progress.total ||
      gb_json_has(run->device, "kind", "cpu") || run->options->measure.profile)
    return;
  gb_scouts_start(&run->scouts, run->options, run->scripts->items[run->script].path, run->device);
  gb_ahead_send(run);
}

void gb_ahead_end(gb_run *run) {
  gb_scouts_end(&run->scouts);
  memset(&run->ahead, 0, sizeof run->ahead);
}
