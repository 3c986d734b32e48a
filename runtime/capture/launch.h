/* One launch of a program's, with the memory that it works on. It is first recorded with all that
 * it could reach, and then saved with what it needs. Addresses are the program's own throughout. */
#pragma once

#include "runtime/compile/signature.h"
#include "runtime/device/gpu.h"

#include <inttypes.h>

enum { GB_MAX_REGIONS = 256, GB_MAX_STORED_POINTERS = 1 << 16 };

typedef GB_LIST(uint64_t) gb_words;

/* A stretch of memory, which a replay makes one tensor of. */
typedef struct {
  uint64_t address, bytes;
  char *variable; /* the symbol of a __constant__ or __device__ variable, or NULL */
  /* The hashes of its data files, in order. With none before, the launch writes all of it. With
   * none after, the launch leaves it as it was. */
  gb_words before, after;
  char *name; /* this and `dtype` are set once it is saved */
  gb_dtype dtype;
} gb_region;

typedef struct {
  gb_text bytes;
  gb_words pointers; /* their offsets */
} gb_parameter;

/* A pointer that lies in a region. */
typedef struct {
  uint64_t address, value;
  bool is_overwritten; /* by the launch */
} gb_stored_pointer;

/* It starts zeroed, and owns all that it holds. */
typedef struct {
  char *symbol, *gpu;
  int sm;
  uint64_t code; /* the hash of its cubin */
  gb_launch config;
  GB_LIST(gb_parameter) parameters;
  GB_LIST(gb_region) regions; /* by address, and then the variables */
  GB_LIST(gb_stored_pointer) pointers;
  bool points_elsewhere; /* some pointer is to the host's memory, or to another GPU's */
  bool is_cut_short;     /* some pointer has more memory behind it than was recorded */
} gb_captured_launch;

json_t *gb_captured_launch_json(const gb_captured_launch *launch);
/* Free the launch even after a failure. */
bool gb_captured_launch_read(gb_captured_launch *launch, const json_t *json, gb_error *err);
void gb_captured_launch_free(gb_captured_launch *launch);
void gb_region_free(gb_region *region);

static inline uint64_t gb_word_at(const char *bytes, uint64_t offset) {
  uint64_t word;
  memcpy(&word, bytes + offset, sizeof word);
  return word;
}

static inline bool gb_region_holds(const gb_region *region, const gb_stored_pointer *pointer) {
  return pointer->address >= region->address &&
         pointer->address + sizeof(uint64_t) <= region->address + region->bytes;
}

/* The place of the region that a pointer belongs to, which is the last to start at or below it. */
size_t gb_region_of(const gb_captured_launch *launch, uint64_t pointer);

/* The next two are for a launch whose regions now start at `places`, one for each. */

/* `copy` has room for the parameter. */
void gb_relocate_parameter(const gb_captured_launch *launch, char *const *places,
                           const gb_parameter *parameter, char *copy);
/* `data` is the region's contents on `device`, from before the launch or from after it. */
bool gb_relocate_stored_pointers(const gb_captured_launch *launch, char *const *places,
                                 const gb_region *region, bool is_after, gb_device *device,
                                 char *data, gb_error *err);
