/* Sampling over several placements. Where tensors lie decides which cache sets, banks and TLB
 * entries they share, and can move a time by several percent. So the tensors that a function was
 * seen to use are moved to random places in one block, and the device redirects their addresses. */
#pragma once

#include "runtime/verify/access_log.h"

typedef struct {
  gb_tensor tensor;
  char *home; /* with its bands */
  size_t bytes;
} gb_mover;

/* It starts zeroed, and moves nothing. */
typedef struct {
  gb_device *device;
  GB_LIST(gb_mover) movers;
  gb_block arena; /* two halves, which placements take in turn */
  size_t slack;   /* in each half */
  uint64_t seed, count;
} gb_placer;

/* Takes the tensors that have been used since the mark, or none if there is no room. */
bool gb_placer_open(gb_placer *placer, gb_heap *heap, gb_mark since, gb_device *device,
                    gb_error *err);

static inline bool gb_placer_is_open(const gb_placer *placer) { return placer->arena.address; }
bool gb_placer_move(gb_placer *placer, gb_error *err);
/* Without `keep`, what was written since the first move is lost. */
bool gb_placer_close(gb_placer *placer, bool keep, gb_error *err);
