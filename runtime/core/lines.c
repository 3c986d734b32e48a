#include "runtime/core/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool gb_lines_take(gb_lines *lines) {
  gb_text *buffer = &lines->buffer;
  char *end = lines->scanned < buffer->length
                  ? memchr(buffer->data + lines->scanned, '\n', buffer->length - lines->scanned)
                  : NULL;
  if (!end) {
    lines->scanned = buffer->length;
    return false;
  }
  *end = '\0';
  lines->line = buffer->data + lines->taken;
  lines->length = (size_t)(end - lines->line);
  lines->line_at = lines->at - (int64_t)(buffer->length - lines->taken);
  lines->taken = lines->scanned = lines->taken + lines->length + 1;
  return true;
}

bool gb_lines_fill(gb_lines *lines) {
  gb_text *buffer = &lines->buffer;
  if (lines->taken)
    memmove(buffer->data, buffer->data + lines->taken, buffer->length - lines->taken);
  buffer->length -= lines->taken;
  lines->scanned -= lines->taken;
  lines->taken = 0;
  char block[1 << 15];
  size_t left = (size_t)(lines->end - lines->at);
  ssize_t length = TEMP_FAILURE_RETRY(
      lines->end < 0
          ? read(lines->descriptor, block, sizeof block)
          : pread(lines->descriptor, block, left < sizeof block ? left : sizeof block, lines->at));
  if (length <= 0) return false;
  gb_text_put(buffer, block, (size_t)length);
  lines->at += length;
  return true;
}

bool gb_lines_next(gb_lines *lines) {
  while (!gb_lines_take(lines))
    if (!gb_lines_fill(lines)) return false;
  return true;
}

void gb_lines_close(gb_lines *lines) { gb_text_free(&lines->buffer); }

const char *gb_line_after(const char *line, const char *tag) {
  size_t length = strlen(tag);
  return strncmp(line, tag, length) == 0 && line[length] == ' ' ? line + length + 1 : NULL;
}
