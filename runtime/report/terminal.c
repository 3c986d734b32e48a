/* The report that a person reads as the run goes. */
#include "runtime/core/names.h"
#include "runtime/core/units.h"
#include "runtime/report/changes.h"
#include "runtime/report/colors.h"
#include "runtime/report/table.h"
#include "runtime/suite/scores.h"

#include <sys/ioctl.h>
#include <unistd.h>

void gb_terminal_say(FILE *out, const gb_style *style, const char *color, const char *text,
                     const char *indent) {
  bool colored = style->color && *color;
  if (colored) fprintf(out, "\033[%sm", color);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    bool high_control = gb_is_high_control(c);
    c += high_control;
    if (*c == '\n' && indent)
      fprintf(out, "\n%s", indent);
    else
      fputc(*c < ' ' || *c == 0x7F || high_control ? ' ' : *c, out);
  }
  if (colored) fputs("\033[0m", out);
}

void gb_say(const gb_screen *s, const char *color, const char *format, ...) {
  gb_text text = {0};
  va_list args;
  va_start(args, format);
  gb_text_vprintf(&text, format, args);
  va_end(args);
  bool ends_line = gb_ends_with(format, "\n");
  if (ends_line) gb_text_truncate(&text, text.length - 1);
  gb_terminal_say(s->out, s->style, color, text.data, NULL);
  if (ends_line) fputc('\n', s->out);
  gb_text_free(&text);
}

int gb_terminal_width(FILE *file) {
  struct winsize size = {0};
  const char *setting = getenv("COLUMNS");
  int64_t columns;
  if (setting && gb_parse_integer(setting, &columns) && columns > 0 && columns < INT16_MAX)
    return (int)columns;
  ioctl(fileno(file), TIOCGWINSZ, &size);
  return size.ws_col;
}

void gb_say_wrapped(const gb_screen *s, const char *color, const char *text, int at, int indent) {
  gb_text line = {0};
  for (const char *word = text, *end; *word; word = end) {
    end = word + 1 + strcspn(word + 1, " \n");
    char *piece = gb_strndup(word, (size_t)(end - word));
    bool breaks = *word == '\n' || (*word == ' ' && s->style->width &&
                                    at + gb_display_width(piece) > s->style->width);
    if (breaks) {
      gb_say(s, color, "%s\n", gb_text_get(&line));
      gb_text_truncate(&line, 0);
      at = fprintf(s->out, "%*s", indent, "");
    }
    gb_text_add(&line, piece + breaks);
    at += gb_display_width(piece + breaks);
    free(piece);
  }
  gb_say(s, color, "%s\n", gb_text_get(&line));
  gb_text_free(&line);
}

static void say_cell(const gb_screen *s, const char *color, const char *text, int width, bool right,
                     bool last) {
  gb_text shown = {0};
  gb_add_shortened(&shown, text, width);
  int padding = width - gb_display_width(shown.data);
  padding *= padding > 0;
  fprintf(s->out, "  %*s", right ? padding : 0, "");
  gb_terminal_say(s->out, s->style, color, shown.data, NULL);
  fprintf(s->out, "%*s%s", right || last ? 0 : padding, "", last ? "\n" : "");
  gb_text_free(&shown);
}

void gb_say_aside(const gb_screen *s, char *text) {
  fputs("  ", s->out);
  gb_say_wrapped(s, DIM, text, 2, 4);
  free(text);
}

static const char *color_of_word(const char *word) {
  static const char *const colors[][2] = {
      {"proved", GREEN},   {"pass", GREEN},    {"faster", GREEN},
      {"improved", GREEN}, {"slower", YELLOW}, {"unconfirmed", YELLOW},
      {"miss", RED},       {"error", RED},     {"regressed", RED}};
  for (size_t i = 0; i < GB_COUNT(colors); i++)
    if (gb_starts_with(word, colors[i][0])) return colors[i][1];
  return DIM;
}

