/* A case may call the function before it measures it. The function has then seen the second
 * instance's data too, and could remember the answer. So the data is changed once more, in a way
 * that keeps it valid with no knowledge of what it means. */
#include "runtime/case/pairing.h"
#include "runtime/verify/leftovers.h"

typedef GB_LIST(const gb_pair *) inputs;

/* An internal tensor is the saved copy of one that is restored. */
static void add_inputs(inputs *found, const gb_pair *pairs, size_t count, const gb_workload *own,
                       bool retained) {
  for (const gb_pair *p = pairs; p < pairs + count; p++) {
    gb_storage *storage = p->own.storage;
    if (gb_tensor_is_live(&p->own) && gb_tensor_is_live(&p->other) &&
        (retained ? gb_log_entry_of(storage)->retained && gb_is_undeclared(own, storage)
                  : storage->internal || gb_only_reads(own, storage)))
      gb_list_push(found, p);
  }
}

static bool differ(const gb_tensor *a, const gb_tensor *b) {
  int64_t count = 1;
  gb_count_differences(a, b, &count, GB_IGNORED);
  return count;
}

/* Whether the input still holds the random numbers that it was filled with. */
static bool is_as_drawn(gb_heap *heap, const gb_pair *p) {
  const gb_sweep *fill = gb_log_entry_of(p->filled)->fill;
  gb_tensor drawn = {0};
  bool same = fill &&
              gb_tensor_make_internal(heap, gb_tensor_device(&p->other), p->other.view.dtype,
                                      &p->other.view.layout, &drawn, GB_IGNORED) &&
              gb_tensor_sweep(&drawn, *fill, NULL, GB_IGNORED) && !differ(&drawn, &p->other);
  gb_tensor_release(&drawn);
  return same;
}

/* Inputs that are all random are drawn again. Where one is worked out from others, only floats
 * change, and by the least step: zeros, order and symmetry survive that, and indices stay. */
bool gb_perturb_inputs(const gb_pairing *pairing, const gb_workload *own, bool *changed,
                       gb_error *err) {
  inputs all = {0};
  for (int retained = 0; !all.count && retained < 2; retained++) {
    add_inputs(&all, pairing->separate.items, pairing->separate.count, own, retained);
    add_inputs(&all, pairing->shared.items, pairing->shared.count, own, retained);
  }
  size_t count = 0;
  bool redraw = true, ok = true;
  for (size_t i = 0; i < all.count; i++) {
    if (!differ(&all.items[i]->own, &all.items[i]->other)) continue;
    redraw = redraw && is_as_drawn(pairing->heap, all.items[i]);
    all.items[count++] = all.items[i];
  }
  *changed = !count;
  for (size_t i = 0; ok && i < count; i++) {
    const gb_tensor *input = &all.items[i]->other;
    gb_sweep *fill = gb_log_entry_of(all.items[i]->filled)->fill;
    if (redraw) fill->seed = gb_random_bits(fill->seed, 1);
    if (!redraw && !gb_is_float(input->view.dtype)) continue;
    ok = gb_tensor_sweep(input, redraw ? *fill : (gb_sweep){GB_SWEEP_NUDGE}, NULL, err);
    *changed = true;
  }
  free(all.items);
  return ok;
}
