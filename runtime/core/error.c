#include "runtime/core/error.h"

#include <stdarg.h>
#include <stdio.h>

const char *const gb_status_names[] = {"pass",  "skip",  "miss", "error",
                                       "wrong", "crash", "hang", NULL};

int gb_status_exit_code(gb_status status) {
  static const int codes[GB_STATUS_COUNT] = {0, 0, 1, 2, 3, 4, 4};
  return codes[status];
}

void gb_error_set(gb_error *err, gb_status status, gb_cause cause, const char *format, ...) {
  va_list args;
  va_start(args, format);
  vsnprintf(err->message, sizeof err->message, format, args);
  va_end(args);
  err->status = status;
  err->cause = cause;
  err->side = 0;
}

void gb_error_prefix(gb_error *err, const char *format, ...) {
  gb_error inner = *err;
  va_list args;
  va_start(args, format);
  size_t used = (size_t)vsnprintf(err->message, sizeof err->message, format, args);
  va_end(args);
  if (used < sizeof err->message)
    snprintf(err->message + used, sizeof err->message - used, "%s", inner.message);
}
