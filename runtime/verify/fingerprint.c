#include "runtime/verify/fingerprint.h"

#include "runtime/compare/guards.h"
#include "runtime/core/hash.h"

void gb_recipe_add(gb_heap *heap, uint64_t bits) {
  if (heap->recipe.workload) heap->recipe.call = gb_hash(heap->recipe.call, &bits, sizeof bits);
}

/* An output is overwritten, so what it holds does not matter. */
static bool add_contents(gb_heap *heap, gb_storage *storage, gb_error *err) {
  const gb_workload *workload = heap->recipe.workload;
  uint64_t digest = 0;
  bool is_input =
      !gb_workload_has_output(workload, storage) || gb_workload_restores(workload, storage);
  if (is_input && !gb_digest(&(gb_tensor){storage, storage->body}, &digest, err)) return false;
  gb_recipe_add(heap, digest);
  return true;
}

bool gb_recipe_add_tensor(gb_heap *heap, const gb_tensor *tensor, gb_error *err) {
  const gb_view *view = &tensor->view;
  gb_storage *storage = tensor->storage;
  if (!heap->recipe.workload) return true;
  heap->recipe.loose_uses++;
  gb_recipe_add(heap, view->dtype);
  gb_recipe_add(heap, (uintptr_t)view->data % GB_ALIGNMENT);
  gb_recipe_add(heap, (uint64_t)(view->data - storage->body.data));
  for (int d = 0; d < view->layout.rank; d++) {
    gb_recipe_add(heap, (uint64_t)view->layout.shape[d]);
    gb_recipe_add(heap, (uint64_t)view->layout.strides[d]);
  }
  if (!storage->used) storage->turn = ++heap->recipe.tensors;
  gb_recipe_add(heap, storage->turn);
  return storage->used || add_contents(heap, storage, err);
}

/* A tensor's own methods are known only by the source that calls them. */
bool gb_fingerprint(const gb_workload *workload, uint64_t *fingerprint, gb_error *err) {
  gb_heap *heap = workload->heap;
  gb_recipe *recipe = &heap->recipe;
  recipe->workload = workload;
  recipe->call = gb_hash(0, recipe->before, sizeof recipe->before);
  recipe->launches = recipe->loose_uses = recipe->tensors = 0;
  bool ok = true;
  for (gb_storage *storage = heap->first; ok && storage; storage = storage->next) {
    if (storage->lent) ok = add_contents(heap, storage, err);
    storage->used = false;
  }
  ok = ok && gb_workload_prepare(workload, err) && workload->call(workload->context, 1, err) &&
       workload->device->ops->synchronize(workload->device, err);
  if (recipe->loose_uses) gb_recipe_add(heap, recipe->sources);
  recipe->workload = NULL;
  *fingerprint = recipe->launches && !recipe->blind ? recipe->call : 0;
  return ok;
}
