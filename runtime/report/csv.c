/* CSV as RFC 4180 has it: a row for each measurement, or for a case that has none. Numbers are
 * unscaled. Axes, records and counters become columns named "param:n", "record:x", "counter:y". */
#include "runtime/report/report.h"

/* Of each kind. A spreadsheet has 16,384 columns. */
enum { MOST_KEYS = 5000 };

/* An apostrophe stops a spreadsheet from reading text as a formula. */
static void write_text(FILE *out, const char *prefix, const char *text) {
  bool formula = !*prefix && *text && strchr("=+-@\t\r", *text),
       quoted = formula || strpbrk(text, ",\"\r\n");
  fprintf(out, "%s%s%s", quoted ? "\"" : "", formula ? "'" : "", prefix);
  for (; *text; text++) {
    if (*text == '"') fputc('"', out);
    fputc(*text, out);
  }
  if (quoted) fputc('"', out);
}

static void write_value(FILE *out, const json_t *value) {
  if (json_is_string(value))
    write_text(out, "", json_string_value(value));
  else if (json_is_number(value) || json_is_boolean(value))
    gb_json_write(out, value);
  if (!json_is_array(value)) return;
  gb_text list = {0};
  gb_json_add_plain(&list, value);
  write_text(out, "", gb_text_get(&list));
  gb_text_free(&list);
}

typedef enum {
  OF_CASE,
  OF_MEASUREMENT,
  OF_BASELINE,
  OF_PARAMS,
  OF_RECORDS,
  OF_COUNTERS,
  OF_PROOF, /* last, so that no other column moves */
  SOURCE_COUNT
} source;

static const char *const prefixes[SOURCE_COUNT] = {
    "", "", "baseline_", "param:", "record:", "counter:", ""};

static json_t *source_in(source from, json_t *record, json_t *measurement) {
  json_t *const all[SOURCE_COUNT] = {record,
                                     measurement,
                                     json_object_get(measurement, "baseline"),
                                     json_object_get(record, "params"),
                                     json_object_get(record, "records"),
                                     json_object_get(measurement, "counters"),
                                     measurement};
  return all[from];
}

static void choose_columns(const gb_results *results, json_t **columns) {
  static const char *const fixed[SOURCE_COUNT] = {
      "script,id,bench,device,status,message,best",
      ("name,mode,timer,proved,samples,median,ci_lo,ci_hi,mean,stdev,noise,min,q1,q3,max,stop,"
       "flops_per_s,bytes_per_s,items_per_s,bandwidth_use,speedup,speedup_lo,speedup_hi,verdict"),
      "median,change,change_lo,change_hi,verdict",
      [OF_PROOF] = "checks,tolerance_used,accuracy,rms_error,host_seconds,peak_bytes"};
  for (source from = 0; from < SOURCE_COUNT; from++) {
    gb_strings keys = {0};
    if (fixed[from]) gb_strings_split(&keys, fixed[from], ',');
    columns[from] = json_object();
    GB_EACH (key, keys) json_object_set_new(columns[from], *key, json_true());
    gb_strings_free(&keys);
  }
  GB_EACH_CASE (c, results) {
    json_t *record = gb_cursor_record(&c);
    gb_json_add_keys(columns[OF_PARAMS], source_in(OF_PARAMS, record, NULL), MOST_KEYS);
    gb_json_add_keys(columns[OF_RECORDS], source_in(OF_RECORDS, record, NULL), MOST_KEYS);
    GB_JSON_EACH (measurement, record, "measurements")
      gb_json_add_keys(columns[OF_COUNTERS], source_in(OF_COUNTERS, record, measurement),
                       MOST_KEYS);
  }
}

/* What has no column of its own, as JSON. */
static void write_rest(FILE *out, json_t *columns, const json_t *object) {
  json_t *rest = json_copy((json_t *)object);
  gb_text text = {0};
  GB_JSON_MEMBERS (key, unused, columns) json_object_del(rest, key);
  if (json_object_size(rest)) gb_json_dump(&text, rest);
  write_text(out, "", gb_text_get(&text));
  gb_text_free(&text);
  json_decref(rest);
}

/* With no record, the titles. */
static void write_row(FILE *out, json_t **columns, json_t *record, json_t *measurement) {
  const char *separator = "";
  for (source from = 0; from < SOURCE_COUNT; from++) {
    const json_t *object = source_in(from, record, measurement);
    GB_JSON_MEMBERS (key, unused, columns[from]) {
      fputs(separator, out);
      separator = ",";
      if (record)
        write_value(out, json_object_get(object, key));
      else
        write_text(out, prefixes[from], key);
    }
    if (json_object_size(columns[from]) < MOST_KEYS) continue;
    fputc(',', out);
    if (record)
      write_rest(out, columns[from], object);
    else
      write_text(out, "other ", prefixes[from]);
  }
  fputs("\r\n", out);
}

void gb_write_csv(FILE *out, const gb_results *results, const gb_style *style) {
  json_t *columns[SOURCE_COUNT];
  choose_columns(results, columns);
  write_row(out, columns, NULL, NULL);
  GB_EACH_CASE (c, results) {
    json_t *record = gb_cursor_record(&c), *measurements = json_object_get(record, "measurements");
    for (size_t i = 0; !i || i < json_array_size(measurements); i++)
      write_row(out, columns, record, json_array_get(measurements, i));
  }
  for (source from = 0; from < SOURCE_COUNT; from++) json_decref(columns[from]);
}
