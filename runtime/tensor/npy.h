/* NumPy's .npy files, versions 1 to 3. */
#pragma once

#include "runtime/tensor/tensor.h"

typedef struct {
  gb_dtype dtype;
  gb_layout layout; /* of the data in the file: column-major for Fortran order */
  bool big_endian;
} gb_npy_header;

/* `text` is the header's Python dictionary. */
bool gb_npy_parse_header(const char *text, gb_npy_header *header, gb_error *err);

/* Gives an internal host tensor, which the caller releases. */
bool gb_npy_load(gb_heap *heap, const char *path, gb_tensor *tensor, gb_error *err);
bool gb_npy_save(gb_heap *heap, const gb_tensor *tensor, const char *path, gb_error *err);
