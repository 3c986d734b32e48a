#include "runtime/history/medians.h"

#include "runtime/core/hash.h"
#include "runtime/core/names.h"
#include "runtime/suite/results.h"
#include "runtime/suite/scanner.h"

#include <errno.h>

enum { SCRIPT, ID, STATUS, NAME, MODE, TIMER, STOP, TEXTS };
static const char *const keys[TEXTS] = {"script", "id", "status", "name", "mode", "timer", "stop"};

static const char *const request_keys[] = {"scripts",  "folders", "defines",   "options",
                                           "selected", "shard",   "cut_short", NULL};

typedef struct {
  gb_scanner *s;
  gb_medians *medians;
  gb_text texts[TEXTS];
  gb_text measured; /* the names of this case's measurements, until its own are known */
  double format, devices_needed;
  bool has_cases;
  json_t *request; /* those fields of the header */
} reader;

static bool at_key(const reader *r, const char *key) {
  const char *found = gb_text_get(&r->s->key);
  return *found == *key && strcmp(found, key) == 0;
}

static void forget_texts(reader *r, int first, int last) {
  for (int i = first; i <= last; i++) gb_text_truncate(&r->texts[i], 0);
}

static void read_text_or_skip(reader *r, int first, int last) {
  while (first <= last && !at_key(r, keys[first])) first++;
  if (first <= last)
    gb_scan_text(r->s, &r->texts[first]);
  else
    gb_scan_skip(r->s);
}

static void add_texts(gb_text *names, const reader *r, int first, int last) {
  for (int i = first; i <= last; i++)
    gb_text_put(names, gb_text_get(&r->texts[i]), r->texts[i].length + 1);
}

static void read_measurement(reader *r) {
  double median = NAN;
  bool is_kept = false;
  forget_texts(r, NAME, STOP);
  GB_SCAN_MEMBERS (r->s) {
    is_kept |= at_key(r, "kept");
    if (at_key(r, "median"))
      median = gb_scan_number(r->s);
    else
      read_text_or_skip(r, NAME, STOP);
  }
  if (!(median >= 0 && isfinite(median))) gb_scan_fail(r->s, "a measurement has no \"median\"");
  if (is_kept || median == 0 || strcmp(gb_text_get(&r->texts[STOP]), "profile") == 0) return;
  size_t at = r->measured.length;
  add_texts(&r->measured, r, NAME, TIMER);
  gb_list_push(&r->medians->list, (gb_named_median){0, at, r->measured.length - at, median});
}

static void read_case(reader *r) {
  gb_medians *m = r->medians;
  size_t first = m->list.count;
  double device = 0;
  forget_texts(r, SCRIPT, STATUS);
  gb_text_truncate(&r->measured, 0);
  GB_SCAN_MEMBERS (r->s) {
    if (at_key(r, "measurements")) {
      GB_SCAN_ITEMS (r->s) read_measurement(r);
    } else if (at_key(r, "device")) {
      device = gb_scan_number(r->s);
    } else {
      read_text_or_skip(r, SCRIPT, STATUS);
    }
  }
  int status = gb_name_index(gb_status_names, gb_text_get(&r->texts[STATUS]));
  if (status < 0) gb_scan_fail(r->s, "a case has no known \"status\"");
  if (!(device >= 0 && device < INT32_MAX)) gb_scan_fail(r->s, "a case has no \"device\" number");
  if (r->s->fault || status >= GB_ERROR) m->list.count = first;
  for (size_t i = first; i < m->list.count; i++) {
    gb_named_median *median = &m->list.items[i];
    size_t at = m->names.length;
    if (!r->texts[ID].length) gb_scan_fail(r->s, "a case has no \"id\"");
    add_texts(&m->names, r, SCRIPT, ID);
    gb_text_put(&m->names, r->measured.data + median->at, median->length);
    *median = (gb_named_median){(size_t)device, at, m->names.length - at, median->seconds};
    r->devices_needed = fmax(r->devices_needed, device + 1);
  }
}

