#include "runtime/core/files.h"
#include "runtime/core/layout.h"
#include "runtime/core/lines.h"
#include "runtime/core/units.h"
#include "runtime/measure/attribution.h"
#include "tests/unit/unit.h"

static void narrow_floats_round_to_nearest_even(void **state) {
  for (gb_dtype dtype = GB_F16; dtype <= GB_E5M2; dtype++) {
    for (uint64_t bits = 0; gb_is_finite(gb_decode(dtype, bits + 1)); bits++) {
      double low = gb_decode(dtype, bits), middle = (low + gb_decode(dtype, bits + 1)) / 2;
      assert_int_equal(gb_encode(dtype, low), bits);
      assert_int_equal(gb_encode(dtype, nextafter(middle, 0)), bits);
      assert_int_equal(gb_encode(dtype, middle), bits + bits % 2);
      assert_int_equal(gb_encode(dtype, nextafter(middle, INFINITY)), bits + 1);
    }
  }
  assert_true(gb_decode(GB_F16, 0x7BFF) == 65504 && gb_decode(GB_E4M3, 0x7E) == 448 &&
              gb_decode(GB_E5M2, 0x7B) == 57344);
  assert_true(isinf(gb_decode(GB_F16, gb_encode(GB_F16, 65520))) &&
              gb_decode(GB_E4M3, gb_encode(GB_E4M3, 1e9)) == 448);
}

static void collapsing_a_layout_keeps_its_offsets(void **state) {
  for (int trial = 0; trial < 2000; trial++) {
    int64_t shape[4], strides[4], step = 1;
    for (int d = 4; d-- > 0; step = strides[d] * shape[d]) {
      shape[d] = draw(1, 4);
      strides[d] = draw(0, 2) ? step : draw(0, 40);
    }
    gb_layout layout;
    gb_error err;
    assert_true(gb_layout_make(&layout, 4, shape, strides, &err));
    gb_layout collapsed = gb_layout_collapsed(&layout);
    for (int64_t i = 0; i < gb_layout_count(&layout); i++)
      assert_int_equal(gb_layout_offset(&collapsed, i), gb_layout_offset(&layout, i));
  }
}

static void quantities_scale(void **state) {
  assert_string_equal(gb_seconds_text(12.34e-6).text, "12.34 µs");
  assert_string_equal(gb_seconds_text(999.99e-6).text, "1.00 ms");
  assert_string_equal(gb_bytes_text(3 << 20).text, "3 MiB");
  assert_string_equal(gb_quantity_of(8.09e14, "FLOP/s").text, "809.0 TFLOP/s");
  assert_string_equal(gb_seconds_text(NAN).text, "-");
}

static void lines_of_any_length_come_back_with_their_places(void **state) {
  gb_error err;
  FILE *file = gb_scratch_file(&err);
  int64_t starts[51] = {0};
  for (int i = 0; i < 50; i++)
    starts[i + 1] = starts[i] + fprintf(file, "%*s\n", (int)draw(0, i % 5 ? 20 : 100000), "");
  fputs("torn", file);
  fflush(file);
  gb_lines lines = gb_lines_of_range(fileno(file), 0, INT64_MAX);
  for (int i = 0; i < 50; i++) {
    assert_true(gb_lines_next(&lines));
    assert_int_equal(lines.line_at, starts[i]);
    assert_int_equal(strlen(lines.line), starts[i + 1] - starts[i] - 1);
  }
  assert_false(gb_lines_next(&lines));
  gb_lines_close(&lines);
  fclose(file);
}

static void a_sample_spans_its_own_work_only(void **state) {
  gb_activity seen[] = {{900, 2000, 9, 0, "flush"},
                        {300, 700, 6, 0, "second", .other_stream = true},
                        {0, 100, 3, 0, "flush"},
                        {200, 400, 5, 0, "first"}};
  gb_activities activities = {seen, GB_COUNT(seen)};
  gb_track track = {0};
  gb_sort_activities(&activities);
  gb_span span = gb_attribute(&activities, (gb_marks){4, 8}, &track, true);
  assert_true(span.count == 2 && span.seconds == 500e-9);
  assert_true(gb_uses_other_streams(&activities, (gb_marks){4, 8}));
  assert_false(gb_uses_other_streams(&activities, (gb_marks){4, 6}));
  assert_string_equal(track.kernels.items[0].first.symbol, "first");
  free(track.kernels.items);
  free(track.timeline.items);
}

UNIT_MAIN(cmocka_unit_test(narrow_floats_round_to_nearest_even),
          cmocka_unit_test(collapsing_a_layout_keeps_its_offsets),
          cmocka_unit_test(quantities_scale),
          cmocka_unit_test(lines_of_any_length_come_back_with_their_places),
          cmocka_unit_test(a_sample_spans_its_own_work_only))
