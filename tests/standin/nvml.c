/* NVML. A test that wants it makes the link libnvidia-ml.so.1. */
#include "runtime/device/cuda/nvml.h"
#include "tests/standin/standin.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { NOT_SUPPORTED = 3, NOT_FOUND = 6 };

static char card, part;

#define GIVES(out, value) (gpu == &card ? (*(out) = (value), 0) : NOT_SUPPORTED)

int nvmlInit_v2(void) { return 0; }

int nvmlSystemGetDriverVersion(char *version, unsigned length) {
  snprintf(version, length, "stand-in");
  return 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **gpu) {
  int mig = standin_setting("STANDIN_MIG", 0);
  *gpu = mig ? &part : &card;
  return strncmp(uuid, mig ? "MIG-0" : "GPU-0", 5) == 0 ? 0 : NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(void *instance, void **gpu) {
  *gpu = &card;
  return instance == &part ? 0 : NOT_SUPPORTED;
}

int nvmlDeviceGetClockInfo(void *gpu, int clock, unsigned *megahertz) {
  return GIVES(megahertz, 2000);
}
int nvmlDeviceGetMaxClockInfo(void *gpu, int clock, unsigned *megahertz) {
  return GIVES(megahertz, 2000);
}
int nvmlDeviceGetPowerUsage(void *gpu, unsigned *milliwatts) { return GIVES(milliwatts, 500000); }
int nvmlDeviceGetTemperature(void *gpu, int sensor, unsigned *celsius) {
  return GIVES(celsius, 40);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *gpu, unsigned long long *reasons) {
  return GIVES(reasons, 0);
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, void *processes) {
  *count = gpu == &card && standin_setting("STANDIN_MIG", 0)
               ? 3
               : standin_setting("STANDIN_PROCESSES", 1);
  return 0;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(void *gpu, unsigned *count, void *processes) {
  *count = standin_setting("STANDIN_GRAPHICS", 0);
  return 0;
}

int nvmlDeviceGetFieldValues(void *gpu, int count, nvml_field *fields) {
  fields->type = TYPE_UNSIGNED;
  fields->failure =
      fields->id == FIELD_POWER_INSTANT ? GIVES(&fields->as_unsigned, 100000) : NOT_SUPPORTED;
  return 0;
}

/* 500 W, in steps of a twentieth of a second. */
int nvmlDeviceGetTotalEnergyConsumption(void *gpu, unsigned long long *millijoules) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return GIVES(millijoules, 25000ULL * (now.tv_sec * 20 + now.tv_nsec / 50000000));
}
