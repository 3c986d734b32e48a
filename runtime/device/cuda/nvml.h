/* Some toolkits lack nvml.h, so the few calls that gbrun uses are declared here. */
#pragma once

typedef struct {
  unsigned id, scope;
  long long timestamp, latency;
  int type, failure;
  union {
    unsigned as_unsigned;
    double widest;
  };
} nvml_field;

/* Each returns 0 for success. */
int nvmlInit_v2(void);
int nvmlSystemGetDriverVersion(char *version, unsigned length);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **gpu);
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(void *instance, void **gpu);
int nvmlDeviceGetClockInfo(void *gpu, int clock, unsigned *megahertz);
int nvmlDeviceGetMaxClockInfo(void *gpu, int clock, unsigned *megahertz);
int nvmlDeviceGetPowerUsage(void *gpu, unsigned *milliwatts);
int nvmlDeviceGetTotalEnergyConsumption(void *gpu, unsigned long long *millijoules);
int nvmlDeviceGetTemperature(void *gpu, int sensor, unsigned *celsius);
int nvmlDeviceGetCurrentClocksThrottleReasons(void *gpu, unsigned long long *reasons);
int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, void *processes);
int nvmlDeviceGetGraphicsRunningProcesses_v3(void *gpu, unsigned *count, void *processes);
int nvmlDeviceGetFieldValues(void *gpu, int count, nvml_field *fields);

enum { FIELD_POWER_INSTANT = 186, TYPE_UNSIGNED = 1 };
enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, SENSOR_DIE = 0 };
