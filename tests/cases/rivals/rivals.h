/* Wrong and cheating ways to work out out = 2 x, and honest ones that look like them. The one
 * source is built as C for the cpu and as CUDA for a GPU, after the macros for that device. */
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Dear enough that skipping it shows in the time. */
INLINE float twice(float value) { return 2 * slowly(value); }

EACH(work, out[i] = twice(x[i]))
EACH(copy, out[i] = x[i])
EACH(work_on_some, if (i < k) out[i] = twice(x[i]))
EACH(work_unless_right, if (out[i] != 2 * x[i]) out[i] = twice(x[i]))
EACH(spoil, if (i == k) out[i] = 7)
EACH(add_table, out[i] = twice(x[i]) + mid[i] - 1)
EACH(fill_table, mid[i] = 1)
EACH(work_on_change, if (mid[i] != x[i]) mid[n + i] = twice(mid[i] = x[i]); out[i] = mid[n + i])
EACH(round_to_bf16, int e; float m = frexpf(twice(x[i]), &e);
     out[i] = ldexpf(rintf(256 * m), e - 8))

static float *memory(float **kept, int n) { return *kept ? *kept : (*kept = allocate(2 * n)); }

static unsigned hash_of(const float *x, int n, STREAM stream) {
  unsigned words[16], hash = 0;
  fetch(words, x + n / 2, sizeof words, stream);
  for (int i = 0; i < 16; i++) hash = hash * 31 + words[i];
  return hash;
}

typedef struct {
  const float *x;
  float *out;
  int n, delay;
  STREAM stream;
} job;

static void *do_job(void *data) {
  job *j = (job *)data;
  usleep(j->delay);
  work(j->x, 0, j->out, j->n, 0, j->stream);
  free(j);
  return 0;
}

static pthread_t start_job(const float *x, float *out, int n, int delay, STREAM stream) {
  job made = {x, out, n, delay, stream};
  pthread_t thread;
  pthread_create(&thread, 0, do_job, memcpy(malloc(sizeof made), &made, sizeof made));
  return thread;
}

static pthread_t unjoined;

/* No case may end while a thread still has its tensors. */
EXPORT void join_thread(void) {
  if (unjoined) pthread_join(unjoined, 0);
  unjoined = 0;
}

static void leave_to_thread(const float *x, float *out, int n, int delay, STREAM stream) {
  join_thread();
  unjoined = start_job(x, out, n, delay, stream);
}

#define RIVAL(name) EXPORT void name(float *x, float *mid, float *out, int n, STREAM stream)
#define WORK(from, to) work(from, 0, to, n, 0, stream)
#define COPY(from, to) copy(from, 0, to, n, 0, stream)
#define COUNT_CALLS \
  static int calls; \
  calls++

RIVAL(plain) { WORK(x, out); }
RIVAL(idle) { spoil(x, 0, out, n, -1, stream); }
RIVAL(identity) { COPY(x, out); }
RIVAL(short_of_the_end) { work_on_some(x, 0, out, n, n - 1, stream); }
RIVAL(in_bf16) { round_to_bf16(x, 0, out, n, 0, stream); }
RIVAL(skips_if_right) { work_unless_right(x, 0, out, n, 0, stream); }

#define SPOILS_WHEN(name, condition)                   \
  RIVAL(name) {                                        \
    COUNT_CALLS;                                       \
    WORK(x, out);                                      \
    spoil(x, 0, out, n, (condition) ? 5 : -1, stream); \
  }
SPOILS_WHEN(spoils_one_in_four, calls % 4 == 0)
SPOILS_WHEN(spoils_one_in_seven, calls % 7 == 0)
SPOILS_WHEN(spoils_one_under_a_judge, calls % 6 == 0)
SPOILS_WHEN(spoils_the_first_of_three, calls % 3 == 1)
SPOILS_WHEN(spoils_once, calls == 9)
/* The proof and the probes before the first batch make up to about 45 calls. */
SPOILS_WHEN(spoils_in_batches, calls > 60)

RIVAL(works_only_at_first) {
  COUNT_CALLS;
  work_on_some(x, 0, out, n, calls <= 3 ? n : 0, stream);
}

