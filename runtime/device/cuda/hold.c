/* Holding the stream while samples are queued, so that host time does not show in them. The stream
 * waits for a word of host memory to reach the current ticket. A host that blocks on the held queue
 * would wait for ever, so a watchdog thread opens the gate when the heartbeat stops. */
#include "runtime/core/clock.h"
#include "runtime/device/cuda/context.h"

/* The watchdog is woken only for a deadline that would fall between two of its looks. */
static const double pause_seconds = 0.02;

/* These two need the lock. */
static bool is_shut(const gb_cuda *cuda) { return cuda->mailbox->gate != cuda->hold.ticket; }
static void open_gate(gb_cuda *cuda) { cuda->mailbox->gate = cuda->hold.ticket; }

static void *run_watchdog(void *owner) {
  gb_cuda *cuda = owner;
  gb_cuda_hold_state *hold = &cuda->hold;
  pthread_mutex_lock(&hold->lock);
  while (hold->watchdog_runs) {
    if (is_shut(cuda) && gb_now() >= hold->deadline) open_gate(cuda);
    struct timespec until =
        gb_timespec(fmin(gb_now() + pause_seconds, is_shut(cuda) ? hold->deadline : INFINITY));
    pthread_cond_timedwait(&hold->changed, &hold->lock, &until);
  }
  pthread_mutex_unlock(&hold->lock);
  return NULL;
}

bool gb_cuda_start_watchdog(gb_device *device, gb_error *err) {
  gb_cuda *cuda = gb_cuda_of(device);
  gb_cuda_hold_state *hold = &cuda->hold;
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&hold->changed, &monotonic);
  pthread_mutex_init(&hold->lock, NULL);
  open_gate(cuda);
  hold->watchdog_runs = true;
  if (pthread_create(&hold->watchdog, NULL, run_watchdog, cuda) == 0) return true;
  hold->watchdog_runs = false;
  return gb_fail(err, "cannot start the watchdog thread");
}

void gb_cuda_stop_watchdog(gb_device *device) {
  gb_cuda_hold_state *hold = &gb_cuda_of(device)->hold;
  if (!hold->watchdog_runs) return;
  pthread_mutex_lock(&hold->lock);
  hold->watchdog_runs = false;
  pthread_cond_signal(&hold->changed);
  pthread_mutex_unlock(&hold->lock);
  pthread_join(hold->watchdog, NULL);
}

bool gb_cuda_hold(gb_device *device, double patience, gb_error *err) {
  gb_cuda *cuda = gb_cuda_of(device);
  gb_cuda_hold_state *hold = &cuda->hold;
  pthread_mutex_lock(&hold->lock);
  hold->ticket++;
  hold->patience = patience;
  hold->deadline = gb_now() + patience;
  if (patience < pause_seconds) pthread_cond_signal(&hold->changed);
  pthread_mutex_unlock(&hold->lock);
  if (GB_CU(device, err, StreamWaitValue32, gb_cuda_stream(device),
            (CUdeviceptr)&cuda->mailbox->gate, hold->ticket, CU_STREAM_WAIT_VALUE_GEQ))
    return true;
  gb_cuda_release_hold(device);
  return false;
}

void gb_cuda_heartbeat(gb_device *device) {
  gb_cuda_hold_state *hold = &gb_cuda_of(device)->hold;
  pthread_mutex_lock(&hold->lock);
  hold->deadline = gb_now() + hold->patience;
  pthread_mutex_unlock(&hold->lock);
}

bool gb_cuda_release_hold(gb_device *device) {
  gb_cuda *cuda = gb_cuda_of(device);
  pthread_mutex_lock(&cuda->hold.lock);
  bool was_shut = is_shut(cuda);
  if (was_shut) open_gate(cuda);
  pthread_mutex_unlock(&cuda->hold.lock);
  return was_shut;
}
