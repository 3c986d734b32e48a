/* libFuzzer's entry for gbrun's parsers. FUZZ in the environment picks one: see tests/fuzz/run. */
#include "runtime/compile/signature.h"
#include "runtime/report/report.h"
#include "runtime/suite/axis_spec.h"
#include "runtime/suite/gate.h"
#include "runtime/tensor/npy.h"
#include "runtime/tensor/safetensors.h"

static void fuzz_npy(const char *text, size_t size, gb_error *err) {
  gb_npy_header header;
  if (gb_npy_parse_header(text, &header, err) && gb_layout_count(&header.layout) < 0) abort();
}

/* Hashing a tensor shows whether it lies inside the file. */
static void read_every_key(const char *bytes, size_t size, gb_error *err) {
  gb_safetensors file = {0};
  gb_stored_tensor stored;
  if (gb_safetensors_parse(&file, bytes, size, err)) {
    gb_safetensors_find(&file, NULL, &stored, err);
    gb_safetensors_find(&file, "unknown", &stored, err);
    for (size_t i = 0; i < file.entries.count; i++) {
      if (!gb_safetensors_find(&file, file.entries.items[i].key, &stored, err)) continue;
      int64_t needed = gb_layout_count(&stored.view.layout) * gb_dtype_bytes(stored.view.dtype);
      if ((size_t)needed != stored.bytes) abort();
      gb_stored_hash(&stored);
    }
  }
  gb_safetensors_close(&file);
}

/* Few mutations leave a header's length right, so the input is also tried with one that is: that
 * of its first line. */
static void fuzz_safetensors(const char *text, size_t size, gb_error *err) {
  uint64_t length = strcspn(text, "\n");
  char *file = gb_alloc(sizeof length + size, 1);
  memcpy(file, &length, sizeof length);
  memcpy(file + sizeof length, text, size);
  read_every_key(file, sizeof length + size, err);
  read_every_key(file + sizeof length, size, err);
  free(file);
}

static void fuzz_axis(const char *text, size_t size, gb_error *err) {
  static const gb_value firsts[] = {{GB_INTEGER, .integer = 1},
                                    {GB_FLOAT, .number = 0.5},
                                    {GB_STRING, .string = "a"},
                                    {GB_BOOLEAN, .boolean = true}};
  gb_axis_spec spec = {0};
  bool parsed = gb_axis_spec_parse(&spec, text, err);
  for (size_t i = 0; parsed && i < 2 * GB_COUNT(firsts); i++) {
    gb_axis axis = {0};
    gb_axis_name(&axis, i % 2 ? "m,n" : "n", err);
    for (size_t cell = 0; cell < axis.names.count; cell++) gb_axis_add(&axis, &firsts[i / 2]);
    if (gb_axis_spec_fits(&spec, &axis))
      gb_axis_apply(&axis, (const gb_axis_spec *[]){&spec}, 1, err);
    gb_axis_free(&axis);
  }
  gb_axis_spec_free(&spec);
}

static void fuzz_signature(const char *text, size_t size, gb_error *err) {
  static gb_signature signature;
  gb_param param;
  if (gb_param_parse(text, &param, err)) gb_param_describe(&param);
  gb_signature_from_probe(text, &signature, err);
}

/* Whatever the reader accepts, every report must be able to write. */
static void fuzz_results(const char *text, size_t size, gb_error *err) {
  FILE *in = fmemopen((char *)text, size, "r"), *out = fopen("/dev/null", "w");
  gb_results results = {0};
  gb_style style = {0};
  if (in && gb_results_parse(&results, in, err)) {
    for (size_t i = 0; i < GB_REPORT_COUNT; i++) gb_reports[i].write(out, &results, &style);
    gb_terminal_begin(out, &results, &style);
    for (size_t i = 0; i < results.groups.count; i++)
      gb_terminal_group(out, &results, &results.groups.items[i], &style);
    gb_terminal_end(out, &results, &style);
    GB_EACH_CASE (c, &results) gb_gate_strip(gb_cursor_record(&c));
  }
  gb_results_free(&results);
  if (in) fclose(in);
  fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const struct {
    const char *name;
    void (*run)(const char *text, size_t size, gb_error *err);
  } targets[] = {{"npy", fuzz_npy},
                 {"safetensors", fuzz_safetensors},
                 {"axis", fuzz_axis},
                 {"signature", fuzz_signature},
                 {"results", fuzz_results}};
  const char *chosen = getenv("FUZZ");
  char *text = memcpy(gb_alloc(size + 1, 1), data, size);
  gb_error err;
  for (size_t i = 0; i < GB_COUNT(targets); i++)
    if (!chosen || strcmp(chosen, targets[i].name) == 0) targets[i].run(text, size, &err);
  free(text);
  return 0;
}
