/* Proves and times a function of your own with libgbrun. On a GPU, open "cuda" and pass device
 * pointers.   cc library.c $(pkg-config --cflags --libs gbrun) */
#include <gbrun.h>
#include <stdio.h>

enum { N = 4096 };
static float x[N], out[N], wanted[N];

static bool twice(void *context, gbrun_error *err) {
  for (int i = 0; i < N; i++) out[i] = x[i] + x[i];
  return true;
}

static bool renew(void *context, uint64_t seed, gbrun_error *err) {
  for (int i = 0; i < N; i++) {
    x[i] = (float)((seed + (uint64_t)i) % 1000);
    wanted[i] = 2 * x[i];
  }
  return true;
}

int main(void) {
  renew(NULL, 0, NULL);
  const int64_t shape[] = {N};
  gbrun_check check = {gbrun_wrap(out, "f32", 1, shape), gbrun_wrap(wanted, "f32", 1, shape)};
  gbrun_tensor input = gbrun_wrap(x, "f32", 1, shape);
  gbrun_function function = {"twice",          twice,          .checks = &check,
                             .check_count = 1, .bytes = 8 * N, .inputs = &input,
                             .input_count = 1, .renew = renew};

  gbrun_error err;
  gbrun_device *device = gbrun_open("cpu", &err);
  gbrun_result *result = device ? gbrun_measure(device, &function, NULL, &err) : NULL;
  const gbrun_summary *summary = result ? gbrun_summary_at(result, 0) : NULL;
  if (summary)
    printf("%s: %.3f µs\n", summary->proved ? "proved" : "not proved", 1e6 * summary->median);
  else
    fprintf(stderr, "%s\n", err.message);
  gbrun_free(result);
  gbrun_close(device);
  return !summary;
}
