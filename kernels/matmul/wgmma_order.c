#include "kernels/matmul/wgmma_order.h"

enum { NEIGHBOURS = 16 };

/* The neighbours' patch may run on into the next band or matrix. An odd height parts the two SMs of
 * a TPC, and each band fetches all of B again. */
static double lines_in_band(double down, double across, uint32_t height, double a, double b) {
  const double parted = 1.25, again = 0.2, others = NEIGHBOURS - 1;
  double rows = fmin(NEIGHBOURS, height + others / across),
         columns = fmin(1 + others / height, across + others / down);
  return (a * rows + b * columns * (height % 2 ? parted : 1)) / NEIGHBOURS + again * b / height;
}

/* The others wait for a last band that is worse, so it counts for more than its share. */
double gb_lines_from_l2(int64_t down, int64_t across, gb_bands bands, double a, double b) {
  double usual = lines_in_band((double)down, (double)across, bands.height, a, b),
         last = lines_in_band((double)down, (double)across, bands.last, a, b);
  if (bands.last == down) return last;
  return usual + fmin(1, 5.0 * bands.last / (double)down) * fmax(0, last - usual);
}

/* What is left over is a band of its own, or joins the one before. */
gb_bands gb_wgmma_bands(const gb_product *product, const gb_route *route) {
  const double a = 1.4 * route->rows, b = route->columns;
  uint32_t down = (uint32_t)gb_cdiv(product->m, (int64_t)route->rows * route->stack);
  int64_t across = gb_cdiv(product->n, route->columns);
  gb_bands best = gb_bands_of(down, GB_BAND);
  if (route->stack * route->splits > 1 || down <= 4) return best;
  double least = gb_lines_from_l2(down, across, best, a, b);
  for (uint32_t height = GB_BAND; height > 1; height--)
    for (gb_bands bands = gb_bands_of(down, height); bands.last <= down && bands.last < 2 * height;
         bands.last += height) {
      double lines = gb_lines_from_l2(down, across, bands, a, b);
      if (lines < least) least = lines, best = bands;
    }
  return best;
}

int64_t gb_clusters_to_launch(const gb_tile_order *tiles, int64_t most) {
  int64_t waves = gb_cdiv(tiles->count, most), fewest = gb_cdiv(tiles->count, waves),
          column = tiles->bands.last == tiles->down ? tiles->down : tiles->bands.height,
          whole = gb_cdiv(fewest, column) * column;
  return waves > 1 && whole <= most ? whole : fewest;
}
