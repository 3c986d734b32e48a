/* A benchmark's cases as a table of text, for the terminal and for Markdown. It has a row for each
 * case that has something to show, with the sides and modes next to each other; where those are too
 * many, a row for each measurement. */
#pragma once

#include "runtime/report/fields.h"
#include "runtime/report/report.h"

enum { GB_MOST_WINNERS = 100 }; /* that a report shows */

typedef struct gb_column {
  void (*fill)(gb_text *cell, const struct gb_column *column, const json_t *record,
               const json_t *measurement);
  const char *key, *title;
  const gb_field *field;
  const json_t *series; /* its "name", "mode" and "label"; NULL for the row's own measurement */
  gb_text cell;         /* in the current row */
  int width;            /* of the widest cell; 0 if it is empty throughout */
  bool numeric;
  uint64_t first_hash; /* of the first row's cell */
  bool varies;
} gb_column;

typedef struct {
  const gb_results *results;
  const gb_group *group;
  /* The sets of "params", "records", "counters", "series", "names", "modes", "timers", "checks". */
  json_t *shape;
  bool by_measurement, has_flops, is_host_bound;
  gb_text constants, left_out; /* the columns that a narrow terminal has no room for: with their one
                                  value, and by title */
  int64_t rows, measurements;
  GB_LIST(gb_column) columns;
  /* Of the tuned groups, best first; none where they would only repeat the one row. */
  GB_LIST(struct gb_winner {
    double cost;
    int64_t at; /* in the results; it settles ties */
  })
  winners;
  gb_text winners_title; /* such as "the winners, fastest first" */
} gb_table;

void gb_table_make(gb_table *table, const gb_results *results, const gb_group *group,
                   const gb_style *style);
typedef void gb_row_visitor(void *context, gb_table *table);
/* Fills the columns' cells with each row in turn. */
void gb_table_each(gb_table *table, gb_row_visitor *visit, void *context);
/* The same with one row for each of the first GB_MOST_WINNERS winners. */
void gb_table_each_winner(gb_table *table, gb_row_visitor *visit, void *context);
/* Appends such as "cold; timer: cupti". */
void gb_table_add_method(gb_text *text, const gb_table *table);
void gb_table_free(gb_table *table);

/* The places that text takes on a terminal. */
int gb_display_width(const char *text);
/* Appends the text, with "…" in place of its middle if it would take more places than
 * `width`. */
void gb_add_shortened(gb_text *text, const char *whole, int width);

/* fit.c: makes a table for a terminal, which lists kernels apart. If it is too wide, what matters
 * least goes first. */
void gb_table_make_to_fit(gb_table *table, const gb_results *results, const gb_group *group,
                          const gb_style *style);