static void say_row(void *context, gb_table *table) {
  for (size_t i = 0; i < table->columns.count; i++) {
    const gb_column *column = &table->columns.items[i];
    const char *cell = gb_text_get(&column->cell);
    bool last = i + 1 == table->columns.count,
         judged = last || (column->field && strcmp(column->key, "verdict") == 0);
    say_cell(context, judged ? color_of_word(cell) : PLAIN, cell, column->width, column->numeric,
             last);
  }
}

/* The name of each side or mode, over its columns, which are widened to hold it. */
static void say_series(const gb_screen *s, gb_table *table) {
  gb_column *columns = table->columns.items;
  int gap = 0;
  for (size_t first = 0, end = 0; first < table->columns.count; first = end) {
    int span = -2;
    while (end < table->columns.count && columns[end].series == columns[first].series)
      span += columns[end++].width + 2;
    gap += 2;
    if (!columns[first].series) {
      gap += span;
      continue;
    }
    const char *label = gb_json_get_text(columns[first].series, "label");
    int rest = span - gb_display_width(label);
    if (rest < 0) columns[first].width -= rest;
    fprintf(s->out, "%*s", gap, "");
    gb_say(s, BOLD, "%s", label);
    for (int i = 0; i < rest; i++) fputs(i ? "─" : " ", s->out);
    gap = 0;
  }
  fputc('\n', s->out);
}

static void say_titles(const gb_screen *s, gb_table *table) {
  if (!table->by_measurement) say_series(s, table);
  for (size_t i = 0; i < table->columns.count; i++) {
    const gb_column *column = &table->columns.items[i];
    say_cell(s, DIM, column->title, column->width, column->numeric, i + 1 == table->columns.count);
  }
}

static void say_table(const gb_screen *s, gb_table *table) {
  if (table->constants.length) gb_say_aside(s, gb_strdup(table->constants.data));
  say_titles(s, table);
  gb_table_each(table, say_row, (void *)s);
  if (table->left_out.length) gb_say_aside(s, gb_format("no room for: %s", table->left_out.data));
  if (table->is_host_bound && !s->style->columns.count)
    gb_say_aside(s,
                 gb_strdup("host: the time to issue a call, where it is the longer; a loop would "
                           "be bound by the host"));
}

static void say_winners(const gb_screen *s, gb_table *table) {
  size_t count = table->winners.count;
  fputs("\n  ", s->out);
  gb_say(s, BOLD, "%s\n", table->winners_title.data);
  say_titles(s, table);
  gb_table_each_winner(table, say_row, (void *)s);
  if (count > GB_MOST_WINNERS)
    fprintf(s->out, "  and %zu more, which --best lists\n", count - GB_MOST_WINNERS);
}

static void say_failure(const gb_screen *s, const json_t *record, int64_t alike) {
  fputs("  ", s->out);
  gb_say(s, RED, "%s", gb_json_get_text(record, "status"));
  fputs("  ", s->out);
  gb_say(s, BOLD, "%s", gb_json_get_text(record, "id"));
  if (alike)
    fprintf(s->out, "  and %lld more case%s, with the same message", (long long)alike,
            alike > 1 ? "s" : "");
  fputs("\n    ", s->out);
  gb_terminal_say(s->out, s->style, PLAIN, gb_json_get_text(record, "message"), "    ");
  fputc('\n', s->out);
  if (json_object_get(record, "kept"))
    gb_say(s, PLAIN, "    kept: %s\n", gb_json_get_text(record, "kept"));
  if (json_object_get(record, "rerun")) {
    fputs("    rerun: ", s->out);
    gb_say(s, DIM, "%s\n", gb_json_get_text(record, "rerun"));
  }
}

