/* Tensors: a view of reference-counted storage. Storage has painted bands on both sides and in its
 * gaps, so that stray writes can be found. A heap owns the memory and takes it back when a case or
 * script ends, whoever still refers to it; such a tensor is no longer "live". */
#pragma once

#include "runtime/device/device.h"

typedef enum { GB_FOR_CASE, GB_FOR_SCRIPT } gb_lifetime;
enum { GB_BAND_BYTES = 1024 };

/* How memory that is someone else's goes back to them. */
typedef struct {
  void (*give_back)(void *lender, int64_t id);
  void *lender;
  int64_t id;
} gb_loan;

/* How a storage is known: see naming.h. */
typedef struct {
  char name[64];
  bool numbered;     /* its name is only its number in the case */
  char place[96];    /* the script's "file:line" that made it, or "" */
  int nth_of_many;   /* from 1 among those that were made there, or 0 if it is alone */
  uint64_t identity; /* the same in each instance of its case; 0 if no case made it */
} gb_label;

typedef struct gb_storage {
  struct gb_storage *next, **link; /* link is NULL once the memory is gone */
  gb_device *device;
  gb_block block; /* no address where the memory is someone else's */
  gb_loan loan;
  gb_view body;   /* the tensor that it was made for */
  gb_view bands;  /* one row before the body, and one after unless a guard page is there */
  uint64_t paint; /* the bits of each value of the bands and gaps */
  bool painted;
  gb_lifetime lifetime;
  int references;
  uint64_t serial; /* rises in the order of making */
  bool internal;
  bool foreign; /* it may change at any time, so it has no mirror */
  char *mirror; /* a host copy, valid piece by piece: see access.c */
  uint64_t *mirror_epochs;
  gb_label label;
  struct {
    void *object; /* what a higher layer knows of it, or NULL */
    void (*release)(void *object);
  } attachment;
} gb_storage;

typedef struct {
  gb_storage *storage; /* NULL in an absent tensor */
  gb_view view;
} gb_tensor;

typedef GB_LIST(gb_tensor) gb_tensors;

typedef struct {
  gb_storage *first;
  bool guard;           /* end each tensor against an unmapped page */
  bool dry;             /* the run only checks scripts, so its tensors hold no real results */
  gb_lifetime lifetime; /* of the tensors made now */
  int made;             /* numbers the nameless tensors of a case */
  uint64_t serial;      /* of the next storage */
  /* While there is a device: the most bytes that its tensors from this serial on have had at once.
   */
  struct gb_heap_watch {
    const gb_device *device;
    uint64_t from;
    int64_t peak;
  } watch;
} gb_heap;

typedef struct {
  gb_device *device;
  gb_dtype dtype;
  gb_layout layout;
  int64_t offset;  /* bytes past an aligned address */
  bool has_offset; /* keep that alignment even against a guard page */
  bool internal;   /* no user code touches it: no bands, no guard, no number */
  const char *name;
} gb_tensor_spec;

/* The elements are left undefined. The caller owns one reference. */
bool gb_tensor_make(gb_heap *heap, const gb_tensor_spec *spec, gb_tensor *tensor, gb_error *err);
/* A compact internal tensor with the shape of `layout`. */
bool gb_tensor_make_internal(gb_heap *heap, gb_device *device, gb_dtype dtype,
                             const gb_layout *layout, gb_tensor *tensor, gb_error *err);
/* A tensor over memory that something else owns, such as a module's global. */
gb_tensor gb_tensor_over(gb_heap *heap, gb_device *device, gb_view view, const char *name);
/* Memory that foreign code handed over. If a tensor has it already, this is a view of that one. */
gb_tensor gb_tensor_wrap(gb_heap *heap, gb_device *device, gb_view view, const char *name);
/* Numbers it as one of those that the case has made. */
void gb_storage_number(gb_heap *heap, gb_storage *storage);
/* Checks a foreign tensor's address and sizes, and sets the layout. A stride may be negative. */
bool gb_view_of_foreign(gb_view *view, int rank, const int64_t *shape, const int64_t *strides,
                        gb_error *err);
/* Another reference to the same storage. */
gb_tensor gb_tensor_share(const gb_tensor *tensor);
/* `offset` is in bytes from the first element of `tensor`. The view stays within the storage. */
bool gb_tensor_view(const gb_tensor *tensor, const gb_layout *layout, int64_t offset,
                    gb_tensor *view, gb_error *err);
/* Drops the reference and leaves the tensor absent. Harmless on an absent tensor. */
void gb_tensor_release(gb_tensor *tensor);
void gb_tensors_free(gb_tensors *tensors);

static inline bool gb_tensor_is_live(const gb_tensor *tensor) {
  return tensor->storage && tensor->storage->link;
}
static inline gb_device *gb_tensor_device(const gb_tensor *tensor) {
  return tensor->storage->device;
}
static inline int64_t gb_tensor_count(const gb_tensor *tensor) {
  return gb_layout_count(&tensor->view.layout);
}
static inline int64_t gb_tensor_bytes(const gb_tensor *tensor) {
  return gb_tensor_count(tensor) * gb_dtype_bytes(tensor->view.dtype);
}

/* The view's elements and the gaps between them, as one flat view. */
gb_view gb_view_spanned(const gb_view *view);
/* Each element of the storage once, and none of the paint between them. It borrows the storage. */
gb_tensor gb_elements_of(gb_storage *storage);
/* Whether two views of one device are known to share an element. Views with gaps may interleave,
 * so they count only if they start at the same place. */
bool gb_views_intersect(const gb_view *a, const gb_view *b);
/* Whether they reach into the same range of memory, if only into each other's gaps. */
bool gb_tensors_may_overlap(const gb_tensor *a, const gb_tensor *b);

/* Frees its memory, or forgets it if it is someone else's. Its tensors are then no longer live. */
void gb_storage_abandon(gb_storage *storage);
/* Frees the memory of every tensor that lives no longer than `lifetime`. */
void gb_heap_clear(gb_heap *heap, gb_lifetime lifetime);

/* Gives back the case's tensors that are on loan, and whose serials are from `from` up to `to`. */
void gb_heap_return_loans(gb_heap *heap, uint64_t from, uint64_t to);

/* Paints the bands, and the gaps if there are any, overwriting the elements between those. */
bool gb_storage_paint(gb_storage *storage, gb_error *err);
/* Takes `band` bytes on each side of the body as its bands, and paints as above. */
bool gb_storage_add_bands(const gb_heap *heap, gb_storage *storage, int64_t band, gb_error *err);
