/* libgbrun's public interface: on the CPU, and on the stand-in GPU, whose memory is the host's. */
#include "runtime/library/gbrun.h"
#include "runtime/suite/results.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>

enum { N = 64 };

typedef struct {
  _Alignas(16) float x[N], out[N];
  int written, calls, stop_at;
  gbrun_check check;
  gbrun_function function;
} subject;

static bool copy_on_host(void *context, gbrun_error *err) {
  subject *s = context;
  memcpy(s->out, s->x, (size_t)s->written * sizeof(float));
  return ++s->calls != s->stop_at;
}

/* The stand-in knows a kernel by its name, and this one by a parameter of 16-byte pieces. */
static bool copy_on_gpu(void *context, gbrun_error *err) {
  subject *s = context;
  int (*find)(const char *, void **, int, uint64_t, void *),
      (*launch)(const void *, const char *, void **);
  *(void **)&find = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuGetProcAddress_v2");
  find("cuLaunchKernelEx", (void **)&launch, 0, 0, NULL);
  launch((int[16]){0}, "gb_copy",
         (void *[]){&(float *){s->x}, &(float *){s->out}, &(size_t){(size_t)s->written / 4}});
  return ++s->calls != s->stop_at;
}

static void prepare(subject *s, gbrun_callback *call) {
  const int64_t shape[] = {N};
  *s = (subject){.written = N};
  for (int i = 0; i < N; i++) s->x[i] = s->out[i] = (float)i;
  s->check = (gbrun_check){gbrun_wrap(s->out, "f32", 1, shape), gbrun_wrap(s->x, "f32", 1, shape)};
  s->function = (gbrun_function){"copy", call, s, &s->check, 1, .bytes = 8 * N};
}

static const gbrun_options briefly = {(const char *const[]){"target_samples=12", NULL}};

static gbrun_device *open_or_skip(const char *name) {
  gbrun_error err;
  gbrun_device *device = gbrun_open(name, &err);
  if (!device) skip();
  return device;
}

static void measure_and_close(const char *name, gbrun_callback *call, const char *timer) {
  subject s;
  gbrun_error err;
  prepare(&s, call);
  gbrun_device *device = open_or_skip(name);
  gbrun_result *result = gbrun_measure(device, &s.function, &briefly, &err);
  gbrun_close(device);
  assert_non_null(result);
  const gbrun_summary *summary = gbrun_summary_at(result, 0);
  assert_true(summary->proved && summary->samples == 12 && summary->median > 0);
  assert_string_equal(summary->timer, timer);
  assert_true(summary->median == gbrun_quantile(summary, 0.5));
  assert_null(gbrun_summary_at(result, 1));
  assert_non_null(strstr(gbrun_table(result, &err), "proved"));
  gbrun_free(result);
}

static void a_device_opens_again_after_it_is_closed(void **state) {
  for (int i = 0; i < 3; i++) measure_and_close("cpu", copy_on_host, "monotonic");
}

static void a_gpu_opens_again_and_leaks_nothing(void **state) {
  for (int i = 0; i < 3; i++) measure_and_close("cuda", copy_on_gpu, "cupti");
}

static void two_open_gpus_keep_their_own_state(void **state) {
  gbrun_device *first = open_or_skip("cuda");
  subject s;
  gbrun_error err;
  prepare(&s, copy_on_gpu);
  assert_true(gbrun_prove(first, &s.function, &err));
  measure_and_close("cuda:0", copy_on_gpu, "cupti");
  assert_true(gbrun_prove(first, &s.function, &err));
  gbrun_close(first);
}

static void foreign_memory_is_poisoned(void **state) {
  gbrun_device *device = open_or_skip("cuda");
  subject s;
  gbrun_error err;
  prepare(&s, copy_on_gpu);
  s.written = N - 4;
  assert_null(gbrun_measure(device, &s.function, NULL, &err));
  assert_int_equal(err.status, GBRUN_WRONG);
  assert_says(err, "4 of 64 elements");
  gbrun_close(device);
}

static void a_callback_stops_it_at_any_call(void **state) {
  gbrun_device *device = open_or_skip("cuda");
  subject s;
  gbrun_error err;
  for (int at = 1; at < 15; at++) {
    prepare(&s, copy_on_gpu);
    s.stop_at = at;
    assert_null(gbrun_measure(device, &s.function, &briefly, &err));
    assert_int_equal(err.status, GBRUN_STOPPED);
    assert_int_equal(s.calls, at);
  }
  gbrun_close(device);
}