static void say_notes(const gb_screen *s, gb_notes *notes, const gb_group *group, const char *color,
                      const char *label) {
  GB_JSON_MEMBERS (text, note, notes->texts) {
    long long count = gb_json_get_integer(note, "count");
    gb_text cases = {0};
    fputs("  ", s->out);
    gb_say(s, color, "%s", label);
    int at = 2 + (int)strlen(label) +
             (count > 1 ? fprintf(s->out, " (%lld cases): ", count) : fprintf(s->out, ": "));
    gb_say_wrapped(s, PLAIN, text, at, 4);
    gb_add_noted_cases(&cases, note, group);
    if (cases.length) gb_say_wrapped(s, DIM, cases.data, fprintf(s->out, "    in "), 4);
    gb_text_free(&cases);
  }
  if (notes->others)
    fprintf(s->out, "  %s: %lld more, which --json lists\n", label, (long long)notes->others);
  json_decref(notes->texts);
}

static void say_heading(const gb_screen *s, const gb_group *group, const gb_table *table) {
  static bool after_table = true;
  gb_text text = {0}, counts = {0};
  if (table->rows || after_table) fputc('\n', s->out);
  after_table = table->rows;
  gb_say(s, DIM, "%s", group->script);
  if (*group->bench) fputs(" › ", s->out);
  gb_say(s, BOLD, "%s", group->bench);
  gb_table_add_method(&text, table);
  gb_add_counts(&counts, &group->counts);
  int width = gb_display_width(group->script) + gb_display_width(group->bench) +
              gb_display_width(gb_text_get(&text)) + (int)counts.length + 9;
  bool is_apart = text.length && s->style->width && width > s->style->width;
  if (text.length && !is_apart) {
    fputs("  (", s->out);
    gb_say(s, DIM, "%s", text.data);
    fputc(')', s->out);
  }
  fprintf(s->out, "  %s\n", counts.data);
  if (is_apart) gb_say_aside(s, gb_format("(%s)", text.data));
  gb_text_free(&counts);
  gb_text_free(&text);
}

/* How many errors have each message, for the first so many messages. */
static json_t *count_errors(const gb_results *results, const gb_group *group) {
  enum { MOST_MESSAGES = 1000 };
  json_t *counts = json_object();
  if (!group->counts.of[GB_ERROR]) return counts;
  GB_EACH_CASE_IN (c, results, group) {
    const char *message =
        c.status == GB_ERROR ? gb_json_get_text(gb_cursor_record(&c), "message") : NULL;
    if (message && (json_object_size(counts) < MOST_MESSAGES || json_object_get(counts, message)))
      gb_json_set_integer(counts, message, gb_json_get_integer(counts, message) + 1);
  }
  return counts;
}

static void say_failure_once(const gb_screen *s, const json_t *record, json_t *errors) {
  json_t *count = gb_record_status(record) == GB_ERROR
                      ? json_object_get(errors, gb_json_get_text(record, "message"))
                      : NULL;
  if (!count || json_integer_value(count))
    say_failure(s, record, count ? json_integer_value(count) - 1 : 0);
  json_integer_set(count, 0);
}

void gb_terminal_group(FILE *out, const gb_results *results, const gb_group *group,
                       const gb_style *style) {
  const gb_screen s = {out, style};
  if (style->quiet && !gb_some_failed(&group->counts)) return;
  gb_table table = {0};
  if (!style->quiet) gb_table_make_to_fit(&table, results, group, style);
  say_heading(&s, group, &table);
  if (table.rows) say_table(&s, &table);
  if (table.winners.count) say_winners(&s, &table);
  if (table.rows) gb_say_weighted(&s, results, group);
  if (table.rows && !style->columns.count) gb_say_kernels(&s, results, group);
  json_t *winners = table.winners.count ? gb_explained_winners(results, group) : NULL;
  gb_table_free(&table);
  gb_notes skips = {0}, warnings = {0};
  json_t *errors = count_errors(results, group);
  GB_EACH_CASE_IN (c, results, group) {
    if (gb_status_failed(c.status)) say_failure_once(&s, gb_cursor_record(&c), errors);
    if (style->quiet || gb_cursor_is_plain(&c)) continue;
    gb_say_explanations(&s, gb_cursor_record(&c), gb_winner_over(gb_cursor_record(&c), winners));
    if (c.status == GB_SKIP)
      gb_notes_add(&skips, gb_json_get_text(gb_cursor_record(&c), "message"), gb_cursor_record(&c));
    gb_notes_add_warnings(&warnings, gb_cursor_record(&c));
  }
  json_decref(errors);
  json_decref(winners);
  say_notes(&s, &skips, group, DIM, "skipped");
  say_notes(&s, &warnings, group, YELLOW, "warning");
}

