#define GB_WITH_RARE 0
#include "runtime/device/cpu_sweep.h"

bool gb_cpu_flat_sweep(const gb_sweep *sweep, gb_tally *total) {
#define FLAT_LOOP(name) \
  case GB_SWEEP_##name: *total = gb_cpu_loop(sweep, GB_SWEEP_##name, true); return true;
  switch (sweep->op) {
    GB_FLAT_SWEEPS(FLAT_LOOP)
  default: return false;
  }
}
