/* Plans and launches the copies of operands that are not aligned, or not along k. */
#include "kernels/matmul/repack.h"
#include "kernels/matmul/algo.h"

extern const gb_builtin gb_repack_kernels;

enum { ALIGNMENT = 256 };

/* Rewrites the operand as its copy at `to`. Short lines that need only be readable are padded less.
 */
static gb_repacking plan_one(gb_operand *operand, gb_plain *plain, int64_t batch, char *to) {
  int size = gb_dtype_bytes(operand->dtype);
  bool turned = size == 1 && !plain->by_rows, is_readable = gb_engine_reads(operand, plain);
  int64_t matrices = operand->batch_stride ? batch : 1,
          lines = turned ? plain->length : plain->lines,
          length = turned ? plain->lines : plain->length * size,
          unit = length > 512 || is_readable ? 128 : 16, pitch = gb_cdiv(length, unit) * unit,
          vectors = matrices * lines * pitch / 16,
          span = (matrices - 1) * operand->batch_stride + (plain->lines - 1) * plain->leading +
                 plain->length,
          blocks = turned
                       ? matrices * gb_cdiv(lines, GB_TURNED_SIDE) * gb_cdiv(length, GB_TURNED_SIDE)
                       : gb_cdiv(vectors, (int64_t)GB_REPACK_THREADS * GB_REPACK_VECTORS);
  gb_repacking copy = {operand->data,
                       operand->data + span * size,
                       to,
                       plain->leading * size,
                       operand->batch_stride * size,
                       pitch,
                       (uint32_t)lines,
                       (uint32_t)length,
                       (uint32_t)blocks,
                       (uint32_t)gb_min(vectors, UINT32_MAX),
                       gb_reciprocal((uint64_t)pitch / 16),
                       gb_reciprocal((uint64_t)lines),
                       turned};
  *plain = (gb_plain){plain->by_rows || turned, pitch / size, length / size, lines};
  operand->data = to;
  operand->batch_stride = matrices > 1 ? lines * plain->leading : 0;
  return copy;
}

static int64_t plan_both(gb_product *product, gb_plain_product *plain, gb_operands which, char *to,
                         gb_repacking *both) {
  both[0] = both[1] = (gb_repacking){0};
  if (which.a) both[0] = plan_one(&product->a, &plain->a, product->batch, to);
  int64_t first = gb_cdiv(16 * (int64_t)both[0].vectors, ALIGNMENT) * ALIGNMENT;
  if (which.b) both[1] = plan_one(&product->b, &plain->b, product->batch, to ? to + first : NULL);
  return first + 16 * (int64_t)both[1].vectors;
}

int64_t gb_repack_bytes(gb_product product, gb_plain_product plain, gb_operands which) {
  gb_repacking both[2];
  int64_t bytes = plan_both(&product, &plain, which, NULL, both);
  return bytes ? bytes + ALIGNMENT : 0;
}

bool gb_repack(gb_device *device, gb_product *product, gb_plain_product *plain, gb_operands which,
               char *workspace, gb_error *err) {
  gb_repacking both[2];
  char *to = workspace ? workspace + -(uintptr_t)workspace % ALIGNMENT : NULL;
  if (!plan_both(product, plain, which, to, both)) return true;
  gb_launch launch = {.grid = {(int64_t)both[0].blocks + both[1].blocks},
                      .block = {GB_REPACK_THREADS}};
  return gb_builtin_launch(device, &gb_repack_kernels, "gb_repack", launch, (void *[]){both}, err);
}