/* A program may have $COLUMNS from readline, with no terminal. */
void gb_terminal_table(FILE *out, const gb_results *results, const gb_group *group) {
  const gb_screen s = {out,
                       &(gb_style){.a_row_each = true,
                                   .width = isatty(STDOUT_FILENO) ? gb_terminal_width(stdout) : 0}};
  gb_table table;
  gb_text method = {0};
  gb_notes warnings = {0};
  gb_table_make_to_fit(&table, results, group, s.style);
  gb_add_device(&method, json_array_get(json_object_get(results->header, "devices"), 0));
  gb_text_add(&method, ": ");
  gb_table_add_method(&method, &table);
  gb_say_wrapped(&s, PLAIN, method.data, 0, 2);
  say_table(&s, &table);
  gb_say_kernels(&s, results, group);
  GB_EACH_CASE_IN (c, results, group) {
    gb_say_explanations(&s, gb_cursor_record(&c), NULL);
    gb_notes_add_warnings(&warnings, gb_cursor_record(&c));
  }
  say_notes(&s, &warnings, group, YELLOW, "warning");
  gb_text_free(&method);
  gb_table_free(&table);
}

void gb_terminal_begin(FILE *out, const gb_results *results, const gb_style *style) {
  if (style->quiet) return;
  gb_text text = {0};
  gb_text_printf(&text, "gbrun %s on ", gb_json_get_text(results->header, "version"));
  GB_JSON_EACH (device, results->header, "devices") {
    if (device_index) gb_text_add(&text, " and ");
    gb_add_device(&text, device);
    if (json_object_get(device, "note"))
      gb_text_printf(&text, ": %s", gb_json_get_text(device, "note"));
  }
  gb_say_wrapped(&(gb_screen){out, style}, BOLD, text.data, 0, 2);
  gb_text_free(&text);
}

static void say_cases(const gb_screen *s, const char *label, const gb_strings *cases,
                      int64_t count) {
  GB_EACH (item, *cases) gb_say(s, PLAIN, "  %s: %s\n", label, *item);
  if (count > (int64_t)cases->count)
    fprintf(s->out, "  %s: %lld more\n", label, (long long)count - (long long)cases->count);
}

static void say_change_table(const gb_screen *s, const gb_results *results,
                             const gb_changes *changes) {
  enum { VERDICT = 5, MOST_ROWS = 1000 };
  gb_strings cells = {0};
  int widths[GB_CHANGE_CELLS] = {0};
  size_t rows = s->style->quiet ? (size_t)changes->regressed : changes->list.count,
         shown = rows < MOST_ROWS ? rows : MOST_ROWS;
  for (size_t i = 0; rows && i < GB_CHANGE_CELLS; i++) gb_strings_add(&cells, gb_change_titles[i]);
  for (size_t i = 0; i < shown; i++) gb_change_cells(results, &changes->list.items[i], &cells);
  for (size_t i = 0; i < cells.count; i++)
    if (gb_display_width(cells.items[i]) > widths[i % GB_CHANGE_CELLS])
      widths[i % GB_CHANGE_CELLS] = gb_display_width(cells.items[i]);
  /* What else changed goes on a line of its own if there is no room, and then the case's name is
   * shortened. */
  int needed = 0;
  for (size_t column = 0; column <= VERDICT; column++) needed += 2 + widths[column];
  bool is_apart = s->style->width && needed + 2 + widths[VERDICT + 1] > s->style->width;
  if (s->style->width && needed > s->style->width)
    widths[0] = (int)fmax(widths[0] - needed + s->style->width, 12);
  for (size_t i = 0; i < cells.count; i++) {
    size_t column = i % GB_CHANGE_CELLS;
    const char *color = i < GB_CHANGE_CELLS ? DIM
                        : column == VERDICT ? color_of_word(cells.items[i])
                                            : PLAIN;
    if (column <= VERDICT || !is_apart)
      say_cell(s, color, cells.items[i], widths[column], column && column < VERDICT,
               column == (size_t)VERDICT + !is_apart);
    else if (i >= GB_CHANGE_CELLS && *cells.items[i])
      gb_say_wrapped(s, DIM, cells.items[i], fprintf(s->out, "    also changed: "), 6);
  }
  if (shown < rows) fprintf(s->out, "  and %zu more, which --csv and --html list\n", rows - shown);
  gb_strings_free(&cells);
}

