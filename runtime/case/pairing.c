#include "runtime/case/pairing.h"

#include "runtime/verify/put_back.h"

static bool is_kept(const gb_pairing *pairing, const gb_storage *storage) {
  GB_EACH (item, pairing->shared) {
    const gb_tensor *kept = &item->own;
    if (kept->view.data == storage->body.data && kept->storage->device == storage->device)
      return true;
  }
  return false;
}

/* A module's variable is used without being passed. */
bool gb_pairing_keep_shared(gb_pairing *pairing, const gb_workload *own, gb_error *err) {
  gb_heap *heap = pairing->heap;
  if (!gb_put_all_back(heap, err)) return false;
  for (gb_storage *storage = heap->first; storage; storage = storage->next) {
    if (storage->internal || storage->label.identity || is_kept(pairing, storage) ||
        (storage->block.address && !gb_use_of(own, storage)))
      continue;
    gb_tensor shared = gb_elements_of(storage), copy;
    if (!gb_tensor_duplicate(heap, &shared, &copy, err)) return false;
    gb_list_push(&pairing->shared, (gb_pair){gb_tensor_share(&shared), copy, storage});
  }
  pairing->second_serial = heap->serial;
  pairing->swapped = GB_SHARED_PAIRS;
  return true;
}

static bool are_alike(const gb_tensor *a, const gb_tensor *b) {
  return gb_tensor_device(a) == gb_tensor_device(b) && a->view.dtype == b->view.dtype &&
         gb_layout_same_shape(&a->view.layout, &b->view.layout);
}

static gb_tensor counterpart_of(const gb_pairing *pairing, const gb_tensor *own) {
  for (gb_storage *storage = pairing->heap->first; storage; storage = storage->next) {
    gb_tensor other = gb_elements_of(storage);
    if (storage->serial >= pairing->second_serial &&
        storage->label.identity == own->storage->label.identity && are_alike(own, &other))
      return other;
  }
  return (gb_tensor){0};
}

static void pair(gb_pairing *pairing, const gb_tensor *own, const gb_tensor *other,
                 gb_storage *filled) {
  gb_list_push(&pairing->separate, (gb_pair){gb_tensor_share(own), gb_tensor_share(other), filled});
}

static bool mismatch(gb_error *err) {
  return gb_fail(err, "from another seed, the case does not make the same tensors");
}

static bool pair_storages(gb_pairing *pairing, const gb_workload *own, bool with_scratch,
                          gb_error *err) {
  for (gb_storage *storage = pairing->heap->first; storage; storage = storage->next) {
    if (!storage->label.identity || storage->serial >= own->born) continue;
    const gb_use *use = gb_use_of(own, storage);
    bool is_output = !gb_is_undeclared(own, storage);
    if (use && use->changes && !use->put_back && !is_output && !with_scratch) {
      pairing->left_scratch = true;
      continue;
    }
    gb_tensor mine = gb_elements_of(storage), other = counterpart_of(pairing, &mine);
    if (other.storage)
      pair(pairing, &mine, &other, other.storage);
    else if (use || is_output)
      return mismatch(err);
  }
  return true;
}

static bool find_new_input(gb_pairing *pairing, const gb_pair *pairs, size_t count,
                           const gb_workload *own, gb_error *err) {
  for (const gb_pair *p = pairs; !pairing->has_new_input && p < pairs + count; p++) {
    int64_t differences = 0;
    const gb_use *use = gb_use_of(own, p->own.storage);
    bool is_input =
        p->own.storage->internal || gb_only_reads(own, p->own.storage) || (use && use->put_back);
    if (is_input && !gb_count_differences(&p->own, &p->other, &differences, err)) return false;
    pairing->has_new_input = differences;
  }
  return true;
}

/* A judge's references cannot be seen, so there the inputs have to differ. */
static bool answers_differ(gb_pairing *pairing, const gb_workload *own, const gb_workload *second,
                           bool *differs, gb_error *err) {
  bool ok = true, has_input = own->restored.count, is_judged = own->judge;
  GB_EACH (use, own->uses) has_input |= !gb_workload_has_output(own, use->whole.storage);
  int64_t count = !has_input;
  for (size_t i = 0; ok && i < own->expectations.count; i++) {
    const gb_tensor *a = &own->expectations.items[i].ref, *b = &second->expectations.items[i].ref;
    is_judged |= own->expectations.items[i].tested;
    if (own->expectations.items[i].tested) continue;
    ok = (are_alike(a, b) || mismatch(err)) && (count || gb_count_differences(a, b, &count, err));
  }
  pairing->has_new_input = false;
  ok =
      ok && (count ||
             (find_new_input(pairing, pairing->separate.items, pairing->separate.count, own, err) &&
              find_new_input(pairing, pairing->shared.items, pairing->shared.count, own, err)));
  *differs = count || (is_judged && pairing->has_new_input);
  return ok;
}

