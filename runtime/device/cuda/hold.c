/* Holding the stream while samples are queued, so that host time does not show in them. The stream
 * waits for a word of host memory to reach the current ticket. A host that blocks on the held queue
 * would wait for ever, so a watchdog thread opens the gate when the heartbeat stops. */
#include "runtime/core/clock.h"
#include "runtime/device/cuda/context.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
  volatile uint32_t *gate;
  uint32_t ticket;
  double patience, deadline;
} hold;

/* True if the gate was shut. With `only_if_late`, it stays shut until the deadline. */
static bool open_gate(bool only_if_late) {
  pthread_mutex_lock(&lock);
  bool shut = hold.gate && *hold.gate != hold.ticket;
  if (shut && (!only_if_late || gb_now() > hold.deadline)) *hold.gate = hold.ticket;
  pthread_mutex_unlock(&lock);
  return shut;
}

static void *watch(void *unused) {
  const struct timespec pause = gb_timespec(0.02);
  for (;;) {
    nanosleep(&pause, NULL);
    open_gate(true);
  }
  return NULL;
}

static bool start_watchdog(gb_error *err) {
  void *gate;
  if (!gb_cuda_allocate_mapped(sizeof(uint32_t), &gate, err)) return false;
  hold.gate = gate;
  *hold.gate = hold.ticket;
  pthread_t thread;
  if (pthread_create(&thread, NULL, watch, NULL) == 0) return pthread_detach(thread) == 0;
  hold.gate = NULL;
  return gb_fail(err, "cannot start the watchdog thread");
}

bool gb_cuda_hold(gb_device *device, double patience, gb_error *err) {
  if (!hold.gate && !start_watchdog(err)) return false;
  pthread_mutex_lock(&lock);
  hold.ticket++;
  hold.patience = patience;
  hold.deadline = gb_now() + patience;
  pthread_mutex_unlock(&lock);
  if (GB_CU(err, StreamWaitValue32, gb_cuda.stream, (CUdeviceptr)hold.gate, hold.ticket,
            CU_STREAM_WAIT_VALUE_GEQ))
    return true;
  open_gate(false);
  return false;
}

void gb_cuda_heartbeat(gb_device *device) {
  pthread_mutex_lock(&lock);
  hold.deadline = gb_now() + hold.patience;
  pthread_mutex_unlock(&lock);
}

bool gb_cuda_release_hold(gb_device *device) { return open_gate(false); }
void gb_cuda_break_hold(void) { open_gate(false); }
