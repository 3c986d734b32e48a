/* Which algorithm runs a product, and by which of its routes. */
#pragma once

#include "kernels/matmul/route.h"

typedef struct {
  const gb_matmul_algo *algo; /* NULL for `auto` */
  const char *route;          /* NULL for the quickest */
  size_t room; /* in the workspace; a route that fits goes before one that does not */
} gb_route_request;

/* Of an algorithm with no routes, only `algo` and `workspace_bytes` are set. */
bool gb_choose_route(gb_device *device, const gb_product *product, const gb_route_request *request,
                     gb_route *route, gb_error *err);

/* The microseconds that the cost model gives one of the product's routes. */
double gb_price_of(const gb_device *device, gb_product product, const gb_route *route);

/* Adds the names of the routes of `algo`, or of all if it is NULL, in the order of their costs. */
void gb_list_routes(gb_device *device, const gb_product *product, const gb_matmul_algo *algo,
                    gb_strings *names);
