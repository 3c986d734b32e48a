/* Clocks, power, energy and throttle reasons from NVML. It starts on a thread of its own, while the
 * context is being made. */
#include "runtime/core/clock.h"
#include "runtime/device/cuda/context.h"
#include "runtime/device/cuda/nvml.h"
#include "runtime/device/toolkit.h"

enum { MOST_PROCESSES = 256 };

// clang-format off
#define NVML_FUNCTIONS(X)                                                                          \
  X(nvmlInit_v2) X(nvmlSystemGetDriverVersion) X(nvmlDeviceGetHandleByUUID)                        \
  X(nvmlDeviceGetClockInfo) X(nvmlDeviceGetPowerUsage) X(nvmlDeviceGetTemperature)                 \
  X(nvmlDeviceGetCurrentClocksThrottleReasons) X(nvmlDeviceGetComputeRunningProcesses_v3)          \
  X(nvmlDeviceGetMaxClockInfo) X(nvmlDeviceGetTotalEnergyConsumption) X(nvmlDeviceGetFieldValues)  \
  X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle) X(nvmlDeviceGetGraphicsRunningProcesses_v3)
// clang-format on

static struct { NVML_FUNCTIONS(GB_FUNCTION_MEMBER) } nvml;

static bool has_nvml;

static void open_nvml(void) {
#define ROW(name) GB_FUNCTION_SYMBOL(nvml, name)
  static const gb_symbol symbols[] = {NVML_FUNCTIONS(ROW)};
  has_nvml = gb_library_open("libnvidia-ml.so.1", symbols, GB_COUNT(symbols), &nvml, GB_IGNORED) &&
             nvml.nvmlInit_v2() == 0;
}

static double reading(int failure, const unsigned *value, double unit) {
  return failure ? NAN : *value * unit;
}

static double average_power(void *gpu) {
  unsigned value = 0;
  return reading(nvml.nvmlDeviceGetPowerUsage(gpu, &value), &value, 1e-3);
}

/* The usual call averages over a second, which is mostly the work before a short measurement. */
static double present_power(void *gpu) {
  nvml_field field = {FIELD_POWER_INSTANT};
  bool known = nvml.nvmlDeviceGetFieldValues(gpu, 1, &field) == 0 && !field.failure &&
               field.type == TYPE_UNSIGNED;
  return known ? field.as_unsigned * 1e-3 : average_power(gpu);
}

/* An entry has 24 bytes. With too little room NVML reports the room needed, which is no count. */
static int count_processes(int (*list)(void *, unsigned *, void *), void *gpu) {
  uint64_t entries[3 * MOST_PROCESSES];
  unsigned count = MOST_PROCESSES;
  return list(gpu, &count, entries) == 0 ? (int)count : 0;
}

static void read_telemetry(gb_cuda_sensors *sensors) {
  void *gpu = sensors->gpu;
  gb_telemetry *telemetry = &sensors->latest;
  unsigned value = 0;
  unsigned long long reasons = 0;
  telemetry->memory_clock_hz =
      reading(nvml.nvmlDeviceGetClockInfo(gpu, CLOCK_MEMORY, &value), &value, 1e6);
  telemetry->power_w = present_power(gpu);
  telemetry->temperature_c =
      reading(nvml.nvmlDeviceGetTemperature(gpu, SENSOR_DIE, &value), &value, 1);
  nvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu, &reasons);
  telemetry->throttle = reasons;
  int computing = count_processes(nvml.nvmlDeviceGetComputeRunningProcesses_v3, sensors->instance);
  telemetry->other_processes = computing > 1 ? computing - 1 : 0;
  if (gb_now() < sensors->graphics_fresh_until) return;
  telemetry->graphics_processes =
      count_processes(nvml.nvmlDeviceGetGraphicsRunningProcesses_v3, sensors->instance);
  sensors->graphics_fresh_until = gb_now() + 1;
}

