#include "runtime/verify/diagnose.h"

#include "runtime/core/files.h"
#include "runtime/pattern/mismatch.h"

enum { MOST_HEAT_MAPS = 8 };

void gb_add_pattern(gb_error *wrong, const char *pattern) {
  size_t used = strlen(wrong->message);
  snprintf(wrong->message + used, sizeof wrong->message - used, "\n  pattern: %s", pattern);
}

/* A row is a digit for each cell. */
static json_t *heat_map_of(const gb_mismatch *m) {
  json_t *json =
      json_pack("{so sI sI}", "of", gb_json_text(gb_tensor_describe(&m->expectation->out).text),
                "rows", (json_int_t)m->map.rows, "columns", (json_int_t)m->map.columns);
  for (int64_t row = 0; row < gb_heat_cells(m->map.rows); row++) {
    char digits[GB_HEAT_SIDE + 1] = "";
    for (int64_t i = 0; i < gb_heat_cells(m->map.columns); i++)
      digits[i] = (char)('0' + m->map.heat[row * GB_HEAT_SIDE + i]);
    gb_json_push(json, "cells", json_string(digits));
  }
  return json;
}

/* The output may be changing still, and so be right by now. */
static void describe(gb_diagnosis *diagnosis, gb_heap *heap, const gb_expectation *expectation,
                     gb_error *wrong) {
  gb_text places = {0}, values = {0};
  gb_mismatch *m = gb_mismatch_survey(heap, expectation, GB_IGNORED);
  if (m && m->count) gb_describe_places(m, &places);
  if (m && m->count && gb_describe_values(m, !places.length, &values, GB_IGNORED)) {
    if (diagnosis->heat_maps.count < MOST_HEAT_MAPS)
      gb_list_push(&diagnosis->heat_maps,
                   (struct gb_heat_map){gb_strdup(wrong->message), heat_map_of(m)});
    gb_text_printf(&values, "%s%s", values.length && places.length ? "; " : "",
                   gb_text_get(&places));
    if (values.length) gb_add_pattern(wrong, values.data);
  }
  gb_text_free(&places);
  gb_text_free(&values);
  free(m);
}

bool gb_check_output(gb_diagnosis *diagnosis, gb_heap *heap, const gb_expectation *expectation,
                     gb_accuracy *worst, gb_error *err) {
  if (!gb_expectation_is_intact(expectation, err)) return false;
  if (gb_expectation_check(heap, expectation, worst, err)) return true;
  if (diagnosis->muted || err->status != GB_WRONG) return false;
  if (!expectation->unordered) describe(diagnosis, heap, expectation, err);
  if (diagnosis->folder && !*diagnosis->trouble.message)
    gb_keep_tensors(diagnosis, heap, expectation, &diagnosis->trouble);
  return false;
}

/* A failure that was later explained away has left a heat map too, but is not in the message. */
void gb_diagnosis_close(gb_diagnosis *diagnosis, const char *message, json_t *record) {
  GB_EACH (map, diagnosis->heat_maps) {
    if (message && strstr(message, map->of))
      gb_json_push(record, "heat_maps", json_incref(map->json));
    json_decref(map->json);
    free(map->of);
  }
  char *kept = message && diagnosis->staging && !*diagnosis->trouble.message
                   ? gb_publish_kept(diagnosis, record, &diagnosis->trouble)
                   : NULL;
  if (kept)
    gb_json_set_text(record, "kept", kept);
  else if (message && diagnosis->folder)
    gb_json_note(record, "warnings", "--keep-wrong kept nothing: %s",
                 *diagnosis->trouble.message ? diagnosis->trouble.message
                                             : "no output failed against a reference");
  if (diagnosis->staging && !kept) gb_remove_tree(diagnosis->staging);
  free(kept);
  free(diagnosis->staging);
  free(diagnosis->heat_maps.items);
  *diagnosis = (gb_diagnosis){0};
}
