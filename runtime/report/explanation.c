/* The explanations of a case's measurements, as the terminal shows them. */
#include "runtime/core/files.h"
#include "runtime/core/units.h"
#include "runtime/explain/explain.h"
#include "runtime/report/colors.h"
#include "runtime/report/report.h"

static double number(const json_t *owner, const char *key) {
  return gb_json_get_number(owner, key);
}
static gb_quantity seconds(const json_t *owner, const char *key) {
  return gb_seconds_text(number(owner, key));
}

static void say_place(const gb_screen *s, const json_t *place) {
  if (json_object_get(place, "file"))
    gb_say(s, PLAIN, "%s:%.0f  ", gb_path_name(gb_json_get_text(place, "file")),
           number(place, "line"));
  else
    gb_say(s, PLAIN, "%04llx  ", (unsigned long long)gb_json_get_integer(place, "address"));
  gb_say(s, DIM, "%s\n", gb_json_get_text(place, "text"));
}

static bool is_same_place(const json_t *a, const json_t *b) {
  return json_equal(json_object_get(a, "file"), json_object_get(b, "file")) &&
         number(a, "line") == number(b, "line");
}

static void say_hot_lines(const gb_screen *s, const json_t *kernel) {
  GB_JSON_EACH (line, kernel, "lines") {
    const json_t *awaited = json_object_get(line, "awaited");
    fprintf(s->out, "%s      %3.0f %%  ", line_index ? "" : "      where the time goes:\n",
            100 * number(line, "share"));
    say_place(s, line);
    GB_JSON_EACH (inlined, line, "inlined") {
      fprintf(s->out, "             %.0f %% in the inlined ", 100 * number(inlined, "share"));
      say_place(s, inlined);
    }
    gb_say(s, PLAIN, "             waits for %s", gb_json_get_text(line, "waits_for"));
    if (awaited && !is_same_place(line, awaited)) {
      fputs(", at ", s->out);
      say_place(s, awaited);
    } else {
      fputc('\n', s->out);
    }
  }
}

/* `kernel` is -1 for those of the call as a whole. */
static void say_findings(const gb_screen *s, const json_t *explanation, int64_t kernel,
                         const char *indent) {
  GB_JSON_EACH (finding, explanation, "findings") {
    if ((json_object_get(finding, "kernel") ? gb_json_get_integer(finding, "kernel") : -1) !=
        kernel)
      continue;
    fprintf(s->out, "%s%zu. ", indent, finding_index + 1);
    gb_say(s, YELLOW, "%s", gb_json_get_text(finding, "cause"));
    gb_say(s, PLAIN, ", about %.0f %% of the call: %s\n", 100 * number(finding, "cost"),
           gb_json_get_text(finding, "figure"));
    GB_JSON_EACH (line, finding, "lines") {
      fprintf(s->out, "%s   at ", indent);
      say_place(s, line);
    }
    fprintf(s->out, "%s   ", indent);
    gb_say(s, DIM, "remedy: %s\n", gb_json_get_text(finding, "remedy"));
  }
}

static void say_limits(const gb_screen *s, const json_t *kernel) {
  const json_t *counters = json_object_get(kernel, "counters"),
               *pipe = json_object_get(kernel, "pipe");
  static const char *const memories[][2] = {
      {"DRAM", "dram_pct"}, {"L2", "l2_pct"}, {"L1", "l1_pct"}};
  if (!counters) return;
  fputs("      of the card's limits: ", s->out);
  for (size_t i = 0; i < GB_COUNT(memories); i++)
    if (json_object_get(counters, memories[i][1]))
      gb_say(s, PLAIN, "%s %.0f %%, ", memories[i][0], number(counters, memories[i][1]));
  gb_say(s, PLAIN, "%s %.0f %%", gb_json_get_text(pipe, "unit"), 100 * number(pipe, "busy"));
  if (json_object_get(counters, "issue_pct"))
    gb_say(s, PLAIN, ", instruction issue %.0f %%", number(counters, "issue_pct"));
  if (json_object_get(kernel, "roof"))
    gb_say(s, PLAIN, "; %.0f %% of its roof", 100 * number(kernel, "roof"));
  fputc('\n', s->out);
}

void gb_add_explained_kernel(gb_text *text, const json_t *measurement, size_t index) {
  const json_t *kernel = json_array_get(json_object_get(measurement, "kernels"), index);
  gb_add_kernel_name(text, gb_json_get_text(kernel, "name"), 60);
}

