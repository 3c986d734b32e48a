/* A result's table as a piece of HTML, for a notebook. */
#include "runtime/library/library.h"
#include "runtime/report/table.h"

/* A notebook takes text between dollar signs for mathematics. */
static void add_element(gb_text *page, const char *tag, const char *text) {
  gb_text_printf(page, "<%s>", tag);
  for (const char *c = text; *c; c++)
    if (strchr("<>&\"'$", *c))
      gb_text_printf(page, *c == '$' ? "<span>&#%d;</span>" : "&#%d;", *c);
    else
      gb_text_put(page, c, 1);
  gb_text_printf(page, "</%s>", tag);
}

static void add_row(void *page, gb_table *table) {
  gb_text_add(page, "<tr>");
  GB_EACH (column, table->columns) add_element(page, "td", gb_text_get(&column->cell));
  gb_text_add(page, "</tr>\n");
}

static void add_table(gb_text *page, const gb_results *results) {
  gb_table table;
  gb_text method = {0};
  gb_table_make(&table, results, results->groups.items, &(gb_style){.a_row_each = true});
  gb_add_device(&method, json_array_get(json_object_get(results->header, "devices"), 0));
  gb_text_add(&method, ": ");
  gb_table_add_method(&method, &table);
  gb_text_add(page, "<table>");
  add_element(page, "caption", method.data);
  gb_text_add(page, "\n<thead><tr>");
  GB_EACH (column, table.columns) add_element(page, "th", column->title);
  gb_text_add(page, "</tr></thead>\n<tbody>\n");
  gb_table_each(&table, add_row, page);
  gb_text_add(page, "</tbody></table>\n");
  gb_text_free(&method);
  gb_table_free(&table);
}

char *gb_html_of(const gb_results *results) {
  gb_text page = {0};
  gb_notes warnings = {0};
  add_table(&page, results);
  GB_EACH_CASE (c, results) gb_notes_add_warnings(&warnings, gb_cursor_record(&c));
  GB_JSON_MEMBERS (warning, note, warnings.texts) {
    char *line = gb_format("warning: %s", warning);
    add_element(&page, "p", line);
    free(line);
  }
  json_decref(warnings.texts);
  return page.data;
}
