/* A matmul algorithm, and what the launchers share. */
#pragma once

#include "kernels/matmul/output.h"
#include "kernels/matmul/problem.h"
#include "runtime/device/gpu.h"

/* An operand that is an ordinary matrix: contiguous lines, `leading` elements apart. */
typedef struct {
  bool by_rows; /* its rows are the contiguous lines */
  int64_t leading, length, lines;
} gb_plain;

typedef struct {
  gb_plain a, b, c;
} gb_plain_product;

struct gb_route;
struct gb_routes;

typedef struct {
  /* Whether the device can run it at all. */
  bool (*available)(gb_device *device, gb_error *err);
  /* Whether it can run this product, which is not empty. NULL if it runs them all, unaided. */
  bool (*plan)(gb_device *device, const gb_product *product, size_t *workspace_bytes,
               gb_error *err);
  /* It has either this, or the three below and so routes to choose from (route.h). */
  bool (*run)(gb_device *device, const gb_product *product, char *workspace, gb_error *err);
  void (*offer)(const gb_device *device, const gb_product *product, const gb_plain_product *plain,
                struct gb_routes *routes);
  /* In microseconds. It is given the product as the route's tile sees it, which may be turned. */
  double (*price)(const gb_device *device, const gb_product *product, const gb_plain_product *plain,
                  const struct gb_route *route);
  bool (*run_route)(gb_device *device, const gb_product *product, const struct gb_route *route,
                    char *workspace, gb_error *err);
} gb_matmul_algo;

extern const gb_matmul_algo gb_matmul_reference, gb_matmul_simt, gb_matmul_split_k, gb_matmul_mma,
    gb_matmul_direct, gb_matmul_wgmma, gb_matmul_cublas, gb_matmul_cublaslt;

/* Fails unless all three are ordinary matrices, C is stored by rows, and k is not 0. */
bool gb_product_as_plain(const gb_product *product, gb_plain_product *plain, gb_error *err);

/* Whether every line of every matrix of the batch starts at a multiple of `bytes`. */
bool gb_lines_are_aligned(const gb_operand *operand, const gb_plain *plain, int bytes);

/* Whether `wgmma`'s copy engine can read it where it is. */
static inline bool gb_engine_reads(const gb_operand *operand, const gb_plain *plain) {
  return gb_lines_are_aligned(operand, plain, 16) && (plain->by_rows || !gb_is_fp8(operand->dtype));
}

bool gb_needs_sm(const gb_device *device, int sm, gb_error *err);
bool gb_needs_hopper(gb_device *device, gb_error *err);

/* Fails unless it is plain, and small enough for the Hopper kernels' 32-bit indices. */
bool gb_product_suits_hopper(const gb_product *product, gb_plain_product *plain, gb_error *err);

gb_output gb_output_of(const gb_product *product, const gb_plain *c);

typedef struct {
  bool a, b;
} gb_operands;

/* Copies those operands to aligned lines in the workspace, which for fp8 run along k, and rewrites
 * the product to use the copies. It needs 0 bytes if there are none. */
int64_t gb_repack_bytes(gb_product product, gb_plain_product plain, gb_operands which);
bool gb_repack(gb_device *device, gb_product *product, gb_plain_product *plain, gb_operands which,
               char *workspace, gb_error *err);

/* "nn", "nt", "tn" or "tt", as the transposes of a row-major product are known. */
static inline const char *gb_transposes_name(const gb_plain_product *plain) {
  static const char *const names[2][2] = {{"tn", "tt"}, {"nn", "nt"}};
  return names[plain->a.by_rows][plain->b.by_rows];
}

static inline bool gb_product_is_empty(const gb_product *product) {
  return !product->m || !product->n || !product->batch;
}

static inline int64_t gb_tile_count(const gb_product *product, int rows, int columns) {
  return product->batch * gb_cdiv(product->m, rows) * gb_cdiv(product->n, columns);
}

/* The product as a kernel with tiles of that size takes it. */
gb_product gb_tiled(const gb_product *product, int rows, int columns);
