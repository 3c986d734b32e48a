/* Nothing says which words are pointers, so each aligned word that the driver knows as an address
 * is taken for one. A table of pointers is followed for as long as its pointers keep coming. */
#include "runtime/capture/injection/injection.h"
#include "runtime/core/hash.h"

enum { WORD = sizeof(uint64_t), TABLE_PAGE = 4096 };

typedef struct {
  uint64_t from, to;
} range;

typedef enum { NO_MEMORY, OWN_MEMORY, OTHER_MEMORY } memory_kind;

static memory_kind memory_at(uint64_t address, range *allocation) {
  CUpointer_attribute asked[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  unsigned type = 0;
  int owner = 0;
  CUdevice current = 0;
  uint64_t start = 0, bytes = 0;
  if (address >> 32 == 0 || address >> 57 ||
      gb_cu.PointerGetAttributes(GB_COUNT(asked), asked, (void *[]){&type, &owner, &start, &bytes},
                                 address) != CUDA_SUCCESS ||
      !type)
    return NO_MEMORY;
  gb_cu.CtxGetDevice(&current);
  *allocation = (range){start, start + bytes};
  return type == CU_MEMORYTYPE_HOST || owner != current || !bytes ? OTHER_MEMORY : OWN_MEMORY;
}

/* A pointer may also be to the end of an allocation. */
static bool is_pointer(gb_captured_launch *launch, uint64_t word, range *allocation) {
  memory_kind kind = memory_at(word, allocation);
  if (kind == NO_MEMORY) kind = memory_at(word - 1, allocation);
  launch->points_elsewhere |= kind == OTHER_MEMORY;
  return kind == OWN_MEMORY;
}

bool gb_read_memory(char *data, uint64_t address, uint64_t bytes, gb_error *err) {
  for (uint64_t done = 0, step; done < bytes; done += step) {
    range allocation = {0};
    step = bytes - done;
    if (memory_at(address + done, &allocation) == OWN_MEMORY)
      step = (uint64_t)gb_min((int64_t)step, (int64_t)(allocation.to - address - done));
    if (!gb_driver_check(gb_cu.MemcpyDtoH(data + done, address + done, step), "reading its memory",
                         err))
      return false;
  }
  return true;
}

void gb_find_parameter_pointers(gb_captured_launch *launch) {
  GB_EACH (parameter, launch->parameters)
    for (uint64_t at = 0; at + WORD <= parameter->bytes.length; at += WORD)
      if (is_pointer(launch, gb_word_at(parameter->bytes.data, at), &(range){0}))
        gb_list_push(&parameter->pointers, at);
}

typedef struct {
  gb_captured_launch *launch;
  uint64_t most_bytes;
  GB_LIST(range) reached; /* apart from each other */
  GB_LIST(range) tables;  /* to look through for pointers */
  json_t *seen;           /* the addresses of the stored pointers */
} walk;

static bool is_readable(uint64_t address) {
  return gb_cu.MemcpyDtoH(&(char){0}, address, 1) == CUDA_SUCCESS;
}

/* Only part of a reserved range may be mapped. A kernel may also reach a little below a pointer. */
static range reach_of(walk *w, uint64_t pointer, range allocation) {
  uint64_t inside = pointer < allocation.to ? pointer : pointer - 1,
           chunk = inside / GB_CHUNK_BYTES * GB_CHUNK_BYTES;
  range reach = {chunk - GB_CHUNK_BYTES, chunk + GB_CHUNK_BYTES};
  if (reach.from < allocation.from) reach.from = allocation.from;
  if (reach.from < chunk && !is_readable(reach.from)) reach.from = chunk;
  GB_EACH (known, w->reached)
    if (known->from <= reach.to && known->to > reach.to)
      reach.to = known->to / GB_CHUNK_BYTES * GB_CHUNK_BYTES;
  for (; reach.to < allocation.to && is_readable(reach.to); reach.to += GB_CHUNK_BYTES)
    if (reach.to >= pointer + w->most_bytes) {
      w->launch->is_cut_short = true;
      break;
    }
  if (reach.to > allocation.to) reach.to = allocation.to;
  return reach;
}

static void add_range(walk *w, range added) {
  for (size_t i = w->reached.count; i-- > 0;) {
    range other = w->reached.items[i];
    if (other.to < added.from || other.from > added.to) continue;
    if (other.from < added.from) added.from = other.from;
    if (other.to > added.to) added.to = other.to;
    w->reached.items[i] = w->reached.items[--w->reached.count];
  }
  gb_list_push(&w->reached, added);
}

static void follow(walk *w, uint64_t pointer, range allocation) {
  add_range(w, reach_of(w, pointer, allocation));
  if (pointer % WORD == 0) gb_list_push(&w->tables, (range){pointer, allocation.to});
}

/* Whether the range, of at most a page, has a pointer that was not known. */
static bool look_through_page(walk *w, uint64_t from, uint64_t to) {
  char page[TABLE_PAGE];
  bool has_new = false;
  if (gb_cu.MemcpyDtoH(page, from, to - from) != CUDA_SUCCESS) return false;
  for (uint64_t at = 0; at + WORD <= to - from; at += WORD) {
    range allocation;
    uint64_t word = gb_word_at(page, at);
    if (!is_pointer(w->launch, word, &allocation) ||
        json_object_get(w->seen, gb_hash_hex(from + at).text))
      continue;
    json_object_set_new(w->seen, gb_hash_hex(from + at).text, json_true());
    gb_list_push(&w->launch->pointers, (gb_stored_pointer){from + at, word});
    follow(w, word, allocation);
    has_new = true;
  }
  return has_new;
}

static void look_through(walk *w, range table) {
  for (uint64_t from = table.from, to; from < table.to; from = to) {
    to = (uint64_t)gb_min((int64_t)table.to, (int64_t)from + TABLE_PAGE);
    if (!look_through_page(w, from, to) || w->launch->pointers.count > GB_MAX_STORED_POINTERS)
      return;
  }
}

static bool is_within_limits(const walk *w, gb_error *err) {
  if (w->launch->pointers.count > GB_MAX_STORED_POINTERS)
    return gb_fail(err, "its data holds over %d pointers", GB_MAX_STORED_POINTERS);
  return w->reached.count <= GB_MAX_REGIONS ||
         gb_fail(err, "it can reach over %d allocations", GB_MAX_REGIONS);
}

static int in_saved_order(const void *a, const void *b) {
  const gb_region *x = a, *y = b;
  return !x->variable != !y->variable ? !y->variable - !x->variable
                                      : GB_COMPARE(x->address, y->address);
}

bool gb_add_reachable_memory(gb_captured_launch *launch, uint64_t most_bytes, gb_error *err) {
  walk w = {launch, most_bytes, .seen = json_object()};
  GB_EACH (variable, launch->regions)
    if (variable->address % WORD == 0)
      gb_list_push(&w.tables, (range){variable->address, variable->address + variable->bytes});
  GB_EACH (parameter, launch->parameters)
    GB_EACH (offset, parameter->pointers) {
      range allocation;
      uint64_t pointer = gb_word_at(parameter->bytes.data, *offset);
      if (is_pointer(launch, pointer, &allocation)) follow(&w, pointer, allocation);
    }
  for (size_t i = 0; i < w.tables.count && is_within_limits(&w, err); i++)
    look_through(&w, w.tables.items[i]);
  bool ok = is_within_limits(&w, err);
  GB_EACH (each, w.reached)
    gb_list_push(&launch->regions, (gb_region){each->from, each->to - each->from});
  if (launch->regions.count)
    qsort(launch->regions.items, launch->regions.count, sizeof(gb_region), in_saved_order);
  json_decref(w.seen);
  free(w.reached.items);
  free(w.tables.items);
  return ok;
}