static void timer_beside(gbrun_device *device, gbrun_profiler other, const char *timer) {
  subject s;
  gbrun_error err;
  prepare(&s, copy_on_gpu);
  gbrun_set_profiler(device, other);
  gbrun_result *result = gbrun_measure(device, &s.function, &briefly, &err);
  assert_non_null(result);
  const gbrun_summary *summary = gbrun_summary_at(result, 0);
  assert_string_equal(summary->timer, timer);
  if (*timer == 'e') assert_non_null(strstr(summary->warnings[0], "another profiler is active"));
  if (*timer == 'c') assert_true(summary->min == 1e-6 && summary->max == 1e-6);
  gbrun_free(result);
}

static void cupti_is_shared_only_with_an_idle_profiler(void **state) {
  gbrun_device *device = open_or_skip("cuda");
  timer_beside(device, GBRUN_ACTIVE_PROFILER, "events");
  setenv("STANDIN_CUPTI", "39", true);
  timer_beside(device, GBRUN_NO_PROFILER, "events");
  timer_beside(device, GBRUN_IDLE_PROFILER, "cupti");
  timer_beside(device, GBRUN_IDLE_PROFILER, "cupti");
  unsetenv("STANDIN_CUPTI");
  timer_beside(device, GBRUN_NO_PROFILER, "cupti");
  gbrun_close(device);
}

static void refuse(gbrun_device *device, const subject *s, const char *setting, const char *says) {
  gbrun_error err;
  assert_null(gbrun_measure(device, &s->function,
                            &(gbrun_options){(const char *const[]){setting, NULL}}, &err));
  assert_int_equal(err.status, GBRUN_ERROR);
  assert_says(err, says);
}

static void bad_input_is_named(void **state) {
  gbrun_error err;
  assert_null(gbrun_open("gpu", &err));
  assert_says(err, "'gpu'");
  gbrun_device *device = open_or_skip("cpu");
  subject s;
  prepare(&s, copy_on_host);
  refuse(device, &s, "timout=1", "did you mean 'timeout'");
  refuse(device, &s, "warm", "name=value");
  refuse(device, &s, "strict=true", "a function as the reference");
  s.check.ref.rank = 9;
  refuse(device, &s, NULL, "at most 8 dimensions");
  s.check.ref.rank = 1;
  s.check.out.data = NULL;
  refuse(device, &s, NULL, "NULL");
  s.check.out.dtype = "f23";
  refuse(device, &s, NULL, "unknown dtype 'f23'");
  assert_int_equal(s.calls, 0);
  gbrun_close(device);
}

static void what_is_written_is_a_results_file(void **state) {
  gbrun_device *device = open_or_skip("cpu");
  subject s;
  gbrun_error err;
  gb_error own;
  gb_results read;
  prepare(&s, copy_on_host);
  gbrun_result *result = gbrun_measure(device, &s.function, &briefly, &err);
  gbrun_case cases[] = {{"a.c", "copy", "copy/n=64", (const char *const[]){"n", "64", NULL},
                         (const gbrun_result *[]){result}, 1},
                        {"a.c", "bad", .status = GBRUN_WRONG, .message = "no"}};
  assert_true(gbrun_write("results.json", cases, 2, &err));
  assert_true(gb_results_load(&read, "results.json", &own));
  assert_true(read.counts.of[GB_PASS] == 1 && read.counts.of[GB_WRONG] == 1);
  json_t *first = gb_results_read(&read, 0);
  assert_int_equal(gb_json_get_integer(json_object_get(first, "params"), "n"), 64);
  assert_true(gb_json_get_flag(gb_record_find(first, "copy", "host"), "proved"));
  json_decref(first);
  gb_results_free(&read);
  gbrun_free(result);
  gbrun_close(device);
}
typedef struct {
  float x[N], out[N], ref[N], kept[N];
  enum { HONEST, KEEPS_A_TERM, WORKS_IN_PLACE } way;
  int calls;
} doubling;

static bool double_x(void *context, gbrun_error *err) {
  doubling *d = context;
  if (d->way != KEEPS_A_TERM || !d->calls++) memcpy(d->kept, d->x, sizeof d->x);
  for (int i = 0; i < N; i++) d->out[i] = d->x[i] + d->kept[i];
  if (d->way == WORKS_IN_PLACE) memcpy(d->x, d->out, sizeof d->x);
  return true;
}

static bool renew_x(void *context, uint64_t seed, gbrun_error *err) {
  doubling *d = context;
  for (int i = 0; i < N; i++) {
    d->x[i] = (float)gb_random_unit(seed, (uint64_t)i);
    d->ref[i] = 2 * d->x[i];
  }
  return true;
}

