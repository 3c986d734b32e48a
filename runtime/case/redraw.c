#include "runtime/case/redraw.h"

#include "runtime/case/structure.h"

/* Data of one sign keeps it. */
static bool take_quantiles_of_kind(gb_heap *heap, gb_dtype dtype, gb_data data, gb_structure *found,
                                   gb_error *err) {
  gb_layout flat = gb_layout_flat(GB_QUANTILES);
  bool all_positive = found->quantiles[0] > 0,
       all_negative = found->quantiles[found->count - 1] < 0;
  gb_tensor drawn = {0};
  bool ok = gb_tensor_make_internal(heap, gb_cpu_device(), dtype, &flat, &drawn, err) &&
            gb_fill_default(&drawn, data.kind, data.seed, err);
  for (found->count = 0; ok && found->count < GB_QUANTILES; found->count++) {
    double value = gb_decode(dtype, gb_load_bits(dtype, drawn.view.data, found->count));
    found->quantiles[found->count] = all_positive   ? fabs(value)
                                     : all_negative ? -fabs(value)
                                                    : value;
  }
  gb_sort_numbers(found->quantiles, (size_t)found->count);
  gb_tensor_release(&drawn);
  return ok;
}

static bool draw_from(gb_heap *heap, const gb_tensor *tensor, const gb_structure *found,
                      uint64_t seed, gb_error *err) {
  gb_device *device = gb_tensor_device(tensor);
  gb_layout flat = gb_layout_flat(found->count);
  gb_tensor table = {0};
  bool ok = gb_tensor_make_internal(heap, device, GB_F64, &flat, &table, err) &&
            device->ops->upload(device, table.view.data, found->quantiles,
                                (size_t)found->count * sizeof(double), err) &&
            gb_tensor_sweep(tensor,
                            (gb_sweep){GB_SWEEP_REDRAW, .seed = seed, .reach = found->masks,
                                       .factors = {table.view}},
                            NULL, err);
  gb_tensor_release(&table);
  return ok;
}

/* A ramp parts equal values, so only the first of the largest tensors gets one: the rest may be
 * tables. */
static bool draw(gb_heap *heap, const gb_tensor *tensor, gb_structure *found, gb_data data,
                 bool is_largest, gb_error *err) {
  if (data.kind == GB_SORTED_DATA && is_largest && found->masks == INFINITY)
    return gb_fill_default(tensor, data.kind, data.seed, err);
  return (data.kind == GB_PLAIN_DATA ||
          take_quantiles_of_kind(heap, gb_part_dtype(tensor->view.dtype), data, found, err)) &&
         draw_from(heap, tensor, found, data.seed, err);
}

/* Tensors of one length turn alike, so that their rows still belong together. */
static bool rotate(gb_heap *heap, const gb_tensor *tensor, const gb_tensor *copy, uint64_t seed,
                   gb_error *err) {
  int d = 0;
  while (tensor->view.layout.shape[d] < 2) d++;
  int64_t length = tensor->view.layout.shape[d], size = gb_dtype_bytes(copy->view.dtype),
          by = 1 + (int64_t)(seed / 2 % (uint64_t)(length - 1));
  for (int part = 0; part < 2; part++) {
    gb_tensor to = *tensor, from = *copy;
    to.view.data += (part ? 0 : by) * to.view.layout.strides[d] * size;
    from.view.data += (part ? length - by : 0) * from.view.layout.strides[d] * size;
    to.view.layout.shape[d] = from.view.layout.shape[d] = part ? by : length - by;
    if (!gb_tensor_copy(heap, &to, &from, err)) return false;
  }
  return true;
}

/* Each element of a broadcast, once. */
static gb_tensor without_repeats(gb_tensor tensor) {
  gb_layout *layout = &tensor.view.layout;
  for (int d = 0; d < layout->rank; d++)
    if (!layout->strides[d]) layout->shape[d] = 1;
  if (gb_layout_may_overlap(layout)) tensor.view = gb_view_spanned(&tensor.view);
  return tensor;
}

/* Changes the tensors that are noise, or else those that are not. */
static bool change_each(gb_heap *heap, const gb_tensors *inputs, gb_data data, bool noise,
                        bool *some, gb_error *err) {
  gb_structure *found = gb_alloc(1, sizeof *found);
  size_t largest = 0;
  GB_EACH (input, *inputs)
    if (gb_tensor_count(input) > gb_tensor_count(&inputs->items[largest])) largest = input_index;
  bool ok = true;
  for (size_t i = 0; ok && i < inputs->count; i++) {
    gb_tensor tensor = without_repeats(inputs->items[i]), copy = {0};
    gb_data own = {data.kind, gb_random_bits(data.seed, i)};
    if (!gb_is_float(tensor.view.dtype) && (noise || !data.all_sources)) continue;
    ok = gb_tensor_duplicate(heap, &tensor, &copy, err) &&
         gb_find_structure(heap, &copy, found, err);
    if (ok && noise && found->is_noise)
      ok = *some = draw(heap, &tensor, found, own, i == largest, err);
    else if (ok && !noise && !found->is_noise && found->can_rotate)
      ok = rotate(heap, &tensor, &copy, data.seed, err);
    gb_tensor_release(&copy);
  }
  free(found);
  return ok;
}

bool gb_redraw(gb_heap *heap, const gb_tensors *inputs, gb_data data, gb_error *err) {
  bool some = false;
  return change_each(heap, inputs, data, true, &some, err) &&
         (data.kind != GB_PLAIN_DATA || (some && !data.all_sources) ||
          change_each(heap, inputs, data, false, &some, err));
}
