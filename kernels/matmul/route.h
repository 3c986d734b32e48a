/* The ways in which the Hopper algorithms can run one product. */
#pragma once

#include "kernels/matmul/algo.h"
#include "kernels/matmul/wgmma.h"

typedef struct gb_route {
  const gb_matmul_algo *algo;
  int rows, columns; /* of a tile */
  int splits;        /* the blocks of a cluster that share a tile's k */
  int parts;         /* or the blocks that share it through the workspace; 0 if none do */
  int stack;         /* the blocks of a cluster that share their B */
  int threads;       /* that share the k of a 1 x 1 tile; 0 if one has it all */
  bool turned;       /* its rows are C's columns */
  bool shallow;      /* all of k is fetched at once, by the kernel of shallow.cu */
  bool by_words;     /* threads fetch what the copy engine cannot read */
  bool aligned; /* an operand that could be read in place is repacked, as it is read so often */
  gb_operands repacked; /* of the product as the tile sees it */
  bool overlapped;      /* a block stores each tile while it multiplies the next */
  gb_bands bands;       /* of `wgmma`'s tiles */
  gb_wgmma_ring ring;
  size_t workspace_bytes;
  double microseconds; /* as the cost model has it */
} gb_route;

/* The blocks that share a tile's k, in either way. */
static inline int gb_stretches_of(const gb_route *route) {
  return route->parts ? route->parts : route->splits;
}

/* The workspace holds either parts or copies of the operands. */
static inline size_t gb_repacked_bytes_of(const gb_route *route) {
  return route->parts ? 0 : route->workspace_bytes;
}

/* Those that are neither repacked nor such that the copy engine can read them. */
static inline gb_operands gb_fetched_by_words(const gb_product *p, const gb_plain_product *plain,
                                              const gb_route *route) {
  return (gb_operands){!route->repacked.a && !gb_lines_are_aligned(&p->a, &plain->a, 16),
                       !route->repacked.b && !gb_lines_are_aligned(&p->b, &plain->b, 16)};
}

typedef struct gb_routes {
  gb_route *items;
  size_t count, capacity;
} gb_routes;

typedef struct {
  char text[96];
} gb_route_name;

/* Such as "wgmma_128x256_stack2" or "direct_64x16_turned_split4". */
gb_route_name gb_name_of_route(const gb_route *route);

/* Exchanges A and B, and m and n, as a turned tile sees them. C stays as it is. */
void gb_turn(gb_product *product, gb_plain_product *plain);

/* How much of k each of `splits` blocks takes, in whole steps. 0 if the last would get none. */
int64_t gb_stretch_of(int64_t k, int splits, int step);

/* Those that routes use, ending in 0. */
extern const int gb_cluster_sizes[];

/* How many clusters of that size fit on the GPU at one block for each SM. */
int64_t gb_clusters_at_once(const gb_device *device, int blocks);

/* The part of `direct` that is in shallow.c. */
void gb_offer_shallow(const gb_product *product, const gb_plain *c, gb_routes *routes);
double gb_price_shallow(const gb_device *device, const gb_product *product, const gb_plain *c,
                        const gb_route *route);
bool gb_run_shallow(gb_device *device, const gb_product *product, const gb_plain *c,
                    const gb_route *route, gb_error *err);
