/* A baseline that a run replaces keeps what that run did not measure. */
#include "runtime/suite/baseline.h"
#include "runtime/suite/gate.h"

typedef struct {
  gb_baseline *baseline;
  const gb_results *run;
  gb_results *updated;
  bool *is_added; /* for each of the run's groups */
} update;

/* `kept` says which run a measurement is from, so that a history does not count it again. */
static json_t *marked_as_kept(const update *u, json_t *measurement) {
  const json_t *header = u->baseline->results.header;
  json_object_del(measurement, "baseline");
  if (!json_object_get(measurement, "kept"))
    json_object_set_new(measurement, "kept",
                        json_pack("{sO* sO* sO*}", "started", json_object_get(header, "started"),
                                  "commit", json_object_get(header, "commit"), "defines",
                                  json_object_get(header, "defines")));
  return measurement;
}

static bool has_mode(const json_t *record, const char *mode) {
  GB_JSON_EACH (measurement, record, "measurements")
    if (gb_json_has(measurement, "mode", mode)) return true;
  return false;
}

/* The best of a part of a tuned group is not the group's best. */
static void keep_marks(json_t *record, const json_t *old) {
  static const char *const marks[] = {"best", "tuned", "tune", "rematch"};
  for (size_t i = 0; i < GB_COUNT(marks); i++) {
    json_object_del(record, marks[i]);
    json_object_set(record, marks[i], json_object_get(old, marks[i]));
  }
}

static bool ranks_whole_groups(const update *u, const gb_group *group) {
  bool whole = !gb_json_has(u->run->header, "selected", "cases");
  GB_EACH_CASE_IN (c, u->run, group) whole = whole || json_object_get(gb_cursor_record(&c), "tune");
  return whole;
}

static void add_measured(const update *u, size_t number) {
  const gb_group *group = &u->run->groups.items[number];
  bool chose_modes = strstr(gb_json_get_text(u->run->header, "options"), "--mode "),
       is_whole = ranks_whole_groups(u, group);
  u->is_added[number] = true;
  GB_EACH_CASE_IN (c, u->run, group) {
    json_t *record = gb_cursor_record(&c),
           *old = gb_baseline_read(u->baseline, record, gb_results_device(u->run, record)),
           *others = json_array();
    GB_JSON_EACH (was, old, "measurements")
      if (chose_modes && !has_mode(record, gb_json_get_text(was, "mode")))
        json_array_append(others, marked_as_kept(u, was));
    json_array_extend(json_object_get(record, "measurements"), others);
    if (!is_whole) keep_marks(record, old);
    json_object_del(record, "order");
    gb_results_add(u->updated, record);
    json_decref(others);
    json_decref(old);
  }
}

static int64_t device_number(json_t *header, const json_t *device) {
  GB_JSON_EACH (known, header, "devices")
    if (json_equal(known, device)) return (int64_t)known_index;
  gb_json_push(header, "devices", json_deep_copy(device));
  return (int64_t)json_array_size(json_object_get(header, "devices")) - 1;
}

static void add_kept(const update *u, const gb_group *group) {
  const gb_results *stored = &u->baseline->results;
  GB_EACH_CASE_IN (c, stored, group) {
    const gb_baseline_case *entry = gb_baseline_entry(u->baseline, &c);
    if (entry->met || entry->has_vanished) continue;
    json_t *record = gb_cursor_record(&c);
    gb_gate_strip(record);
    GB_JSON_EACH (measurement, record, "measurements") marked_as_kept(u, measurement);
    gb_json_set_integer(record, "device",
                        device_number(u->updated->header, gb_results_device(stored, record)));
    json_object_del(record, "order");
    gb_results_add(u->updated, record);
  }
}

static void join_headers(json_t *header, const json_t *run, const json_t *stored) {
  json_object_update_new(header, json_deep_copy(run));
  json_object_del(header, "shard");
  json_object_update_missing(json_object_get(header, "files"), json_object_get(stored, "files"));
}

bool gb_baseline_update(gb_baseline *baseline, const gb_results *run, gb_results *updated,
                        gb_error *err) {
  if (!gb_results_make(updated, err)) return false;
  update u = {baseline, run, updated, gb_alloc(run->groups.count + 1, sizeof(bool))};
  join_headers(updated->header, run->header, baseline->results.header);
  GB_EACH (old, baseline->results.groups) {
    GB_EACH (group, run->groups)
      if (!u.is_added[group_index] && strcmp(group->bench, old->bench) == 0 &&
          strcmp(group->script, old->script) == 0)
        add_measured(&u, group_index);
    add_kept(&u, old);
  }
  for (size_t i = 0; i < run->groups.count; i++)
    if (!u.is_added[i]) add_measured(&u, i);
  free(u.is_added);
  return gb_results_check(updated, err);
}
