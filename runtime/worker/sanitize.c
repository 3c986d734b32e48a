#include "runtime/core/command.h"
#include "runtime/device/toolkit.h"
#include "runtime/worker/worker_state.h"

/* Each tool is a check by the same name. */
static const struct {
  gb_check check;
  const char *summary, *options[5];
} tools[] = {
    {GB_CHECK_MEMCHECK, "ERROR SUMMARY: ", {"--report-api-errors", "no", "--padding", "256"}},
    {GB_CHECK_RACECHECK, "RACECHECK SUMMARY: "},
};

static const char prefix[] = "========= ";

static void add_all(gb_strings *argv, const char *const *words) {
  for (; *words; words++) gb_strings_add(argv, *words);
}

/* gbrun's own kernels, and those that work out references, would take most of the time. */
static void add_command(gb_strings *argv, const gb_worker *w, const char *id, size_t tool) {
  static const char *const own[] = {"gb_sweep_", "gb_sort_", "gb_map", "gb_read_kernel",
                                    "gb_matmul_reference"};
  char *sanitizer = gb_toolkit_find("bin/compute-sanitizer");
  /* PyTorch's allocator would hide its tensors' ends inside larger blocks. */
  add_all(argv, (const char *const[]){"env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", NULL});
  gb_list_push(argv, sanitizer ? sanitizer : gb_strdup("compute-sanitizer"));
  add_all(argv,
          (const char *const[]){"--tool", gb_check_names[tools[tool].check], "--target-processes",
                                "all", "--print-limit", "2", "--show-backtrace", "device", NULL});
  add_all(argv, tools[tool].options);
  for (size_t i = 0; i < GB_COUNT(own); i++) {
    gb_strings_add(argv, "--kernel-name-exclude");
    gb_list_push(argv, gb_format("regex=^%s", own[i]));
  }
  gb_strings_add(argv, w->request.settings.program);
  add_all(argv, (const char *const[]){"run", "--under-sanitizer", "--profile", "--quiet", "--case",
                                      id, "--device", NULL});
  gb_list_push(argv, gb_format("%d", w->context.device->info.ordinal));
  gb_strings_extend(argv, &w->request.settings.setting_up);
  add_all(argv, (const char *const[]){"--", w->path, NULL});
  gb_list_push(argv, NULL);
}

/* A place is given as "in FILE:LINE", with no folder. */
/* Of files with one name, the last to be read is the likeliest. */
static void add_source_line(gb_text *finding, const char *line, const json_t *files) {
  size_t start = finding->length;
  GB_JSON_MEMBERS (path, unused, files) {
    char *place = gb_format(" in %s:", gb_path_name(path));
    const char *at = strstr(line, place);
    size_t number = at ? strtoul(at + strlen(place), NULL, 10) : 0;
    gb_text source = {0};
    gb_strings lines = {0};
    if (number && gb_file_read(path, &source, GB_IGNORED))
      gb_strings_split(&lines, gb_text_get(&source), '\n');
    bool found = number && number <= lines.count;
    if (found) gb_text_truncate(finding, start);
    if (found) gb_text_printf(finding, "\n    | %.160s", lines.items[number - 1]);
    gb_strings_free(&lines);
    gb_text_free(&source);
    free(place);
  }
}

static void add_findings(gb_text *finding, const char *output, const json_t *files) {
  gb_strings lines = {0};
  gb_strings_split(&lines, output, '\n');
  for (size_t i = 0; i < lines.count && finding->length < 2000; i++) {
    const char *line = lines.items[i];
    if (!gb_starts_with(line, prefix) || strstr(line, "COMPUTE-SANITIZER") ||
        strstr(line, "Target application returned") || strstr(line, "--print-limit"))
      continue;
    gb_text_printf(finding, "\n%s", line + strlen(prefix));
    add_source_line(finding, line, files);
  }
  gb_strings_free(&lines);
}

/* The tool counts its own troubles as errors too; a finding names a place in a kernel. */
static bool run_tool(const gb_worker *w, const char *id, size_t tool, bool *clean, gb_error *err) {
  const char *name = gb_check_names[tools[tool].check];
  gb_strings argv = {0};
  gb_text output = {0}, finding = {0};
  bool passed = false;
  add_command(&argv, w, id, tool);
  bool ok = gb_command_run((const char *const *)argv.items, &output, &passed, err) ||
            gb_fail_within(err, "--sanitize: ");
  const char *text = gb_text_get(&output), *summary = strstr(text, tools[tool].summary);
  bool some = summary && strtol(summary + strlen(tools[tool].summary), NULL, 10) > 0;
  *clean = summary && !some;
  add_findings(&finding, text, w->sources);
  if (ok && some && strstr(gb_text_get(&finding), "+0x"))
    ok = gb_fail_as(err, GB_WRONG, "%s found:%s", name, finding.data);
  else if (ok && (some || !summary || !passed))
    ok = gb_fail(err, "the case could not be proved under %s:\n%.2000s", name, text);
  gb_strings_free(&argv);
  gb_text_free(&output);
  gb_text_free(&finding);
  return ok;
}

void gb_sanitize(const gb_worker *w, const char *id, gb_record *record) {
  gb_error err;
  if (!w->context.device->gpu)
    gb_record_warning(record, "not sanitized: compute-sanitizer needs a GPU");
  for (size_t tool = 0; w->context.device->gpu && tool < GB_COUNT(tools); tool++) {
    bool clean, ok = run_tool(w, id, tool, &clean, &err);
    if (clean && record->status >= GB_WRONG) {
      gb_text_printf(&record->message, "\n%s found nothing", gb_check_names[tools[tool].check]);
    } else if (ok) {
      gb_record_add_check(record, tools[tool].check);
    } else if (record->status < GB_WRONG) {
      gb_record_fail(record, err.status, err.message);
      return;
    } else if (err.status == GB_WRONG) {
      gb_text_printf(&record->message, "\n%s", err.message);
      return;
    }
  }
}