static void named_inputs_are_renewed_and_put_back(void **state) {
  const int64_t shape[] = {N};
  gbrun_device *device = open_or_skip("cpu");
  for (int way = HONEST; way <= WORKS_IN_PLACE; way++) {
    doubling d = {.way = way};
    gbrun_error err;
    renew_x(&d, 0, &err);
    const doubling before = d;
    const gbrun_tensor x = gbrun_wrap(d.x, "f32", 1, shape);
    const gbrun_check check = {gbrun_wrap(d.out, "f32", 1, shape),
                               gbrun_wrap(d.ref, "f32", 1, shape)};
    const gbrun_function function = {"twice", double_x,     &d, &check,
                                     1,       .inputs = &x, 1,  .renew = renew_x};
    gbrun_result *result = gbrun_measure(device, &function, &briefly, &err);
    assert_memory_equal(d.x, before.x, sizeof d.x);
    assert_memory_equal(d.ref, before.ref, sizeof d.ref);
    if (way == KEEPS_A_TERM) {
      assert_null(result);
      assert_non_null(strstr(err.message, "wrong on data that it had not seen"));
      continue;
    }
    const gbrun_summary *summary = gbrun_summary_at(result, 0);
    assert_string_equal(summary->checks[2], "changed inputs");
    assert_string_equal(summary->checks[3], "fresh data");
    assert_int_equal(summary->restored[0] != NULL, way == WORKS_IN_PLACE);
    assert_memory_equal(d.out, before.ref, sizeof d.out);
    gbrun_free(result);
  }
  gbrun_close(device);
}

typedef struct {
  float before[GBRUN_PADDING / 4], x[N], after[GBRUN_PADDING / 4];
  float out[N], ref[N];
  gbrun_check check;
  enum { EXPONENTIATES, OVERFLOWS, STRAYS } way;
} squashing;

/* tanh, by a formula that may overflow. */
static bool squash(void *context, gbrun_error *err) {
  squashing *s = context;
  for (int i = 0; i < N; i++) {
    float e = expf(2 * (s->way == OVERFLOWS ? s->x[i] : fminf(s->x[i], 20)));
    s->out[i] = fabsf(s->x[i]) < 1e-2F ? s->x[i] : (e - 1) / (e + 1);
  }
  if (s->way == STRAYS) s->after[2] = 0;
  return true;
}

static bool squash_exactly(void *context, uint64_t draw, const gbrun_check **checks,
                           gbrun_error *err) {
  squashing *s = context;
  for (int i = 0; i < N; i++) s->ref[i] = tanhf(s->x[i]);
  *checks = &s->check;
  return true;
}

static void a_reference_function_brings_other_data_and_padding_brings_guards(void **state) {
  static const char *const says[] = {NULL, "on large data", "3 past the end"};
  const int64_t shape[] = {N};
  const gbrun_options options = {
      (const char *const[]){"target_samples=12", "vary_data=true", NULL}};
  gbrun_device *device = open_or_skip("cpu");
  for (int way = EXPONENTIATES; way <= STRAYS; way++) {
    squashing s = {.way = way};
    gbrun_error err;
    const gbrun_check *checks;
    for (int i = 0; i < N; i++) s.x[i] = (float)gb_random_normal(1, (uint64_t)i);
    s.check = (gbrun_check){gbrun_wrap(s.out, "f32", 1, shape), gbrun_wrap(s.ref, "f32", 1, shape)};
    squash_exactly(&s, 0, &checks, &err);
    const squashing before = s;
    const gbrun_tensor x = gbrun_wrap(s.x, "f32", 1, shape);
    const gbrun_function function = {
        "tanh", squash, &s, checks, 1, .arguments = &x, 1, squash_exactly, .padded = &x, 1};
    gbrun_result *result = gbrun_measure(device, &function, &options, &err);
    assert_memory_equal(s.x, before.x, sizeof s.x);
    assert_int_equal(result == NULL, says[way] != NULL);
    if (!result) assert_says(err, says[way]);
    if (!result) continue;
    assert_string_equal(gbrun_summary_at(result, 0)->checks[3], "fresh data");
    assert_string_equal(gbrun_summary_at(result, 0)->checks[4], "varied data");
    gbrun_free(result);
  }
  gbrun_close(device);
}

UNIT_MAIN(cmocka_unit_test(named_inputs_are_renewed_and_put_back),
          cmocka_unit_test(a_reference_function_brings_other_data_and_padding_brings_guards),
          cmocka_unit_test(a_device_opens_again_after_it_is_closed),
          cmocka_unit_test(a_gpu_opens_again_and_leaks_nothing),
          cmocka_unit_test(two_open_gpus_keep_their_own_state),
          cmocka_unit_test(foreign_memory_is_poisoned),
          cmocka_unit_test(a_callback_stops_it_at_any_call),
          cmocka_unit_test(cupti_is_shared_only_with_an_idle_profiler),
          cmocka_unit_test(bad_input_is_named), cmocka_unit_test(what_is_written_is_a_results_file))
