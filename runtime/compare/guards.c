#include "runtime/compare/guards.h"

#include <inttypes.h>

bool gb_digest(const gb_tensor *tensor, uint64_t *digest, gb_error *err) {
  gb_tally tally;
  bool ok = gb_tensor_sweep(tensor, (gb_sweep){.op = GB_SWEEP_DIGEST}, &tally, err);
  *digest = tally.count;
  return ok;
}

bool gb_count_differences(const gb_tensor *a, const gb_tensor *b, int64_t *count, gb_error *err) {
  gb_tally tally;
  if (!gb_tensor_sweep(a, (gb_sweep){GB_SWEEP_DIFFER, .b = b->view}, &tally, err)) return false;
  *count = (int64_t)tally.count;
  return true;
}

bool gb_copy_gaps(gb_heap *heap, const gb_tensor *tensor, const gb_tensor *masks, size_t count,
                  uint64_t bits, gb_tensor *copy, gb_error *err) {
  /* Masks may reach outside the span, so the whole storage is copied. */
  gb_storage *storage = tensor->storage;
  gb_tensor whole = {storage, gb_view_spanned(&storage->body)};
  if (!gb_tensor_duplicate(heap, &whole, copy, err)) return false;
  char *start = copy->view.data;
  for (size_t i = 0; i < count; i++) {
    if (masks[i].storage != storage) continue;
    copy->view = masks[i].view;
    copy->view.data = start + (masks[i].view.data - whole.view.data);
    if (!gb_tensor_sweep(copy, (gb_sweep){GB_SWEEP_SET, .bits = bits}, NULL, err)) return false;
  }
  copy->view = gb_view_spanned(&tensor->view);
  copy->view.data = start + (tensor->view.data - whole.view.data);
  return true;
}

/* A stray write of a pair changes both its parts. */
static gb_tally in_elements(gb_tally tally, gb_dtype dtype) {
  if (gb_is_pair(dtype)) tally.count = (tally.count + 1) / 2, tally.index /= 2;
  return tally;
}

bool gb_report_gaps(const gb_tensor *tensor, const gb_tally *tally, gb_error *err) {
  gb_tally writes = in_elements(*tally, tensor->view.dtype);
  return gb_fail_as(err, GB_WRONG,
                    "%" PRIu64 " write%s into the padding of %s; the first is %" PRId64
                    " elements from its start",
                    writes.count, writes.count == 1 ? "" : "s", gb_tensor_describe(tensor).text,
                    writes.index);
}

static bool check_gaps(gb_heap *heap, const gb_tensor *body, gb_error *err) {
  if (gb_layout_is_compact(&body->view.layout)) return true;
  uint64_t paint = body->storage->paint;
  gb_tensor gaps = {0};
  gb_tally tally;
  bool ok = gb_copy_gaps(heap, body, body, 1, paint, &gaps, err) &&
            gb_tensor_sweep(&gaps, (gb_sweep){GB_SWEEP_SCAN, .bits = paint}, &tally, err);
  gb_tensor_release(&gaps);
  return ok && (!tally.count || gb_report_gaps(body, &tally, err));
}

static bool check_bands(const gb_tensor *body, gb_error *err) {
  const gb_storage *storage = body->storage;
  gb_tally tally;
  if (!gb_device_sweep(storage->device,
                       (gb_sweep){GB_SWEEP_SCAN, storage->bands, .bits = storage->paint}, &tally,
                       err))
    return false;
  if (!tally.count) return true;
  tally = in_elements(tally, body->view.dtype);
  int64_t width = storage->bands.layout.shape[1];
  bool before = tally.index < width;
  return gb_fail_as(err, GB_WRONG, "%" PRIu64 " write%s outside %s; the first is %" PRId64 " %s",
                    tally.count, tally.count == 1 ? "" : "s", gb_tensor_describe(body).text,
                    before ? width - tally.index : tally.index - width + 1,
                    before ? "before the start" : "past the end");
}

bool gb_check_paint(gb_heap *heap, gb_error *err) {
  for (gb_storage *storage = heap->first; storage; storage = storage->next) {
    gb_tensor body = {storage, storage->body};
    if (storage->painted && !(check_bands(&body, err) && check_gaps(heap, &body, err)))
      return false;
  }
  return true;
}

bool gb_repaint(gb_heap *heap, gb_error *err) {
  bool ok = true;
  for (gb_storage *storage = heap->first; ok && storage; storage = storage->next) {
    gb_tensor body = {storage, storage->body}, saved = {0};
    ok = !storage->painted ||
         (gb_tensor_duplicate(heap, &body, &saved, err) && gb_storage_paint(storage, err) &&
          gb_tensor_copy(heap, &body, &saved, err));
    gb_tensor_release(&saved);
  }
  return ok;
}

void gb_operands_add(gb_operands *operands, const gb_tensor *tensor, bool constant) {
  if (operands->count == GB_COUNT(operands->items)) return;
  operands->items[operands->count].tensor = tensor;
  operands->items[operands->count++].constant = constant;
}

static bool must_not_change(const gb_operands *operands, int index) {
  for (int i = 0; i < operands->count; i++)
    if (!operands->items[i].constant &&
        operands->items[i].tensor->storage == operands->items[index].tensor->storage)
      return false;
  return true;
}

bool gb_operands_before(gb_operands *operands, gb_error *err) {
  for (int i = 0; i < operands->count; i++)
    if (must_not_change(operands, i) &&
        !gb_digest(operands->items[i].tensor, &operands->items[i].digest, err))
      return false;
  return true;
}

bool gb_operands_after(const gb_operands *operands, const char *culprit, gb_error *err) {
  for (int i = 0; i < operands->count; i++) {
    const gb_tensor *tensor = operands->items[i].tensor;
    uint64_t digest;
    if (!must_not_change(operands, i)) continue;
    if (!gb_digest(tensor, &digest, err)) return false;
    if (digest != operands->items[i].digest)
      return gb_fail_as(err, GB_WRONG, "%s changed its const input, %s", culprit,
                        gb_tensor_describe(tensor).text);
  }
  return true;
}
