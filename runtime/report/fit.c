/* Making a table fit a terminal. */
#include "runtime/report/table.h"

enum { GAP = 2, NARROWEST_TEXT = 9 };

/* The name of a side or mode stands over its columns, and may widen them. */
static int width_of(const gb_table *table) {
  int total = 0, span = 0;
  GB_EACH (column, table->columns) {
    span += GAP + column->width;
    if (column_index + 1 < table->columns.count && column[1].series == column->series) continue;
    int label = GAP + gb_display_width(gb_json_get_text(column->series, "label"));
    total += span > label ? span : label;
    span = 0;
  }
  return total;
}

static void remove_column(gb_table *table, size_t index) {
  gb_column *column = &table->columns.items[index];
  gb_text_free(&column->cell);
  memmove(column, column + 1, (--table->columns.count - index) * sizeof *column);
}

static void leave_out(gb_table *table, size_t index) {
  const char *title = table->columns.items[index].title;
  if (!gb_ends_with(gb_text_get(&table->left_out), title))
    gb_text_printf(&table->left_out, "%s%s", table->left_out.length ? ", " : "", title);
  remove_column(table, index);
}

static void remove_field(gb_table *table, const char *key, bool says_so) {
  for (size_t i = table->columns.count; i-- > 0;)
    if (table->columns.items[i].field && strcmp(table->columns.items[i].key, key) == 0)
      (says_so ? leave_out : remove_column)(table, i);
}

/* The axes come before any field. Their cells still hold the last row. */
static void state_constant_axes(gb_table *table, int width) {
  for (size_t i = 0;
       width_of(table) > width && i + 1 < table->columns.count && !table->columns.items[i].field;) {
    const gb_column *column = &table->columns.items[i];
    if (!column->varies)
      gb_text_printf(&table->constants, "%s%s = %s", table->constants.length ? ", " : "",
                     column->title, gb_text_get(&column->cell));
    if (column->varies)
      i++;
    else
      remove_column(table, i);
  }
}

static void shorten_texts(gb_table *table, int width) {
  while (width_of(table) > width) {
    gb_column *widest = NULL;
    GB_EACH (column, table->columns)
      if (!column->numeric && column_index + 1 < table->columns.count &&
          column->width > (widest ? widest->width : NARROWEST_TEXT))
        widest = column;
    if (!widest) return;
    widest->width--;
  }
}

static void leave_out_fields(gb_table *table, const char *const *keys, const gb_style *style) {
  for (; !style->columns.count && *keys && width_of(table) > style->width; keys++)
    remove_field(table, *keys, true);
}

void gb_table_make_to_fit(gb_table *table, const gb_results *results, const gb_group *group,
                          const gb_style *style) {
  static const char *const details[] = {
      "samples", "noise", "tolerance_used", "bandwidth_use", "accuracy", "joules_per_flop", NULL};
  static const char *const rates[] = {"ci",          "items_per_s", "bytes_per_s",
                                      "flops_per_s", "joules",      NULL};
  gb_table_make(table, results, group, style);
  if (!style->columns.count) remove_field(table, "kernels", false);
  GB_EACH (column, table->columns)
    if (gb_display_width(column->title) > column->width)
      column->width = gb_display_width(column->title);
  if (!style->width) return;
  leave_out_fields(table, details, style);
  state_constant_axes(table, style->width);
  if (width_of(table) > style->width && !table->by_measurement) {
    gb_style narrower = *style;
    narrower.a_row_each = true;
    gb_table_free(table);
    gb_table_make_to_fit(table, results, group, &narrower);
    return;
  }
  leave_out_fields(table, rates, style);
  shorten_texts(table, style->width);
  for (size_t i = table->columns.count; i-- > 1 && width_of(table) > style->width;)
    if (i + 1 < table->columns.count && strcmp(table->columns.items[i].key, "median") != 0)
      leave_out(table, i);
}
