#include "runtime/suite/inputs.h"

#include "runtime/core/files.h"
#include "runtime/tensor/safetensors.h"

char *gb_input_of_key(const char *path, const char *key) { return gb_format("%s#%s", path, key); }

/* A folder's name or a key may hold the mark too. */
char *gb_input_file(const char *name) {
  for (const char *at = name; (at = strstr(at, GB_SAFETENSORS_SUFFIX "#")); at++) {
    char *path = gb_strndup(name, (size_t)(at - name) + strlen(GB_SAFETENSORS_SUFFIX));
    if (gb_is_file(path) && !gb_is_file(name)) return path;
    free(path);
  }
  return gb_strdup(name);
}

/* Keys of one file come one after another. */
static uint64_t hash_of_key(const char *path, const char *key) {
  static gb_safetensors_cache cache;
  const gb_safetensors *file = gb_safetensors_cached(&cache, path, GB_IGNORED);
  gb_stored_tensor stored;
  return file && gb_safetensors_find(file, key, &stored, GB_IGNORED) ? gb_stored_hash(&stored) : 0;
}

uint64_t gb_input_hash(const char *name) {
  char *path = gb_input_file(name);
  const char *rest = name + strlen(path);
  uint64_t hash = *rest ? hash_of_key(path, rest + 1) : gb_file_hash(path);
  free(path);
  return hash;
}
