#include "kernels/matmul/choose.h"

#include "runtime/core/hash.h"

static bool can_run(const gb_matmul_algo *algo, gb_device *device, const gb_product *product,
                    size_t *workspace_bytes, gb_error *err) {
  return algo->available(device, err) && (gb_product_is_empty(product) || !algo->plan ||
                                          algo->plan(device, product, workspace_bytes, err));
}

double gb_price_of(const gb_device *device, gb_product product, const gb_route *route) {
  gb_plain_product plain;
  if (!gb_product_as_plain(&product, &plain, GB_IGNORED)) return INFINITY;
  if (route->turned) gb_turn(&product, &plain);
  return route->algo->price(device, &product, &plain, route);
}

static gb_routes routes_of(gb_device *device, const gb_product *product,
                           const gb_matmul_algo *only) {
  static const gb_matmul_algo *const algos[] = {&gb_matmul_direct, &gb_matmul_wgmma};
  gb_routes routes = {0};
  gb_plain_product plain;
  size_t bytes;
  if (gb_product_is_empty(product) || !gb_product_as_plain(product, &plain, GB_IGNORED))
    return routes;
  for (size_t i = 0; i < GB_COUNT(algos); i++)
    if ((!only || only == algos[i]) && can_run(algos[i], device, product, &bytes, GB_IGNORED))
      algos[i]->offer(device, product, &plain, &routes);
  GB_EACH (route, routes) route->microseconds = gb_price_of(device, *product, route);
  return routes;
}

static bool goes_before(const gb_route *a, const gb_route *b, size_t room) {
  bool fits = a->workspace_bytes <= room;
  return fits != (b->workspace_bytes <= room) ? fits : a->microseconds < b->microseconds;
}

/* Where there is no route: tensor cores where they apply and their large tiles have work; then a
 * split of k where the output alone is too small to occupy the GPU. */
static const gb_matmul_algo *general_algo(gb_device *device, const gb_product *product) {
  size_t bytes;
  if (!device->gpu) return &gb_matmul_reference;
  if (gb_tile_count(product, 64, 64) >= 16 &&
      can_run(&gb_matmul_mma, device, product, &bytes, GB_IGNORED))
    return &gb_matmul_mma;
  return product->k >= 2048 && gb_tile_count(product, 16, 16) < device->info.sm_count
             ? &gb_matmul_split_k
             : &gb_matmul_simt;
}

static gb_route best_route(gb_device *device, const gb_product *product,
                           const gb_route_request *request) {
  gb_routes routes = routes_of(device, product, request->algo);
  gb_route best = {0};
  GB_EACH (route, routes)
    if (request->route ? strcmp(gb_name_of_route(route).text, request->route) == 0
                       : !best.algo || goes_before(route, &best, request->room))
      best = *route;
  gb_list_free(&routes);
  return best;
}

/* Of all that a route depends on. An address counts only by its alignment. */
static uint64_t hash_of(const gb_product *p, const gb_route_request *request) {
  int64_t sizes[] = {
      p->m, p->n, p->k, p->batch, p->compute, (int64_t)request->room, (intptr_t)request->algo};
  uint64_t hash =
      gb_hash(request->route ? gb_hash_text(1, request->route) : 0, sizes, sizeof sizes);
  const gb_operand *operands[] = {&p->a, &p->b, &p->c};
  for (size_t i = 0; i < GB_COUNT(operands); i++) {
    const gb_operand *o = operands[i];
    int64_t facts[] = {(intptr_t)o->data % 128, o->dtype,       o->row.stride, o->row.shift,
                       o->column.stride,        o->batch_stride};
    hash = gb_hash(hash, facts, sizeof facts);
  }
  return hash;
}

/* Pricing every route takes longer than a launch, and each side of a contrast asks for its own
 * again and again. */
enum { REMEMBERED = 16 };
typedef struct {
  uint64_t hashes[REMEMBERED];
  gb_route routes[REMEMBERED];
  size_t made;
} choices;

static void forget_choices(gb_device *device, void *object) {}

static gb_route remembered_route(gb_device *device, const gb_product *product,
                                 const gb_route_request *request) {
  choices *known = gb_device_attachment(device, sizeof *known, forget_choices);
  uint64_t hash = hash_of(product, request);
  for (size_t i = 0; i < REMEMBERED; i++)
    if (known->hashes[i] == hash) return known->routes[i];
  size_t oldest = known->made++ % REMEMBERED;
  known->hashes[oldest] = hash;
  return known->routes[oldest] = best_route(device, product, request);
}

bool gb_choose_route(gb_device *device, const gb_product *product, const gb_route_request *request,
                     gb_route *route, gb_error *err) {
  *route = remembered_route(device, product, request);
  if (route->algo) return true;
  route->algo = request->algo ? request->algo : general_algo(device, product);
  return can_run(route->algo, device, product, &route->workspace_bytes, err) &&
         (!request->route ||
          gb_fail(err, "'%s' is not among those that gb.ops.matmul.routes lists", request->route));
}

static int by_cost(const void *first, const void *second) {
  const gb_route *a = first, *b = second;
  return goes_before(b, a, SIZE_MAX) - goes_before(a, b, SIZE_MAX);
}

void gb_list_routes(gb_device *device, const gb_product *product, const gb_matmul_algo *algo,
                    gb_strings *names) {
  gb_routes routes = routes_of(device, product, algo);
  if (routes.count) qsort(routes.items, routes.count, sizeof(gb_route), by_cost);
  GB_EACH (route, routes) gb_strings_add(names, gb_name_of_route(route).text);
  gb_list_free(&routes);
}
