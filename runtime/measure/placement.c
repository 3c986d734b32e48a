#include "runtime/measure/placement.h"

#include "runtime/core/clock.h"
#include "runtime/device/gpu.h"

/* A tensor keeps its address modulo this, and so its alignment. */
enum { STEP = 1024 };

static size_t rounded(size_t bytes) { return (bytes / STEP + 2) * STEP; }

/* A tensor that ends at an unmapped page has to stay there. */
static bool can_move(const gb_storage *storage, const gb_device *device) {
  return storage->painted && storage->device == device && !storage->block.guarded;
}

/* The arena's size is a power of two, so that the next measurement finds it in the pool. */
bool gb_placer_open(gb_placer *placer, gb_heap *heap, gb_mark since, gb_device *device,
                    gb_error *err) {
  size_t needed = 0, half = (size_t)gb_min(256 << 20, device->info.memory_bytes / 256);
  *placer = (gb_placer){device, .seed = gb_bits_of_f64(gb_now())};
  for (gb_storage *storage = heap->first; storage; storage = storage->next) {
    if (!can_move(storage, device) || !gb_was_used(storage, since)) continue;
    size_t bytes =
        (size_t)(gb_layout_span(&storage->bands.layout) * gb_dtype_bytes(storage->body.dtype));
    char *home = storage->bands.data - (uintptr_t)storage->bands.data % 16;
    bytes = (bytes + (size_t)(storage->bands.data - home) + 15) / 16 * 16;
    gb_list_push(&placer->movers,
                 (gb_mover){gb_tensor_share(&(gb_tensor){storage, storage->body}), home, bytes});
    needed += rounded(bytes);
  }
  while (half < needed + needed / 4 + half / 8) half *= 2;
  placer->slack = half - needed;
  if (!needed || half > (size_t)device->info.memory_bytes / 16) return true;
  gb_block arena;
  if (!device->ops->allocate(device, 2 * half, false, &arena, err))
    return err->cause == GB_CAUSE_NO_MEMORY;
  placer->arena = arena;
  return true;
}

/* `to` and `from` are real addresses, so nothing may be redirected meanwhile. */
static bool copy(gb_device *device, char *to, char *from, size_t bytes, gb_error *err) {
  size_t moves = device->moves.count;
  gb_layout words = gb_layout_flat((int64_t)bytes / 8);
  device->moves.count = 0;
  bool ok = gb_device_sweep(
      device, (gb_sweep){GB_SWEEP_CONVERT, {to, GB_U64, words}, {from, GB_U64, words}}, NULL, err);
  device->moves.count = moves;
  return ok;
}

static uint64_t draw(gb_placer *placer, uint64_t below) {
  placer->seed = gb_random_bits(placer->seed, 0);
  return placer->seed % below;
}

/* The tensors go in a random order, with random gaps between them. */
bool gb_placer_move(gb_placer *placer, gb_error *err) {
  gb_device *device = placer->device;
  size_t count = placer->movers.count;
  char *next = placer->arena.address + placer->count++ % 2 * (placer->arena.bytes / 2);
  for (size_t i = device->moves.count; i < count; i++) {
    const gb_mover *mover = &placer->movers.items[i];
    gb_list_push(&device->moves, (gb_move){mover->home, mover->home, mover->bytes});
  }
  for (size_t i = 0; i < count; i++) {
    gb_move *move = &device->moves.items[i], *chosen = move + draw(placer, count - i),
            taken = *chosen;
    *chosen = *move;
    next += draw(placer, placer->slack / count / STEP + 1) * STEP;
    *move =
        (gb_move){taken.from, next + ((uintptr_t)taken.from - (uintptr_t)next) % STEP, taken.bytes};
    if (!copy(device, move->to, taken.to, taken.bytes, err)) return false;
    next += rounded(taken.bytes);
  }
  return true;
}

bool gb_placer_close(gb_placer *placer, bool keep, gb_error *err) {
  gb_device *device = placer->device;
  bool ok = true;
  if (!device) return true;
  GB_EACH (mover, placer->movers) {
    char *now = gb_device_locate(device, mover->home);
    if (ok && keep && now != mover->home && gb_tensor_is_live(&mover->tensor))
      ok = copy(device, mover->home, now, mover->bytes, err);
    gb_tensor_release(&mover->tensor);
  }
  gb_list_free(&device->moves);
  if (placer->arena.address) device->ops->release(device, &placer->arena);
  gb_list_free(&placer->movers);
  *placer = (gb_placer){0};
  return ok;
}
