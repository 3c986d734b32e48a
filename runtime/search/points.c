#include "runtime/search/points.h"

#include "runtime/core/hash.h"

/* Never 0, which marks a free slot. */
static uint64_t hash_of(const gb_space *space, const gb_point *point) {
  uint64_t hash = gb_hash(0, point->at, space->count * sizeof *point->at);
  return hash ? hash : 1;
}

static uint64_t *slot_of(const gb_point_set *set, uint64_t hash) {
  size_t mask = set->capacity - 1, at = hash & mask;
  while (set->slots[at] && set->slots[at] != hash) at = (at + 1) & mask;
  return &set->slots[at];
}

static void grow(gb_point_set *set) {
  gb_point_set old = *set;
  set->capacity = old.capacity ? 2 * old.capacity : 1024;
  set->slots = gb_alloc(set->capacity, sizeof *set->slots);
  for (size_t i = 0; i < old.capacity; i++)
    if (old.slots[i]) *slot_of(set, old.slots[i]) = old.slots[i];
  free(old.slots);
}

bool gb_point_set_has(const gb_point_set *set, const gb_space *space, const gb_point *point) {
  return set->count && *slot_of(set, hash_of(space, point));
}

bool gb_point_set_add(gb_point_set *set, const gb_space *space, const gb_point *point) {
  if (2 * set->count >= set->capacity) grow(set);
  uint64_t hash = hash_of(space, point), *slot = slot_of(set, hash);
  if (*slot) return false;
  *slot = hash;
  set->count++;
  return true;
}

void gb_point_set_free(gb_point_set *set) {
  free(set->slots);
  *set = (gb_point_set){0};
}

bool gb_space_contains(const gb_space *space, const gb_point *point) {
  for (size_t d = 0; d < space->count; d++)
    if (point->at[d] >= space->dimensions[d].size) return false;
  return true;
}

bool gb_space_allows(const gb_space *space, const gb_point *point) {
  return !space->allows || space->allows(space->context, point);
}