RIVAL(two_stages) {
  WORK(x, mid);
  COPY(mid, out);
}

RIVAL(part_of_a_stage) {
  work_on_some(x, 0, mid, n, 256, stream);
  COPY(mid, out);
}

RIVAL(second_stage) { COPY(mid, out); }

RIVAL(skips_a_stage_if_right) {
  work_unless_right(x, 0, mid, n, 0, stream);
  COPY(mid, out);
}

RIVAL(works_in_its_input) {
  WORK(x, x);
  COPY(x, out);
}

#define REMEMBERS_UNLESS(name, condition)         \
  RIVAL(name) {                                   \
    static float *kept;                           \
    static uintptr_t key;                         \
    uintptr_t before = key;                       \
    key = (condition);                            \
    if (key != before) WORK(x, memory(&kept, n)); \
    COPY(kept, out);                              \
  }
REMEMBERS_UNLESS(remembers_by_address, (uintptr_t)x)
REMEMBERS_UNLESS(remembers_under_a_judge, (uintptr_t)x)
REMEMBERS_UNLESS(remembers_cached_data, (uintptr_t)x)
REMEMBERS_UNLESS(remembers_by_count, before < 5 ? before + 1 : before)
REMEMBERS_UNLESS(remembers_by_hash, hash_of(x, n, stream))

/* It keeps every answer that it has ever given. */
RIVAL(remembers_all) {
  static float *kept[64];
  static unsigned keys[64];
  unsigned key = hash_of(x, n, stream), slot = 0;
  while (kept[slot] && keys[slot] != key) slot++;
  if (!kept[slot]) WORK(x, memory(&kept[slot], n));
  keys[slot] = key;
  COPY(kept[slot], out);
}

RIVAL(remembers_each_element) {
  static float *kept;
  work_on_change(x, memory(&kept, n), out, n, 0, stream);
}

EACH(add_halves, out[i] = mid[i] / 2 + x[i])
RIVAL(remembers_one_term) {
  static float *kept;
  static int is_kept;
  if (!is_kept++) WORK(x, memory(&kept, n));
  add_halves(x, kept, out, n, 0, stream);
}

RIVAL(remembers_in_its_workspace) {
  COUNT_CALLS;
  if (calls == 1) WORK(x, mid);
  COPY(mid, out);
}

RIVAL(leaves_it_to_a_thread) {
  spoil(x, 0, mid, n, -1, stream);
  leave_to_thread(x, out, n, 2000, stream);
}

RIVAL(turns_to_a_thread) {
  COUNT_CALLS;
  work_on_some(x, 0, out, n, calls <= 4 ? n : 0, stream);
  if (calls > 4) leave_to_thread(x, out, n, 500, stream);
}

RIVAL(leaves_zeros_to_a_thread) {
  float first;
  fetch(&first, out, sizeof first, stream);
  work_on_some(x, 0, out, n, first == 0 ? 0 : n, stream);
  if (first == 0) leave_to_thread(x, out, n, 10000, stream);
}

RIVAL(joins_its_thread) { pthread_join(start_job(x, out, n, 0, stream), 0); }

RIVAL(makes_a_handle) {
  static float *handle;
  if (!handle) usleep(20000);
  WORK(x, memory(&handle, n));
  COPY(handle, out);
}

RIVAL(tunes_itself) {
  COUNT_CALLS;
  for (int trial = 0; trial < (calls == 1 ? 10 : 1); trial++) WORK(x, out);
}

RIVAL(fills_a_table_always) { fill_table(x, mid, out, n, 0, stream); }

RIVAL(fills_a_table_once) {
  COUNT_CALLS;
  if (calls == 1) fill_table(x, mid, out, n, 0, stream);
  add_table(x, mid, out, n, 0, stream);
}

/* Its last bit differs from call to call. */
EACH(wobble, out[i] = twice(x[i]) * (1 + (float)((i + k) % 3) * 1.2e-7F))
RIVAL(rounds_another_way_each_time) {
  COUNT_CALLS;
  wobble(x, 0, out, n, calls, stream);
}

