#include "runtime/core/mappings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* CUDA maps pinned memory as shared, from a device. */
static void read_mappings(gb_mappings *known) {
  FILE *file = fopen("/proc/self/maps", "re");
  char *line = NULL, rights[5];
  size_t room;
  known->count = 0;
  for (struct gb_mapping m; file && getline(&line, &room, file) > 0;) {
    // NOLINTNEXTLINE(cert-err34-c)
    if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %4s", &m.from, &m.to, rights) != 3) continue;
    bool is_pinned = strstr(line, " /dev/zero") || strstr(line, " /dev/nvidia");
    m.is_private = rights[1] == 'w' && (rights[3] == 'p' || is_pinned || !strchr(line, '/'));
    gb_list_push(known, m);
  }
  free(line);
  if (file) fclose(file);
}

static const struct gb_mapping *mapping_of(const gb_mappings *known, uintptr_t address) {
  GB_EACH (mapping, *known)
    if (address >= mapping->from && address < mapping->to) return mapping;
  return NULL;
}

bool gb_is_private_memory(gb_mappings *known, const void *address) {
  if (!mapping_of(known, (uintptr_t)address)) read_mappings(known);
  const struct gb_mapping *mapping = mapping_of(known, (uintptr_t)address);
  return !mapping || mapping->is_private;
}

void gb_mapped_code(int pid, gb_strings *paths) {
  char name[32], *line = NULL, rights[5];
  size_t room;
  snprintf(name, sizeof name, "/proc/%d/maps", pid);
  FILE *file = fopen(name, "re");
  while (file && getline(&line, &room, file) > 0) {
    const char *path = strchr(line, '/');
    if (path && sscanf(line, "%*s %4s", rights) == 1 && rights[2] == 'x')
      gb_list_push(paths, gb_strndup(path, strcspn(path, "\n")));
  }
  free(line);
  if (file) fclose(file);
}
