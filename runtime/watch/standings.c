#include "runtime/watch/standings.h"

#include "runtime/case/record.h"

static const double least_change = 0.01;

static json_t *change_text(const json_t *now, const json_t *was) {
  double change = gb_json_get_number(now, "median") / gb_json_get_number(was, "median") - 1;
  bool apart = gb_json_get_number(now, "ci_lo") > gb_json_get_number(was, "ci_hi") ||
               gb_json_get_number(now, "ci_hi") < gb_json_get_number(was, "ci_lo");
  return json_sprintf("%+.1f %%%s", 100 * change,
                      !apart || fabs(change) < least_change ? ""
                      : change < 0                          ? " faster"
                                                            : " slower");
}

static void show(json_t *record, const json_t *measurement, const char *what, json_t *text) {
  const json_t *all = json_object_get(record, "measurements");
  gb_text title = {0};
  for (const char *const *key = (const char *const[]){"name", "mode", NULL}; *key; key++) {
    bool differs = false;
    for (size_t i = 0; i < json_array_size(all); i++)
      differs |= !gb_json_has(json_array_get(all, i), *key, gb_json_get_text(measurement, *key));
    if (differs) gb_text_printf(&title, "%s ", gb_json_get_text(measurement, *key));
  }
  gb_text_add(&title, what);
  if (!json_object_get(record, "records")) json_object_set_new(record, "records", json_object());
  json_object_set_new(json_object_get(record, "records"), title.data, text);
  gb_text_free(&title);
}

void gb_standings_add(json_t *standings, json_t *record) {
  if (gb_record_status(record) > GB_MISS) return;
  GB_JSON_EACH (measurement, record, "measurements") {
    char *key = gb_format("%s\n%s\n%s\n%s", gb_json_get_text(record, "script"),
                          gb_json_get_text(record, "id"), gb_json_get_text(measurement, "name"),
                          gb_json_get_text(measurement, "mode"));
    json_t *before = json_object_get(standings, key), *best = json_object_get(before, "best");
    json_t *now = json_pack("{sO* sO* sO*}", "median", json_object_get(measurement, "median"),
                            "ci_lo", json_object_get(measurement, "ci_lo"), "ci_hi",
                            json_object_get(measurement, "ci_hi"));
    bool leads = !best || gb_json_get_number(now, "median") <= gb_json_get_number(best, "median");
    if (before) {
      show(record, measurement, "vs last", change_text(now, json_object_get(before, "last")));
      show(record, measurement, "vs best", leads ? json_string("best") : change_text(now, best));
    }
    json_object_set_new(standings, key,
                        json_pack("{sO sO}", "last", now, "best", leads ? now : best));
    json_decref(now);
    free(key);
  }
}
