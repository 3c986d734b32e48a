#include "kernels/matmul/wgmma_order.h"
#include "tests/unit/unit.h"

static void tiles_go_down_the_columns_of_bands(void **state) {
  for (int trial = 0; trial < 300; trial++) {
    gb_bands bands = {(uint32_t)draw(1, 8), (uint32_t)draw(1, 15)};
    uint32_t batch = (uint32_t)draw(1, 3), last_top = bands.height * (uint32_t)draw(0, 5),
             down = last_top + bands.last, across = (uint32_t)draw(1, 9), index = 0;
    gb_tile_order order = gb_tile_order_of(batch, down, across, bands);
    for (uint32_t matrix = 0; matrix < batch; matrix++)
      for (uint32_t top = 0; top <= last_top; top += bands.height)
        for (uint32_t column = 0; column < across; column++)
          for (uint32_t row = top; row < (top < last_top ? top + bands.height : down); row++) {
            gb_tile_place place = gb_tile_place_of(&order, index++);
            assert_true(place.batch == matrix && place.row == row && place.column == column);
          }
    assert_int_equal(index, order.count);
  }
}

static void a_reciprocal_divides_exactly(void **state) {
  for (int trial = 0; trial < 10000; trial++) {
    uint32_t divisor = (uint32_t)draw(1, INT64_C(1) << draw(0, 31));
    uint32_t last = (UINT32_MAX - 1) / divisor * divisor;
    const uint32_t values[] = {0, divisor - 1, divisor, last - 1, last, UINT32_MAX - 1};
    for (size_t i = 0; i < GB_COUNT(values); i++)
      assert_int_equal(gb_quotient(values[i], gb_reciprocal(divisor)), values[i] / divisor);
  }
}

static gb_bands bands_for(int64_t down, int64_t across, int rows, int columns, int stack) {
  gb_product product = {.m = down * rows * stack, .n = across * columns};
  gb_route route = {.rows = rows, .columns = columns, .splits = 1, .stack = stack};
  return gb_wgmma_bands(&product, &route);
}

static void the_chosen_bands_cover_every_row(void **state) {
  for (int trial = 0; trial < 3000; trial++) {
    int64_t down = draw(1, 300);
    gb_bands bands =
        bands_for(down, draw(1, 300), 64 * (int)draw(1, 3), 32 * (int)draw(2, 8), (int)draw(1, 2));
    assert_in_range(bands.last, 1, down);
    assert_int_equal((down - bands.last) % bands.height, 0);
  }
}

static void neighbours_get_a_square_patch_and_clusters_a_row(void **state) {
  assert_int_equal(bands_for(16, 8, 128, 128, 1).height, 4);
  assert_int_equal(bands_for(16, 8, 128, 128, 2).height, 8);
  assert_int_equal(bands_for(13, 10, 128, 128, 1).last, 5);
}

static int64_t launched(uint32_t down, uint32_t across, int64_t most) {
  gb_tile_order tiles = gb_tile_order_of(1, down, across, gb_bands_of(down, GB_BAND));
  return gb_clusters_to_launch(&tiles, most);
}

static void a_smaller_grid_never_adds_a_wave(void **state) {
  assert_int_equal(launched(5, 121, 132), 125);
  assert_int_equal(launched(7, 37, 132), 130);
  for (int trial = 0; trial < 3000; trial++) {
    int64_t down = draw(1, 40), across = draw(1, 40), most = draw(1, 132), tiles = down * across,
            clusters = launched((uint32_t)down, (uint32_t)across, most);
    assert_in_range(clusters, 1, gb_min(tiles, most));
    assert_int_equal(gb_cdiv(tiles, clusters), gb_cdiv(tiles, most));
  }
}

UNIT_MAIN(cmocka_unit_test(tiles_go_down_the_columns_of_bands),
          cmocka_unit_test(a_reciprocal_divides_exactly),
          cmocka_unit_test(the_chosen_bands_cover_every_row),
          cmocka_unit_test(neighbours_get_a_square_patch_and_clusters_a_row),
          cmocka_unit_test(a_smaller_grid_never_adds_a_wave))
