/* `gbrun devices`, and what `-d all` stands for. */
#include "runtime/cli/verbs.h"
#include "runtime/core/units.h"
#include "runtime/device/toolkit.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_missing_libraries(void) {
#ifdef GB_CUDA_MAJOR
  static const char *const libraries[][2] = {
      {"libcupti", "the cupti timer, which is about 3 µs truer than events, and --counters"},
      {"libnvrtc", "gb.kernel from source, gb.map, and the built-in kernels that this build lacks"},
      {"libcublas", "the cublas and cublaslt algorithms"}};
  gb_error err;
  for (size_t i = 0; i < GB_COUNT(libraries); i++)
    if (!gb_cuda_library_open(libraries[i][0], NULL, 0, NULL, &err))
      printf("%s; it would add %s\n", err.message, libraries[i][1]);
  if (!gb_library_open("libnvidia-ml.so.1", NULL, 0, NULL, &err))
    printf("%s; it would add clocks, power and throttle reasons\n", err.message);
  char *nvcc = gb_toolkit_find("bin/nvcc");
  if (!nvcc) puts("nvcc was not found; it would add gb.library from .cu files");
  free(nvcc);
#endif
}

int gb_verb_devices(gb_options *options) {
  gb_device_info info;
  gb_error err;
  int count = 0;
  for (; gb_cuda_describe(count, &info, &err); count++)
    printf("cuda:%-2d %s, sm_%d, %d SMs, %s, %s of L2, %s\n", count, info.name, info.sm,
           info.sm_count, gb_bytes_text((double)info.memory_bytes).text,
           gb_bytes_text((double)info.l2_bytes).text,
           gb_quantity_of(info.peak_bytes_per_s, "B/s").text);
  printf("cpu     %s\n", gb_cpu_device()->info.name);
  if (err.cause != GB_CAUSE_ABSENT) return gb_complain(&err);
  if (count)
    print_missing_libraries();
  else
    puts(err.message);
  return 0;
}

/* A process that has opened the driver cannot fork workers, so a child does the counting. With no
 * GPU it is left to the first one's worker to say why. */
bool gb_expand_devices(gb_options *options, gb_error *err) {
  if (options->run.devices.items[0] != GB_ALL_GPUS) return true;
  fflush(NULL);
  pid_t child = fork();
  if (child < 0) return gb_fail(err, "cannot count the GPUs: %s", strerror(errno));
  int count = 0, status = 0;
  if (!child) {
    for (gb_device_info info; count < GB_MAX_DEVICES && gb_cuda_describe(count, &info, err);)
      count++;
    _exit(count);
  }
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  options->run.devices.items[0] = 0;
  for (count = 1; WIFEXITED(status) && count < WEXITSTATUS(status); count++)
    gb_list_push(&options->run.devices, count);
  return true;
}
