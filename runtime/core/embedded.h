/* A file built into the program by CMake's gbrun_embed. A NUL follows its last byte. A fatbin is
 * empty in a build without the CUDA Toolkit. */
#pragma once

#include <stddef.h>

typedef struct {
  const char *data, *end;
} gb_embedded;

static inline size_t gb_embedded_size(const gb_embedded *file) {
  return (size_t)(file->end - file->data);
}
