/* The monotonic host clock, in seconds. */
#pragma once

#include <errno.h>
#include <time.h>

static inline double gb_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline struct timespec gb_timespec(double seconds) {
  time_t whole = (time_t)seconds;
  return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

/* It lasts the whole time, even if a signal is handled. A time that is not positive is no pause. */
static inline void gb_pause(double seconds) {
  if (seconds <= 0) return;
  for (struct timespec left = gb_timespec(seconds); nanosleep(&left, &left) != 0 && errno == EINTR;)
    continue;
}
