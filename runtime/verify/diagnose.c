#include "runtime/verify/diagnose.h"

#include "runtime/core/files.h"
#include "runtime/pattern/mismatch.h"

enum { MOST_PICTURES = 8 };

const gb_workload *gb_inquest_attend(gb_heap *heap, const gb_workload *workload) {
  const gb_workload *before = heap->inquest ? heap->inquest->workload : NULL;
  if (heap->inquest) heap->inquest->workload = workload;
  return before;
}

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
static void describe(gb_heap *heap, const gb_expectation *expectation, gb_error *wrong) {
  gb_error ignored;
  gb_text places = {0}, values = {0};
  gb_mismatch *m = gb_mismatch_survey(heap, expectation, &ignored);
  if (m && m->count) gb_describe_places(m, &places);
  if (m && m->count && gb_describe_values(m, !places.length, &values, &ignored)) {
    if (heap->inquest && heap->inquest->pictures.count < MOST_PICTURES)
      gb_list_push(&heap->inquest->pictures,
                   (struct gb_picture){gb_strdup(wrong->message), heat_map_of(m)});
    gb_text_printf(&values, "%s%s", values.length && places.length ? "; " : "",
                   gb_text_get(&places));
    if (values.length) gb_add_pattern(wrong, values.data);
  }
  gb_text_free(&places);
  gb_text_free(&values);
  free(m);
}

void gb_inquire(gb_heap *heap, const gb_expectation *expectation, gb_error *wrong) {
  gb_inquest *inquest = heap->inquest;
  if (heap->expects_failures || wrong->status != GB_WRONG) return;
  if (!expectation->unordered) describe(heap, expectation, wrong);
  if (inquest && inquest->folder && !*inquest->trouble.message)
    gb_keep_tensors(inquest, heap, expectation, &inquest->trouble);
}

/* A failure that was later explained away has left a picture too, but is not in the message. */
void gb_inquest_close(gb_inquest *inquest, const char *message, json_t *record) {
  for (size_t i = 0; i < inquest->pictures.count; i++) {
    struct gb_picture *picture = &inquest->pictures.items[i];
    if (message && strstr(message, picture->of))
      gb_json_push(record, "heat_maps", json_incref(picture->heat_map));
    json_decref(picture->heat_map);
    free(picture->of);
  }
  char *kept = message && inquest->staging && !*inquest->trouble.message
                   ? gb_publish_kept(inquest, record, &inquest->trouble)
                   : NULL;
  if (kept)
    gb_json_set_text(record, "kept", kept);
  else if (message && inquest->folder)
    gb_json_note(record, "warnings", "--keep-wrong kept nothing: %s",
                 *inquest->trouble.message ? inquest->trouble.message
                                           : "no output failed against a reference");
  if (inquest->staging && !kept) gb_remove_tree(inquest->staging);
  free(kept);
  free(inquest->staging);
  free(inquest->pictures.items);
}
