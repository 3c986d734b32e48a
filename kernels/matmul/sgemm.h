/* What the launcher of `simt` and its f32 kernel agree on. */
#pragma once

/* How much of k a team takes at a time. */
enum { GB_SGEMM_DEPTH = 16 };

/* A team's shared memory: two buffers for each operand, with lines padded by four. */
#define GB_SGEMM_TEAM_BYTES(rows, columns) \
  (sizeof(float) * 2 * GB_SGEMM_DEPTH * ((rows) + (columns) + 8))
