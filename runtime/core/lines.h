/* Reading line by line from a pipe, or from a range of a file without moving its position. */
#pragma once

#include "runtime/core/text.h"

/* It does not own the descriptor. Its owner calls gb_lines_close. */
typedef struct {
  int descriptor;
  int64_t at, end; /* the part of a file not yet read; `end` is negative for a pipe */
  gb_text buffer;
  size_t taken, scanned;
  /* The line last taken, without its newline. It lasts until the next call. */
  char *line;
  size_t length;
  int64_t line_at;
} gb_lines;

static inline gb_lines gb_lines_of_range(int descriptor, int64_t from, int64_t to) {
  return (gb_lines){descriptor, from, to};
}
static inline gb_lines gb_lines_of_pipe(int descriptor) { return (gb_lines){descriptor, 0, -1}; }

/* Takes a line if a whole one has been read already. */
bool gb_lines_take(gb_lines *lines);
/* Reads once. False at the end. */
bool gb_lines_fill(gb_lines *lines);
/* Reads until it can take a line. A last line that has no newline is never taken. */
bool gb_lines_next(gb_lines *lines);
void gb_lines_close(gb_lines *lines);

/* What follows "tag " if the line starts with that, else NULL. */
const char *gb_line_after(const char *line, const char *tag);
