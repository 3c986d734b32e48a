#include "kernels/matmul/route.h"

#include <stdio.h>

gb_route_name gb_name_of_route(const gb_route *route) {
  gb_route_name name;
  char stack[24] = "", sharing[24] = "";
  if (route->stack > 1) snprintf(stack, sizeof stack, "_stack%d", route->stack);
  if (route->splits > 1) snprintf(sharing, sizeof sharing, "_split%d", route->splits);
  if (route->shallow) snprintf(sharing, sizeof sharing, "_shallow");
  if (route->threads) snprintf(sharing, sizeof sharing, "_threads%d", route->threads);
  if (route->parts) snprintf(sharing, sizeof sharing, "_parts%d", route->parts);
  snprintf(name.text, sizeof name.text, "%s_%dx%d%s%s%s%s%s",
           route->algo == &gb_matmul_direct ? "direct" : "wgmma", route->rows, route->columns,
           route->turned ? "_turned" : "", route->by_words ? "_words" : "",
           route->aligned ? "_aligned" : "", stack, sharing);
  return name;
}

void gb_turn(gb_product *product, gb_plain_product *plain) {
  gb_product was = *product;
  product->a = was.b;
  product->b = was.a;
  product->m = was.n;
  product->n = was.m;
  *plain = (gb_plain_product){plain->b, plain->a, plain->c};
}

int64_t gb_stretch_of(int64_t k, int splits, int step) {
  int64_t stretch = gb_cdiv(k, (int64_t)splits * step) * step;
  return (splits - 1) * stretch < k ? stretch : 0;
}

const int gb_cluster_sizes[] = {1, 2, 3, 4, 6, 8, 0};

/* A cluster stays in one GPC, and those differ in size. These are of a card with 132 SMs. */
int64_t gb_clusters_at_once(const gb_device *device, int blocks) {
  static const int clusters[] = {[1] = 132, [2] = 66, [3] = 39, [4] = 30, [6] = 17, [8] = 15};
  return gb_max(1, clusters[blocks] * device->info.sm_count / 132);
}
