/* The library's devices and errors. */
#include "runtime/library/library.h"

#include <dlfcn.h>

const char *gbrun_version(void) { return GB_VERSION; }

bool gb_export_error(const gb_error *own, gbrun_error *err) {
  err->status = own->status == GB_WRONG       ? GBRUN_WRONG
                : own->status > GB_WRONG      ? GBRUN_FAULT
                : own->cause == GB_CAUSE_IDLE ? GBRUN_IDLE
                                              : GBRUN_ERROR;
  snprintf(err->message, sizeof err->message, "%s", own->message);
  return false;
}

const gb_library_host *gb_library_hosted_by;

gb_device *gb_device_behind(const gbrun_device *device) {
  return device->device ? device->device : gb_library_hosted_by->context->device;
}

static bool is_the_workers(int64_t ordinal, gb_error *err) {
  const gb_device *own = gb_library_hosted_by->context->device;
  return (own->timing && own->info.ordinal == ordinal) ||
         gb_fail(err, "this run is on another device than cuda:%d; choose that with --device",
                 (int)ordinal);
}

static bool open_named(const char *name, gb_device **opened, gb_error *err) {
  int64_t ordinal = 0;
  if (name && strcmp(name, "cpu") == 0) return (*opened = gb_cpu_device());
  if (name && strcmp(name, "cuda") != 0 &&
      !(gb_starts_with(name, "cuda:") && gb_parse_integer(name + 5, &ordinal) && ordinal >= 0 &&
        ordinal <= INT32_MAX))
    return gb_fail(err, "a device is \"cpu\", \"cuda\" or \"cuda:N\", not '%.100s'", name);
  if (gb_library_hosted_by) return is_the_workers(ordinal, err);
  *opened = gb_cuda_open((int)ordinal, err);
  if (!*opened && !name && err->cause == GB_CAUSE_ABSENT) *opened = gb_cpu_device();
  return *opened;
}

gbrun_device *gbrun_open(const char *name, gbrun_error *err) {
  static const char prefix[] = "case:";
  gb_error own = {GB_ERROR};
  gb_device *opened = NULL;
  bool in_case = gb_library_hosted_by && name && gb_starts_with(name, prefix);
  if (!open_named(in_case ? name + strlen(prefix) : name, &opened, &own)) {
    gb_export_error(&own, err);
    return NULL;
  }
  gbrun_device *device = gb_alloc(1, sizeof *device);
  *device = (gbrun_device){opened, {.as_guest = true}, in_case};
  return device;
}

void gbrun_close(gbrun_device *device) {
  if (device && !gb_library_hosted_by) gb_device_close(device->device);
  free(device);
}

/* Until someone has initialised the driver, each of these fails. */
int gbrun_current_gpu(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!driver) return -1;
  int (*current)(int *), (*state)(int, unsigned *, int *), ordinal = -1, active = 0;
  *(void **)&current = dlsym(driver, "cuCtxGetDevice");
  *(void **)&state = dlsym(driver, "cuDevicePrimaryCtxGetState");
  if (current && current(&ordinal) != 0) ordinal = -1;
  for (int i = 0; ordinal < 0 && state && state(i, &(unsigned){0}, &active) == 0; i++)
    if (active) ordinal = i;
  dlclose(driver);
  return ordinal;
}

void gbrun_set_stream(gbrun_device *device, void *stream) { device->visit.stream = stream; }

void gbrun_set_profiler(gbrun_device *device, gbrun_profiler other) {
  device->visit.profiler = other == GBRUN_ACTIVE_PROFILER ? GB_ACTIVE_PROFILER
                           : other == GBRUN_IDLE_PROFILER ? GB_IDLE_PROFILER
                                                          : GB_NO_OTHER_PROFILER;
}
