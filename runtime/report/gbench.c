/* Google Benchmark's JSON: a run for each measurement, in nanoseconds. The median stands as both
 * its real and its CPU time. A failed case has the runs that it would have had, each with an error.
 */
#include "runtime/report/report.h"

static json_t *run_of(const json_t *record, const json_t *measurement, bool several_devices) {
  gb_text name = {0};
  gb_text_printf(&name, "%s/%s/%s/%s", gb_json_get_text(record, "script"),
                 gb_json_get_text(record, "id"), gb_json_get_text(measurement, "name"),
                 gb_json_get_text(measurement, "mode"));
  if (several_devices)
    gb_text_printf(&name, "/device:%lld", (long long)gb_json_get_integer(record, "device"));
  json_t *run = json_pack("{ss ss ss si si si ss}", "name", name.data, "run_name", name.data,
                          "run_type", "iteration", "repetitions", 1, "repetition_index", 0,
                          "threads", 1, "time_unit", "ns");
  gb_text_free(&name);
  bool timed = json_object_get(measurement, "median");
  double nanoseconds = timed ? 1e9 * gb_json_get_number(measurement, "median") : 0;
  gb_json_set_integer(run, "iterations", gb_json_get_integer(measurement, "samples"));
  gb_json_set_number(run, "real_time", nanoseconds);
  gb_json_set_number(run, "cpu_time", nanoseconds);
  json_object_set(run, "bytes_per_second", json_object_get(measurement, "bytes_per_s"));
  json_object_set(run, "items_per_second", json_object_get(measurement, "items_per_s"));
  json_object_set(run, "flops_per_second", json_object_get(measurement, "flops_per_s"));
  if (timed) return run;
  json_object_set_new(run, "error_occurred", json_true());
  gb_json_set_text(run, "error_message", gb_json_get_text(record, "message"));
  return run;
}

void gb_write_gbench(FILE *out, const gb_results *results, const gb_style *style) {
  const json_t *header = results->header, *devices = json_object_get(header, "devices");
  gb_json_write_line(
      out, "{\"context\":",
      json_pack("{ss ss ss ss si si sb s[] ss}", "date", gb_json_get_text(header, "started"),
                "host_name", gb_json_get_text(header, "host"), "executable", "gbrun", "device",
                gb_json_get_text(json_array_get(devices, 0), "name"), "num_cpus", 1, "mhz_per_cpu",
                0, "cpu_scaling_enabled", false, "caches", "library_build_type", "release"));
  fputs(",\"benchmarks\": [\n", out);
  const char *separator = "";
  GB_EACH (group, results->groups) {
    json_t *usual = gb_usual_measurements(results, group);
    GB_EACH_CASE_IN (c, results, group) {
      const json_t *record = gb_cursor_is_plain(&c) ? NULL : gb_cursor_record(&c),
                   *measurements =
                       c.status >= GB_ERROR ? usual : json_object_get(record, "measurements");
      for (size_t i = 0; i < json_array_size(measurements); i++, separator = ",")
        gb_json_write_line(
            out, separator,
            run_of(record, json_array_get(measurements, i), json_array_size(devices) > 1));
    }
    json_decref(usual);
  }
  fputs("]}\n", out);
}
