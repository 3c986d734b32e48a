/* Which of `wgmma`'s blocks takes which tile.
 *
 * The SMs of a GPC that ask for one line at about the same time cost L2 one request. Blocks outside
 * clusters fill a GPC at a time, so sixteen neighbours should cover a compact patch of C. Clusters
 * are dealt to the eight GPCs in turn, so bands of eight give each GPC one row, and so one A. */
#pragma once

#include "kernels/matmul/route.h"

/* `product` is as the route's tile sees it. */
gb_bands gb_wgmma_bands(const gb_product *product, const gb_route *route);

/* The lines that L2 sends for each block outside a cluster, when its tile needs `a` and `b`. */
double gb_lines_from_l2(int64_t down, int64_t across, gb_bands bands, double a, double b);

/* How many clusters to launch, of the `most` that fit: the fewest that need no more waves, and if
 * they can be, whole columns of a band. Those that share a B then stay in step from wave to wave.
 */
int64_t gb_clusters_to_launch(const gb_tile_order *tiles, int64_t most);
