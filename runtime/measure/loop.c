/* In a plain loop, a call takes the longer of the GPU's time and the host's. */
#include "runtime/measure/summary.h"

/* Any launch costs the host some microseconds, and more than a tiny kernel takes. That is no news.
 */
static const double worth_a_warning = 100e-6, worth_a_comparison = 20e-6;

static double loop_seconds(const gb_summary *summary) {
  return fmax(summary->stats.median, summary->host_seconds);
}

void gb_note_host_bound(gb_summary *summary) {
  if (summary->host_seconds > 1.1 * summary->stats.median + worth_a_warning)
    gb_strings_note(&summary->conditions.warnings,
                    "the host takes longer to issue a call of '%s' than the GPU takes to run it, "
                    "so a loop would be bound by the host",
                    summary->name);
}

void gb_compare_loops(const gb_summary *first, gb_summary *other) {
  bool other_wins = loop_seconds(other) < loop_seconds(first);
  const gb_summary *fast = other_wins ? other : first, *slow = other_wins ? first : other;
  bool agrees = other->contrast.verdict == (other_wins ? GB_FASTER : GB_SLOWER);
  if (!agrees && slow->host_seconds > slow->stats.median &&
      loop_seconds(slow) > 1.2 * loop_seconds(fast) + worth_a_comparison)
    gb_strings_note(&other->conditions.warnings,
                    "in a loop the order would differ: '%s' would be faster than '%s', which would "
                    "be bound by the host",
                    fast->name, slow->name);
}