static void read_device(reader *r) {
  forget_texts(r, NAME, NAME);
  GB_SCAN_MEMBERS (r->s) read_text_or_skip(r, NAME, NAME);
  gb_strings_add(&r->medians->devices, gb_text_get(&r->texts[NAME]));
}

static void read_member(reader *r) {
  gb_medians *m = r->medians;
  if (at_key(r, "cases")) {
    r->has_cases = true;
    GB_SCAN_ITEMS (r->s) read_case(r);
  } else if (at_key(r, "devices")) {
    GB_SCAN_ITEMS (r->s) read_device(r);
  } else if (at_key(r, "format")) {
    r->format = gb_scan_number(r->s);
  } else if (at_key(r, "history_format")) {
    m->is_history = gb_scan_number(r->s) > 0;
  } else if (at_key(r, "commit") || at_key(r, "started")) {
    gb_scan_text(r->s, at_key(r, "commit") ? &m->commit : &m->started);
  } else if (gb_name_index(request_keys, gb_text_get(&r->s->key)) >= 0) {
    char *key = gb_strdup(r->s->key.data);
    json_object_set_new(r->request, key, gb_scan_value(r->s));
    free(key);
  } else {
    gb_scan_skip(r->s);
  }
}

static uint64_t hash_of(const json_t *value) {
  char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS);
  uint64_t hash =
      text && strcmp(text, "{}") != 0 && strcmp(text, "[]") != 0 ? gb_hash_text(0, text) : 0;
  free(text);
  return hash;
}

static void take_request(const json_t *header, gb_medians *medians) {
  gb_history_request *request = &medians->request;
  const json_t *shard = json_object_get(header, "shard");
  medians->is_shard = shard;
  request->defines = hash_of(json_object_get(header, "defines"));
  request->folders = hash_of(json_object_get(header, "folders"));
  request->narrowing = hash_of(shard);
  if (json_object_get(header, "selected"))
    request->narrowing += gb_hash_text(1, gb_json_get_text(header, "options"));
  if (json_object_get(header, "cut_short"))
    request->narrowing += gb_hash_text(2, gb_text_get(&medians->started));
  GB_JSON_EACH (script, header, "scripts")
    if (json_is_string(script)) gb_strings_add(&request->scripts, json_string_value(script));
}

static bool check(reader *r, gb_error *err) {
  if (gb_scan_peek(r->s)) gb_scan_fail(r->s, "text follows the results");
  r->medians->is_history &= !r->has_cases;
  if (r->medians->is_history) return true;
  if (r->format > GB_RESULTS_FORMAT)
    return gb_fail(err, "format %g is from a later gbrun; this one reads format %d", r->format,
                   GB_RESULTS_FORMAT);
  if (r->s->fault) return gb_fail(err, "%s", r->s->fault);
  if (!(r->format > 0) || !r->has_cases)
    return gb_fail(err, "this is no gbrun results file: it has no \"%s\"",
                   r->has_cases ? "format" : "cases");
  return r->devices_needed <= (double)r->medians->devices.count ||
         gb_fail(err, "a case names a device that is not in \"devices\"");
}

bool gb_medians_read(gb_medians *medians, const char *path, gb_error *err) {
  *medians = (gb_medians){0};
  FILE *file = fopen(path, "rbe");
  if (!file) return gb_fail(err, "%s", strerror(errno));
  reader r = {gb_scan_open(file), medians, .request = json_object()};
  GB_SCAN_MEMBERS (r.s) read_member(&r);
  bool ok = check(&r, err);
  take_request(r.request, medians);
  json_decref(r.request);
  for (int i = 0; i < TEXTS; i++) gb_text_free(&r.texts[i]);
  gb_text_free(&r.measured);
  gb_scan_close(r.s);
  fclose(file);
  return ok;
}

void gb_medians_free(gb_medians *medians) {
  gb_text_free(&medians->commit);
  gb_text_free(&medians->started);
  gb_text_free(&medians->names);
  gb_strings_free(&medians->devices);
  gb_strings_free(&medians->request.scripts);
  gb_list_free(&medians->list);
}
