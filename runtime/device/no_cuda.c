/* Takes the place of cuda/ in a build without the CUDA Toolkit. */
#include "runtime/device/device.h"

static bool absent(gb_error *err) {
  return gb_fail_because(err, GB_CAUSE_ABSENT, "this gbrun was built without the CUDA Toolkit");
}

bool gb_cuda_describe(int ordinal, gb_device_info *info, gb_error *err) { return absent(err); }

gb_device *gb_cuda_open(int ordinal, gb_error *err) {
  absent(err);
  return NULL;
}