static void release_pairs(gb_pair *pairs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    gb_tensor_release(&pairs[i].own);
    gb_tensor_release(&pairs[i].other);
  }
}

bool gb_pairing_match(gb_pairing *pairing, const gb_workload *own, const gb_workload *second,
                      bool with_scratch, bool *differs, gb_error *err) {
  release_pairs(pairing->separate.items, pairing->separate.count);
  pairing->separate.count = 0;
  pairing->left_scratch = false;
  if (own->expectations.count != second->expectations.count || !own->judge != !second->judge ||
      own->restored.count != second->restored.count)
    return gb_fail(err, "from another seed, the case has another check");
  for (size_t i = 0; i < own->restored.count; i++) {
    const gb_tensor *a = &own->restored.items[i].saved, *b = &second->restored.items[i].saved;
    if (!are_alike(a, b)) return mismatch(err);
    pair(pairing, a, b, second->restored.items[i].tensor.storage);
  }
  return pair_storages(pairing, own, with_scratch, err) &&
         answers_differ(pairing, own, second, differs, err);
}

static bool is_live(const gb_pair *pair) {
  return gb_tensor_is_live(&pair->own) && gb_tensor_is_live(&pair->other);
}

/* Only foreign memory can be in two storages. */
static bool share_memory(const gb_tensor *a, const gb_tensor *b) {
  return (a->storage->foreign || b->storage->foreign) && gb_tensors_may_overlap(a, b);
}

static bool overlaps_another(const gb_pair *pairs, size_t count, const gb_pair *one) {
  for (const gb_pair *p = pairs; p < pairs + count; p++)
    if (p != one && is_live(p) &&
        (share_memory(&p->own, &one->own) || share_memory(&p->other, &one->other)))
      return true;
  return false;
}

/* Bytes that two pairs share would be swapped twice, so those pairs go by way of copies. */
static bool swap_each(gb_heap *heap, const gb_pair *pairs, size_t count, gb_error *err) {
  if (!count) return true;
  gb_pair *copies = gb_alloc(count, sizeof *copies);
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++)
    if (is_live(&pairs[i]) && overlaps_another(pairs, count, &pairs[i]))
      ok = gb_tensor_duplicate(heap, &pairs[i].own, &copies[i].own, err) &&
           gb_tensor_duplicate(heap, &pairs[i].other, &copies[i].other, err);
  for (size_t i = 0; ok && i < count; i++) {
    const gb_pair *p = &pairs[i];
    if (copies[i].own.storage)
      ok = gb_tensor_copy(heap, &p->own, &copies[i].other, err) &&
           gb_tensor_copy(heap, &p->other, &copies[i].own, err);
    else if (is_live(p))
      ok = gb_tensor_sweep(&p->own, (gb_sweep){GB_SWEEP_SWAP, .b = p->other.view}, NULL, err);
  }
  release_pairs(copies, count);
  free(copies);
  return ok;
}

static bool swap(const gb_pairing *pairing, gb_pairs which, gb_error *err) {
  return (!(which & GB_SHARED_PAIRS) ||
          swap_each(pairing->heap, pairing->shared.items, pairing->shared.count, err)) &&
         (!(which & GB_SEPARATE_PAIRS) ||
          swap_each(pairing->heap, pairing->separate.items, pairing->separate.count, err));
}

/* A tensor that is put back takes part with its original, but the second has only just written it
 * before the first swap. */
bool gb_pairing_swap(gb_pairing *pairing, gb_pairs which, gb_error *err) {
  bool is_first = !pairing->has_swapped;
  pairing->has_swapped = true;
  pairing->swapped ^= which;
  return (is_first || gb_put_all_back(pairing->heap, err)) && swap(pairing, which, err) &&
         gb_renew_originals(pairing->heap, err);
}

void gb_pairing_free(gb_pairing *pairing) {
  release_pairs(pairing->shared.items, pairing->shared.count);
  release_pairs(pairing->separate.items, pairing->separate.count);
  gb_list_free(&pairing->shared);
  gb_list_free(&pairing->separate);
}
