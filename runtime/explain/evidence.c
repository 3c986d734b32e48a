#include "runtime/explain/evidence.h"

#define KEY(constant, name, metric) name,
const char *const gb_metric_keys[GB_METRIC_COUNT] = {GB_METRICS(KEY)};

static const struct {
  gb_metric metric;
  const char *name;
} units[] = {{GB_M_DRAM, "DRAM"},
             {GB_M_L2, "L2"},
             {GB_M_L1, "L1"},
             {GB_M_FMA, "FMA pipe"},
             {GB_M_ALU, "ALU pipe"},
             {GB_M_FP64, "f64 pipe"},
             {GB_M_TENSOR, "tensor cores"},
             {GB_M_SPECIAL, "special-function pipe"},
             {GB_M_ISSUE, "instruction issue"}};
enum { FIRST_PIPE = 3, PAST_PIPES = 8 };

static gb_load busiest_of(const gb_evidence *e, size_t from, size_t to) {
  gb_load most = {units[from].name, 0};
  for (size_t i = from; i < to; i++)
    if (gb_busy(e, units[i].metric) > most.busy)
      most = (gb_load){units[i].name, gb_busy(e, units[i].metric)};
  return most;
}

gb_load gb_busiest_memory(const gb_evidence *e) { return busiest_of(e, 0, FIRST_PIPE); }
gb_load gb_busiest_pipe(const gb_evidence *e) { return busiest_of(e, FIRST_PIPE, PAST_PIPES); }
gb_load gb_busiest(const gb_evidence *e) { return busiest_of(e, 0, GB_COUNT(units)); }

gb_occupancy gb_kernel_occupancy(const gb_evidence *e) {
  return gb_occupancy_of(e->card, e->threads, e->registers, e->shared_bytes);
}

double gb_waves(const gb_evidence *e) {
  return (double)e->blocks / (double)(gb_max(gb_kernel_occupancy(e).blocks, 1) * e->card->sm_count);
}
