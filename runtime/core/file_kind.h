/* What a file holds, by its name. */
#pragma once

typedef enum {
  GB_OTHER_FILE,
  GB_SCRIPT_FILE,
  GB_PROJECT_FILE,
  GB_TENSOR_FILE,
  GB_SOURCE_FILE,
  GB_COMPILED_FILE
} gb_file_kind;

gb_file_kind gb_file_kind_of(const char *path);
