#include "runtime/core/file_kind.h"

#include "runtime/core/files.h"
#include "runtime/core/names.h"

#include <string.h>

static const char *const *const endings[] = {
    [GB_SCRIPT_FILE] = GB_NAMES(".lua"),
    [GB_PROJECT_FILE] = GB_NAMES(".ini", ".toml", ".cfg", ".yaml", ".yml", ".sh", ".mk", ".cmake"),
    [GB_TENSOR_FILE] = GB_NAMES(".npy"),
    [GB_SOURCE_FILE] = GB_NAMES(".cu", ".cuh", ".c", ".h", ".cc", ".cpp", ".hpp", ".hh", ".cxx",
                                ".inc", ".inl", ".py", ".pyi", ".pyx", ".ipynb"),
    [GB_COMPILED_FILE] = GB_NAMES(".ptx", ".cubin", ".fatbin", ".so", ".a", ".o", ".pyc", ".whl"),
};

/* A shared object's version may follow its ending. */
gb_file_kind gb_file_kind_of(const char *path) {
  const char *name = gb_path_name(path), *ending = strrchr(name, '.'),
             *version = strstr(name, ".so.");
  if (version && isdigit((unsigned char)version[strlen(".so.")])) return GB_COMPILED_FILE;
  for (gb_file_kind kind = GB_SCRIPT_FILE; ending && kind <= GB_COMPILED_FILE; kind++)
    if (gb_name_index(endings[kind], ending) >= 0) return kind;
  return GB_OTHER_FILE;
}
