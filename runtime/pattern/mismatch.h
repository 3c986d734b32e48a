/* A wrong output, surveyed: what the patterns of its places and of its values are told from. */
#pragma once

#include "runtime/compare/compare.h"
#include "runtime/device/error_map.h"

typedef struct {
  const gb_expectation *expectation;
  gb_error_map map;
  int64_t total, count; /* of its elements, and of the wrong ones */
  int64_t first, last;
  size_t sampled;
  int64_t samples[GB_ERROR_SAMPLES]; /* wrong indices, drawn evenly, in no order */
} gb_mismatch;

/* The caller frees it. NULL if that failed. */
gb_mismatch *gb_mismatch_survey(gb_heap *heap, const gb_expectation *expectation, gb_error *err);

/* places.c: appends where the wrong elements lie, unless chance could have put them there. */
void gb_describe_places(const gb_mismatch *mismatch, gb_text *text);
/* values.c: appends what nearly all of them hold instead, if that is one thing. */
bool gb_describe_values(const gb_mismatch *mismatch, bool everywhere, gb_text *text, gb_error *err);
