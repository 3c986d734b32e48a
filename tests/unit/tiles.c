#include "kernels/matmul/order.h"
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

UNIT_MAIN(cmocka_unit_test(tiles_go_down_the_columns_of_bands),
          cmocka_unit_test(a_reciprocal_divides_exactly))
