/* What a baseline has and a run lacks: measurements, cases, and the cases of whole scripts. */
#include "runtime/core/files.h"
#include "runtime/suite/baseline.h"

static void add_missing(json_t *summary, const json_t *record, const json_t *measurement) {
  enum { MOST_LISTED = 1000 };
  int64_t count = gb_json_get_integer(summary, "missing_count");
  gb_json_set_integer(summary, "missing_count", count + 1);
  if (count >= MOST_LISTED) return;
  gb_json_push(summary, "missing",
               json_pack("{sO* sO* sO* sO*}", "script", json_object_get(record, "script"), "id",
                         json_object_get(record, "id"), "name",
                         json_object_get(measurement, "name"), "mode",
                         json_object_get(measurement, "mode")));
}

/* A case that failed or was skipped is reported as that. */
static void add_measurements(gb_baseline *baseline, const gb_results *results, json_t *summary) {
  GB_EACH_CASE (c, results) {
    json_t *record = gb_cursor_record(&c),
           *old = gb_baseline_read(baseline, record, gb_results_device(results, record));
    gb_status status = gb_status_before_gate(record);
    GB_JSON_EACH (was, old, "measurements")
      if ((status == GB_PASS || status == GB_MISS) && gb_record_status(old) < GB_ERROR &&
          !gb_record_find(record, gb_json_get_text(was, "name"), gb_json_get_text(was, "mode")))
        add_missing(summary, record, was);
    json_decref(old);
  }
}

/* Whether the run was given the folder that is `root` among the baseline's files. */
static bool is_folder_of(const char *root, json_t *old_files, const json_t *header) {
  bool found = false;
  GB_JSON_EACH (folder, header, "folders") {
    GB_JSON_MEMBERS (path, hash, old_files) {
      if (found || !json_is_string(folder) || !gb_starts_with(path, root)) continue;
      char *here = gb_path_join(json_string_value(folder), path + strlen(root));
      found = strcmp(here, path) == 0 || json_object_get(json_object_get(header, "files"), here);
      free(here);
    }
  }
  return found;
}

/* A script that did not run was asked for if its folder was. */
static bool was_asked_for(const char *script, const json_t *old_header, const json_t *header) {
  json_t *old_files = json_object_get(old_header, "files");
  bool known = false, asked = !json_object_get(header, "folders");
  GB_JSON_MEMBERS (path, hash, old_files) {
    if (asked || !gb_ends_with(path, script)) continue;
    char *root = gb_strndup(path, strlen(path) - strlen(script));
    if (!*root || gb_ends_with(root, "/")) {
      known = true;
      asked = is_folder_of(root, old_files, header);
    }
    free(root);
  }
  return asked || (!known && json_array_size(json_object_get(header, "folders")));
}

/* Where each benchmark's first case is, by its script and then its name. */
static json_t *index_groups(const gb_results *results) {
  json_t *scripts = json_object();
  for (size_t i = results->groups.count; i-- > 0;) {
    const gb_group *group = &results->groups.items[i];
    if (!json_object_get(scripts, group->script))
      json_object_set_new_nocheck(scripts, group->script, json_object());
    json_object_set_new_nocheck(json_object_get(scripts, group->script), group->bench,
                                json_integer(group->from));
  }
  return scripts;
}

/* For a benchmark that did not. */
static bool should_have_run(const gb_baseline *baseline, const gb_group *old,
                            const gb_results *results, bool script_ran) {
  GB_JSON_EACH (script, results->header, "scripts")
    script_ran |= json_is_string(script) && strcmp(json_string_value(script), old->script) == 0;
  return !json_object_get(results->header, "selected") &&
         (script_ran || was_asked_for(old->script, baseline->results.header, results->header));
}

/* A search need not try the same points again. */
static bool was_searched(const gb_results *results, int64_t at) {
  json_t *first = gb_results_read(results, at);
  bool searched = json_object_get(first, "search");
  json_decref(first);
  return searched;
}

static bool ran_on(const gb_results *results, const json_t *device) {
  GB_JSON_EACH (own, results->header, "devices")
    if (gb_json_has(own, "name", gb_json_get_text(device, "name"))) return true;
  return false;
}

static bool had_same_defines(const gb_baseline *baseline, const json_t *old, const json_t *header) {
  const json_t *kept =
                   json_object_get(json_array_get(json_object_get(old, "measurements"), 0), "kept"),
               *before = json_object_get(kept ? kept : baseline->results.header, "defines"),
               *now = json_object_get(header, "defines");
  return json_object_size(before) + json_object_size(now) == 0 || json_equal(before, now);
}

/* A case may also be missing for another -D value, or another model of device. */
static void add_cases(gb_baseline *baseline, const gb_results *results, json_t *summary) {
  json_t *scripts = index_groups(results);
  GB_EACH (group, baseline->results.groups) {
    const json_t *benches = json_object_get(scripts, group->script),
                 *at = json_object_get(benches, group->bench);
    if (at ? was_searched(results, json_integer_value(at))
           : !should_have_run(baseline, group, results, benches))
      continue;
    GB_EACH_CASE_IN (c, &baseline->results, group) {
      if (gb_baseline_is_unmet(baseline, &c)) add_missing(summary, gb_cursor_record(&c), NULL);
      gb_baseline_entry(baseline, &c)->has_vanished =
          had_same_defines(baseline, gb_cursor_record(&c), results->header) &&
          ran_on(results, gb_results_device(&baseline->results, gb_cursor_record(&c)));
    }
  }
  json_decref(scripts);
}

void gb_baseline_summarize(gb_baseline *baseline, gb_results *results) {
  const json_t *header = results->header;
  json_t *summary = json_pack("{so sf si}", "file", gb_json_text(baseline->path), "tolerance",
                              baseline->tolerance, "missing_count", 0);
  json_object_set(summary, "commit", json_object_get(baseline->results.header, "commit"));
  if (baseline->fail_on_missing) json_object_set_new(summary, "fail_on_missing", json_true());
  add_measurements(baseline, results, summary);
  if (!gb_json_has(header, "selected", "cases") && !json_object_get(header, "shard") &&
      !json_object_get(header, "cut_short"))
    add_cases(baseline, results, summary);
  json_object_set_new(results->header, "baseline", summary);
}

void gb_baseline_require_a_match(gb_results *results) {
  json_t *header = results->header, *summary = json_object_get(header, "baseline");
  if (!summary || json_object_get(header, "shard") || json_object_get(header, "interrupted"))
    return;
  bool matched = false;
  GB_EACH_CASE (c, results) {
    const json_t *record = matched || gb_cursor_is_plain(&c) ? NULL : gb_cursor_record(&c);
    matched |= json_object_get(record, "ungated") != NULL;
    GB_JSON_EACH (measurement, record, "measurements")
      matched |= json_object_get(measurement, "baseline") != NULL;
  }
  if (matched) return;
  char *problem = gb_format(
      "nothing could be compared: no measurement here has the script, id, name, mode and timer of "
      "one in %s (a script is known by its path below the folder that was run)",
      gb_json_get_text(summary, "file"));
  gb_results_problem(results, "%s", problem);
  gb_json_set_text(summary, "problem", problem);
  free(problem);
}