static void say_kernel(const gb_screen *s, const json_t *measurement, const json_t *kernel,
                       size_t index) {
  fputs("    ", s->out);
  gb_text name = {0};
  gb_add_explained_kernel(&name, measurement, index);
  gb_say(s, BOLD, "%s", gb_text_get(&name));
  gb_text_free(&name);
  gb_say(s, PLAIN, "  %s, %.0f %% of the call", seconds(kernel, "seconds").text,
         fmin(100 * number(kernel, "seconds") / number(measurement, "median"), 100));
  if (number(kernel, "launches") > 1)
    gb_say(s, PLAIN, ", in %.0f launches", number(kernel, "launches"));
  if (json_object_get(kernel, "blocks"))
    gb_say(s, DIM,
           "  (%.0f × %.0f threads, %.0f registers, %s shared, occupancy %.0f %%, %.2f waves)",
           number(kernel, "blocks"), number(kernel, "threads"), number(kernel, "registers"),
           gb_bytes_text(number(kernel, "shared_bytes")).text, 100 * number(kernel, "occupancy"),
           number(kernel, "waves"));
  fputc('\n', s->out);
  if (json_object_get(kernel, "launched_by"))
    gb_say(s, PLAIN, "      launched by %s\n", gb_json_get_text(kernel, "launched_by"));
  if (json_object_get(kernel, "account"))
    gb_say(s, PLAIN, "      %s\n", gb_json_get_text(kernel, "account"));
  say_limits(s, kernel);
  say_hot_lines(s, kernel);
  say_findings(s, json_object_get(measurement, "explanation"), (int64_t)index, "      ");
  if (!json_object_get(kernel, "sass")) return;
  fputs("        ", s->out);
  gb_terminal_say(s->out, s->style, PLAIN, gb_json_get_text(kernel, "sass"), "        ");
  fputc('\n', s->out);
}

static void say_call(const gb_screen *s, const json_t *measurement, const json_t *explanation) {
  double median = number(measurement, "median"), moved = number(explanation, "dram_bytes"),
         declared = number(measurement, "bytes");
  gb_say(s, PLAIN, "  %s", gb_seconds_text(median).text);
  if (number(explanation, "gaps") > 0)
    gb_say(s, PLAIN, ", of which %s between launches", seconds(explanation, "gaps").text);
  if (moved > 0) gb_say(s, PLAIN, "; its kernels move %s of DRAM", gb_bytes_text(moved).text);
  if (moved > 0 && declared > 0) gb_say(s, PLAIN, ", %.2f× the bytes declared", moved / declared);
  fputc('\n', s->out);
  if (!(number(explanation, "least_seconds") > 0)) return;
  gb_say(s, PLAIN, "    at most %.2f× could be gained: it would take %s",
         fmax(median / number(explanation, "least_seconds"), 1),
         seconds(explanation, "least_seconds").text);
  const char *assumes = gb_json_get_text(explanation, "assumes");
  gb_say(s, PLAIN, "%s%s\n", *assumes ? " if " : "", assumes);
}

/* The longest first. */
static void say_kernels(const gb_screen *s, const json_t *measurement, const json_t *explanation) {
  json_t *left = json_copy(json_object_get(explanation, "kernels"));
  int slight = 0;
  for (size_t said = 0; said < json_array_size(left); said++) {
    size_t next = 0;
    for (size_t i = 0; i < json_array_size(left); i++)
      if (json_is_null(json_array_get(left, next)) ||
          number(json_array_get(left, i), "seconds") >
              number(json_array_get(left, next), "seconds"))
        next = i;
    const json_t *kernel = json_array_get(left, next);
    if (gb_is_worth_a_look((int)said, number(kernel, "seconds"), number(measurement, "median")) ||
        json_object_get(kernel, "account") || json_object_get(kernel, "sass"))
      say_kernel(s, measurement, kernel, next);
    else
      slight++;
    json_array_set_new(left, next, json_null());
  }
  if (slight) fprintf(s->out, "    and %d shorter\n", slight);
  json_decref(left);
}

static void say_body(const gb_screen *s, const json_t *measurement, const json_t *explanation) {
  say_call(s, measurement, explanation);
  say_findings(s, explanation, -1, "    ");
  say_kernels(s, measurement, explanation);
  GB_JSON_EACH (lack, explanation, "lacks")
    gb_say(s, YELLOW, "    %s\n", json_is_string(lack) ? json_string_value(lack) : "");
}

void gb_say_explanations(const gb_screen *s, const json_t *record, const json_t *best) {
  const json_t *first = NULL;
  GB_JSON_EACH (measurement, record, "measurements") {
    const json_t *explanation = json_object_get(measurement, "explanation");
    if (!explanation) continue;
    bool is_side = json_object_get(measurement, "versus");
    if (!is_side) first = measurement;
    fputs("\n  ", s->out);
    gb_say(s, BOLD, "%s", gb_json_get_text(record, "id"));
    if (!gb_json_has(record, "bench", gb_json_get_text(measurement, "name")))
      gb_say(s, BOLD, " › %s", gb_json_get_text(measurement, "name"));
    say_body(s, measurement, explanation);
    if (is_side && first)
      gb_say_differences(s, measurement, first, gb_json_get_text(first, "name"));
    GB_JSON_EACH (rival, best, "measurements")
      if (gb_json_has(rival, "name", gb_json_get_text(measurement, "name")))
        gb_say_differences(s, measurement, rival, gb_json_get_text(best, "id"));
  }
}
