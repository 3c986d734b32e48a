/* The cost model: how many microseconds a route takes with a cold cache. Each function is given the
 * product as the route's tile sees it, which may be turned.
 *
 * Each cost is the longest of a few things that overlap, plus what comes before and after them.
 * The constants are fitted to the times of random products' routes. DRAM's share follows the card's
 * bandwidth. Nothing here knows a particular shape. */
#pragma once

#include "kernels/matmul/direct.h"
#include "kernels/matmul/route.h"
#include "kernels/matmul/shallow.h"

typedef struct {
  gb_direct_tile tile;
  int teams;
  int64_t stretch, shared_bytes; /* `stretch` is of k */
} gb_direct_block;

double gb_wgmma_cost(const gb_device *device, const gb_product *product,
                     const gb_plain_product *plain, const gb_route *route);
double gb_direct_cost(const gb_device *device, const gb_product *product,
                      const gb_plain_product *plain, const gb_route *route,
                      const gb_direct_block *block);
double gb_dots_cost(const gb_product *product);
double gb_shallow_cost(const gb_device *device, const gb_product *product,
                       const gb_shallow_params *params);
double gb_shared_dots_cost(const gb_device *device, const gb_product *product, int threads);
