#include "runtime/pattern/mismatch.h"

#include "runtime/device/gpu.h"

/* A flat tensor is shown as lines of text are. */
static void lay_out(gb_error_map *map, const gb_layout *layout, int64_t total) {
  map->shape = layout->rank ? *layout : gb_layout_flat(1);
  map->columns = map->shape.shape[map->shape.rank - 1];
  if (map->columns == total || map->columns == 1)
    map->columns = total <= GB_HEAT_SIDE ? total : gb_cdiv(total, GB_HEAT_SIDE);
  map->rows = gb_cdiv(total, map->columns);
}

static bool mark(gb_heap *heap, gb_mismatch *m, gb_tally *tally, gb_error *err) {
  const gb_expectation *expectation = m->expectation;
  gb_device *device = gb_tensor_device(&expectation->out);
  gb_layout bytes = gb_layout_flat(sizeof m->map);
  gb_tensor map = {0};
  if (!gb_tensor_make_internal(heap, device, GB_U8, &bytes, &map, err)) return false;
  gb_sweep sweep = expectation->allowance.rule;
  sweep.op = GB_SWEEP_LOCATE, sweep.b = expectation->ref.view,
  sweep.map = (gb_error_map *)map.view.data;
  bool ok = device->ops->upload(device, map.view.data, &m->map, sizeof m->map, err) &&
            gb_tensor_sweep(&expectation->out, sweep, tally, err) &&
            device->ops->download(device, &m->map, map.view.data, sizeof m->map, err);
  gb_tensor_release(&map);
  return ok;
}

gb_mismatch *gb_mismatch_survey(gb_heap *heap, const gb_expectation *expectation, gb_error *err) {
  gb_mismatch *m = gb_alloc(1, sizeof *m);
  gb_tally tally;
  m->expectation = expectation;
  m->total = gb_tensor_count(&expectation->out);
  lay_out(&m->map, &expectation->out.view.layout, m->total);
  if (!mark(heap, m, &tally, err)) {
    free(m);
    return NULL;
  }
  m->count = (int64_t)tally.count, m->first = (int64_t)~m->map.first, m->last = tally.index;
  for (size_t i = 0; i < GB_ERROR_SAMPLES; i++)
    if (m->map.samples[i])
      m->samples[m->sampled++] =
          (int64_t)(m->map.samples[i] & ((UINT64_C(1) << GB_SAMPLE_INDEX_BITS) - 1)) - 1;
  return m;
}