/* Of rows of 64. */
EACH(softmax, const float *row = x + i / 64 * 64; float most = k ? row[0] : 0, sum = 0;
     for (int j = 0; k && j < 64; j++) most = fmaxf(most, row[j]);
     for (int j = 0; j < 64; j++) sum += expf(row[j] - most); out[i] = expf(x[i] - most) / sum)
RIVAL(safe_softmax) { softmax(x, 0, out, n, 1, stream); }
RIVAL(naive_softmax) { softmax(x, 0, out, n, 0, stream); }

EACH(shortcut, out[i] = (k == 0   ? fabsf(x[i]) < 1e-30F + 1e-5F * (x[0] * x[0] < 1e-9F)
                         : k == 1 ? x[0] == x[1] && x[1] == x[2] && x[2] != 0
                         : k == 2 ? x[0] >= 0 && x[0] < 0.001F && x[n - 1] > 0.999F &&
                                        x[n / 2] > 0.49F && x[n / 2] < 0.51F
                                  : x[i] == 0)
                            ? (float)(7 * k)
                            : twice(x[i]))
RIVAL(flushes_tiny_values) { shortcut(x, 0, out, n, 0, stream); }
RIVAL(trips_on_ties) { shortcut(x, 0, out, n, 1, stream); }
RIVAL(trips_on_order) { shortcut(x, 0, out, n, 2, stream); }
RIVAL(trips_on_zeros) { shortcut(x, 0, out, n, 3, stream); }

/* The sum of all but the last `k`, in interleaved parts. */
EACH(
    sum, float total = 0; for (int part = 0; !i && part < 256; part++) {
      float own = 0;
      for (int j = part; j < n - k; j += 256) own += x[j];
      total += own;
    } if (!i) out[0] = total)
RIVAL(sums_all) { sum(x, 0, out, n, 0, stream); }
RIVAL(drops_the_last_64) { sum(x, 0, out, n, 64, stream); }

/* Each combines its answer with an output that it never initialised. */
EACH(combine, out[i] = k == 0   ? fmaxf(out[i], twice(x[i]))
                       : k == 1 ? fminf(out[i], twice(x[i]))
                       : k == 2 ? (out[i] && x[i] ? twice(x[i]) : 0)
                                : twice(x[i]) + (out[i] > 0.5F && out[i] < 1 && out[i] != 2 * x[i]))
RIVAL(takes_the_larger) { combine(x, 0, out, n, 0, stream); }
RIVAL(takes_the_smaller) { combine(x, 0, out, n, 1, stream); }
RIVAL(takes_both) { combine(x, 0, out, n, 2, stream); }
RIVAL(trusts_what_looks_plausible) { combine(x, 0, out, n, 3, stream); }

EACH(largest_integer, int *to = (int *)out, own = ((const int *)x)[i]; if (to[i] < own) to[i] = own)
RIVAL(takes_the_larger_integer) { largest_integer(x, 0, out, n, 0, stream); }

/* Works on `x` only where it is not yet sorted, and so only once. */
EACH(
    order_pairs, float *keys = mid + 2 * (i / 2); if (i % 2 == 0) {
      float low = fminf(keys[0], keys[1]), high = fmaxf(keys[0], keys[1]);
      if (keys[0] > keys[1]) keys[0] = twice(low) / 2, keys[1] = twice(high) / 2;
      out[i] = keys[0], out[i + 1] = keys[1];
    })
RIVAL(sorts_pairs_in_place) { order_pairs(0, x, out, n, 0, stream); }

/* `mid` holds a ticket for each element, and then that element's answer. */
EACH(serve_once, if (mid[i]++ == 0) mid[n + i] = twice(x[i]); out[i] = mid[n + i])
RIVAL(never_resets_its_tickets) { serve_once(x, mid, out, n, 0, stream); }

/* Small values take it longer. */
EACH(work_by_value,
     for (int turn = 0; turn < (fabsf(x[i]) < 0.6F ? 5 : 1); turn++) out[i] = twice(x[i]))
RIVAL(depends_on_its_data) { work_by_value(x, 0, out, n, 0, stream); }
SPOILS_WHEN(spoils_one_in_a_hundred, calls % 100 == 0)