static void say_changes(const gb_screen *s, const gb_results *results) {
  gb_changes changes;
  if (!gb_changes_of(results, &changes)) return;
  fputc('\n', s->out);
  gb_say_wrapped(s, BOLD, changes.summary.data, 0, 2);
  say_change_table(s, results, &changes);
  say_cases(s, "new", &changes.new_cases, changes.new_count);
  say_cases(s, "missing", &changes.missing_cases, changes.missing_count);
  gb_changes_free(&changes);
}

static void say_list(const gb_screen *s, const json_t *header, const char *key, const char *color,
                     const char *label) {
  GB_JSON_EACH (text, header, key) {
    gb_say(s, color, "%s", label);
    gb_terminal_say(s->out, s->style, PLAIN, json_is_string(text) ? json_string_value(text) : "",
                    "  ");
    fputc('\n', s->out);
  }
}

static void say_scores(const gb_screen *s, const json_t *scores) {
  if (!scores) return;
  fputc('\n', s->out);
  for (int row = 0; row < GB_SCORE_ROWS; row++) {
    gb_strings cells = {0};
    gb_text line = {0};
    gb_score_cells(scores, row, &cells);
    GB_EACH (cell, cells) gb_text_printf(&line, line.length ? "%10s" : "%-8s", *cell);
    gb_say(s, row ? PLAIN : DIM, "  %s\n", line.data);
    gb_text_free(&line);
    gb_strings_free(&cells);
  }
}

/* Their messages may have scrolled away under the later benchmarks' tables. */
static void say_failed_benchmarks(const gb_screen *s, const gb_results *results) {
  GB_EACH (group, results->groups) {
    if (results->groups.count == 1 || !gb_some_failed(&group->counts)) continue;
    gb_say(s, RED, "failed: ");
    gb_say(s, PLAIN, "%s%s%s\n", group->script, *group->bench ? " › " : "", group->bench);
  }
}

void gb_terminal_end(FILE *out, const gb_results *results, const gb_style *style) {
  const gb_screen s = {out, style};
  int code = gb_results_exit_code(results);
  bool weakened =
      json_object_get(results->header, "warnings") ||
      gb_json_get_integer(json_object_get(results->header, "baseline"), "missing_count");
  if (style->quiet && !code && !weakened) return;
  say_changes(&s, results);
  say_scores(&s, json_object_get(results->header, "scores"));
  fputc('\n', out);
  if (!style->quiet) say_failed_benchmarks(&s, results);
  say_list(&s, results->header, "warnings", YELLOW, "warning: ");
  say_list(&s, results->header, "problems", RED, "error: ");
  gb_text text = {0};
  gb_add_counts(&text, &results->counts);
  if (json_object_get(results->header, "seconds"))
    gb_text_printf(&text, " in %s",
                   gb_seconds_text(gb_json_get_number(results->header, "seconds")).text);
  if (code > 128) gb_text_add(&text, "; interrupted");
  if (code == 5) gb_text_add(&text, "; nothing passed");
  if (code < 128 && gb_json_get_flag(results->header, "cut_short"))
    gb_text_add(&text, "; the rest did not run");
  gb_say(&s, code ? RED : BOLD ";" GREEN, "%s\n", text.data);
  gb_text_free(&text);
}