/* CUDA gives a MIG device's UUID like any other. Its sensors are the card's. */
static bool find_handles(const char *uuid, void **gpu, void **instance) {
  if (nvml.nvmlDeviceGetHandleByUUID(uuid, instance) == 0) {
    *gpu = *instance;
    return true;
  }
  char *as_mig = gb_format("MIG%s", uuid + strlen("GPU"));
  bool found = nvml.nvmlDeviceGetHandleByUUID(as_mig, instance) == 0 &&
               nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(*instance, gpu) == 0;
  free(as_mig);
  return found;
}

/* The first reading is the slowest by far. NVML and CUDA may number the devices differently. */
static void *find_sensors(void *device) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  gb_cuda *cuda = device;
  gb_cuda_sensors *sensors = &cuda->sensors;
  void *gpu;
  unsigned value = 0;
  pthread_once(&once, open_nvml);
  if (!has_nvml || !find_handles(cuda->device.info.uuid, &gpu, &sensors->instance)) return NULL;
  nvml.nvmlSystemGetDriverVersion(sensors->latest.driver, sizeof sensors->latest.driver);
  sensors->latest.max_sm_clock_hz =
      reading(nvml.nvmlDeviceGetMaxClockInfo(gpu, CLOCK_SM, &value), &value, 1e6);
  sensors->gpu = gpu;
  read_telemetry(sensors);
  return NULL;
}

void gb_cuda_start_telemetry(gb_device *device) {
  gb_cuda_sensors *sensors = &gb_cuda_of(device)->sensors;
  sensors->started = pthread_create(&sensors->starter, NULL, find_sensors, device) == 0;
}

/* If CUPTI attaches while NVML is still starting, driver 580 hangs in the next cuInit. */
void gb_cuda_await_telemetry(gb_device *device) {
  gb_cuda_sensors *sensors = &gb_cuda_of(device)->sensors;
  if (sensors->started) pthread_join(sensors->starter, NULL);
}

/* A reading takes longer than a short measurement, and the sensors change no faster than this. */
bool gb_cuda_telemetry(gb_device *device, gb_telemetry *telemetry) {
  gb_cuda_sensors *sensors = &gb_cuda_of(device)->sensors;
  if (!sensors->gpu) return false;
  if (gb_now() > sensors->fresh_until) {
    read_telemetry(sensors);
    sensors->fresh_until = gb_now() + 0.02;
  }
  *telemetry = sensors->latest;
  return true;
}

double gb_cuda_average_power(gb_device *device) {
  return average_power(gb_cuda_of(device)->sensors.gpu);
}

/* The counter steps about ten times a second, so only the moments of its steps are exact. */
static void *follow_energy(void *context) {
  gb_cuda_sensors *sensors = context;
  for (unsigned long long last = 0, now = 0; sensors->metering; last = now) {
    if (nvml.nvmlDeviceGetTotalEnergyConsumption(sensors->gpu, &now) != 0) break;
    if (last && now != last)
      gb_list_push(&sensors->steps, (struct gb_energy_step){gb_now(), (double)now / 1e3});
    gb_pause(0.001);
  }
  return NULL;
}

/* Of a MIG device, the counter would hold its neighbours' work too. */
bool gb_cuda_start_energy(gb_device *device) {
  gb_cuda_sensors *sensors = &gb_cuda_of(device)->sensors;
  sensors->metering = true;
  return sensors->gpu && sensors->gpu == sensors->instance &&
         nvml.nvmlDeviceGetTotalEnergyConsumption(sensors->gpu, &(unsigned long long){0}) == 0 &&
         pthread_create(&sensors->meter, NULL, follow_energy, sensors) == 0;
}

void gb_cuda_stop_energy(gb_device *device, gb_energy_steps *steps) {
  gb_cuda_sensors *sensors = &gb_cuda_of(device)->sensors;
  sensors->metering = false;
  pthread_join(sensors->meter, NULL);
  *steps = sensors->steps;
  sensors->steps = (gb_energy_steps){0};
}
