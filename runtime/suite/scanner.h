/* Walks JSON of any layout through a small window, and passes quickly over what is not wanted. In a
 * value that is passed over, only quotes and brackets are checked. After the first fault every call
 * does nothing, so a caller looks at `fault` once, at the end. */
#pragma once

#include "runtime/core/json.h"

enum { GB_SCAN_WINDOW = 1 << 16 };

typedef struct {
  FILE *file;
  const char *fault;
  int64_t newlines; /* in the windows before this one, until a fault makes it those before that */
  char *at, *end, *kept_from; /* the last is NULL unless the text is kept in `word` */
  gb_text key, word;
  char window[GB_SCAN_WINDOW + 1];
} gb_scanner;

/* The file stays the caller's. */
gb_scanner *gb_scan_open(FILE *file);
void gb_scan_close(gb_scanner *s);
void gb_scan_fail(gb_scanner *s, const char *fault);

/* Moves to the next member, which sets `key`, or to the next item. The caller then reads or skips
 * one value. `index` counts from 0. */
bool gb_scan_member(gb_scanner *s, size_t index);
bool gb_scan_item(gb_scanner *s, size_t index);
#define GB_SCAN_MEMBERS(s) for (size_t member = 0; gb_scan_member(s, member); member++)
#define GB_SCAN_ITEMS(s) for (size_t item = 0; gb_scan_item(s, item); item++)

/* The first character of the next value, or 0 at the end of the file. */
char gb_scan_peek(gb_scanner *s);
void gb_scan_skip(gb_scanner *s);
/* A value of another type gives NaN, or no text. */
double gb_scan_number(gb_scanner *s);
void gb_scan_text(gb_scanner *s, gb_text *text);
/* The whole value, or NULL after a fault. */
json_t *gb_scan_value(gb_scanner *s);
