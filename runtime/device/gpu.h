/* What a GPU adds to a device: modules and launches. Built-in kernels and users' kernels go
 * through the same calls. Nothing here needs a CUDA header. */
#pragma once

#include "runtime/core/embedded.h"
#include "runtime/device/device.h"

typedef struct {
  const char *symbol, *name; /* as the module and as a person spell it; not owned */
  uint64_t code_hash;
  /* The device fills these in, except that a compiler's count of spills (not -1) is kept. */
  int registers, spill_bytes, shared_bytes, max_threads;
  void *handle;
  int shared_opted; /* the dynamic shared memory opted into so far */
} gb_function;

/* A 0 in `grid`, `block` or `cluster` counts as 1. */
typedef struct {
  int64_t grid[3], block[3], cluster[3], shared;
  bool cooperative;
  bool early; /* on sm_90 it may start before the last kernel ends, and waits for that itself */
} gb_launch;

/* What is known of a kernel that a call launched. */
typedef struct {
  const char *symbol, *name;
  int registers, spill_bytes; /* no registers: it is a copy or a memset */
  int64_t shared_bytes;
  gb_launch launch; /* with no block for a copy or a memset */
  double occupancy;
  uint64_t code_hash; /* 0 unless gbrun launched it, or a library that has its code */
  bool traced;        /* CUPTI saw it, and so the next two; the median may be 0 */
  int launches;
  double median;
  double mean; /* over all calls, also those that did not launch it */
} gb_kernel_note;

/* One for each symbol. It owns copies of their texts. */
typedef struct gb_kernel_notes {
  gb_kernel_note *items;
  size_t count, capacity;
} gb_kernel_notes;

gb_kernel_note *gb_kernel_notes_find(const gb_kernel_notes *notes, const char *symbol);
void gb_kernel_notes_put(gb_kernel_notes *notes, gb_kernel_note note);
void gb_kernel_notes_free(gb_kernel_notes *notes);

/* Parts of a library that stays loaded. They are empty if it has no kernels. */
typedef struct {
  gb_text fatbins, strings; /* not owned; the second has its kernels' symbols */
  uint64_t hash;            /* of the first */
  bool launches_from_device;
} gb_library_code;
typedef struct gb_library_codes {
  gb_library_code *items;
  size_t count, capacity;
} gb_library_codes;

/* A TMA descriptor and what it is made from. `box` is in the view's own order. The enumerations
 * count as CUDA's do. */
typedef struct {
  gb_view view;
  int64_t box[GB_MAX_RANK];
  int interleave, swizzle, l2_promotion, oob_fill;
} gb_tensor_map_spec;

typedef struct {
  unsigned char bytes[128];
} gb_tensor_map;

typedef struct gb_gpu_ops {
  /* `image` is a cubin, a fatbin or NUL-terminated PTX. */
  bool (*load_module)(gb_device *device, const void *image, void **module, gb_error *err);
  void (*unload_module)(gb_device *device, void *module);
  bool (*find_function)(gb_device *device, void *module, gb_function *function, gb_error *err);
  /* The size of each parameter, and how many there are; -1 if the driver cannot tell. */
  int (*parameter_sizes)(gb_device *device, const gb_function *function, size_t *sizes, int most);
  bool (*find_global)(gb_device *device, void *module, const char *symbol, char **address,
                      size_t *bytes, gb_error *err);
  bool (*launch)(gb_device *device, gb_function *function, const gb_launch *launch, void **params,
                 gb_error *err);
  bool (*encode_tensor_map)(gb_device *device, const gb_tensor_map_spec *spec, gb_tensor_map *map,
                            gb_error *err);
  void *(*stream)(gb_device *device);
} gb_gpu_ops;

/* Fails with GB_CAUSE_UNFIT if the launch asks for more than the device or the kernel allows. */
bool gb_gpu_launch(gb_device *device, gb_function *function, gb_launch launch, void **params,
                   gb_error *err);

/* Whether the CUDA runtime gives this error for a launch that asks for too much. */
bool gb_launch_may_be_unfit(int runtime_error);

/* Checks what the copy engine requires, and names what is not met. */
bool gb_gpu_tensor_map(gb_device *device, const gb_tensor_map_spec *spec, gb_tensor_map *map,
                       gb_error *err);

/* One of gbrun's own .cu files. The build makes NAME.cu into gb_NAME_kernels. */
typedef struct {
  const char *name;
  const gb_embedded *fatbin; /* empty if it was not compiled ahead */
  const gb_embedded *source; /* with the project's headers written into it */
  bool has_tiles;            /* its kernels are many, so each is compiled apart */
  bool is_exact;             /* it must agree with the host to the bit */
} gb_builtin;

/* Launches the kernel `symbol`. On first use it is loaded from the fatbin, or compiled if that has
 * no code which the card and its driver take. */
bool gb_builtin_launch(gb_device *device, const gb_builtin *file, const char *symbol,
                       gb_launch launch, void **params, gb_error *err);

/* runtime/compile supplies this. It appends a cubin for the device, which has at least `symbol`. */
bool gb_builtin_compile(const gb_device *device, const gb_builtin *file, const char *symbol,
                        gb_text *cubin, gb_error *err);

static inline int64_t gb_cdiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t gb_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t gb_max(int64_t a, int64_t b) { return a > b ? a : b; }
