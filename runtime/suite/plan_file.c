#include "runtime/suite/plan_file.h"

#include "runtime/core/hash.h"

#include <unistd.h>

/* The bits of the chosen cases follow it, and then the repeats of each axis that has some. */
typedef struct {
  uint64_t key;
  gb_plan plan; /* its pointers are of no use to the reader */
  bool has_repeats[GB_MAX_AXES];
} heading;

static uint64_t hash_value(uint64_t hash, const gb_value *value) {
  hash += value->type;
  if (value->type == GB_STRING) return gb_hash_text(hash, value->string);
  return gb_random_bits(hash, value->type == GB_NIL       ? 0
                              : value->type == GB_BOOLEAN ? value->boolean
                                                          : (uint64_t)value->integer);
}

static uint64_t key_of(const gb_bench *bench) {
  uint64_t key = gb_hash_text(2U * bench->has_where + bench->has_after, bench->name);
  for (const gb_axis *axis = bench->axes; axis < bench->axes + bench->axis_count; axis++) {
    GB_EACH (name, axis->names) key = gb_hash_text(key, *name);
    GB_EACH (cell, axis->cells) key = hash_value(key, cell);
  }
  return key;
}

void gb_plan_file_begin(gb_plan_file *plans, bool again) {
  if (!plans->file || fseek(plans->file, 0, SEEK_SET) != 0) return;
  if (again)
    plans->state = GB_PLANS_READING;
  else if (ftruncate(fileno(plans->file), 0) == 0)
    plans->state = GB_PLANS_WRITING;
}

void gb_plan_file_end(gb_plan_file *plans) {
  if (plans->file) fflush(plans->file);
  plans->state = GB_PLANS_UNUSED;
}

/* Nothing is written after a gap. */
static void put(gb_plan_file *plans, const void *items, size_t size, size_t count) {
  if (plans->state == GB_PLANS_WRITING && fwrite(items, size, count, plans->file) != count)
    plans->state = GB_PLANS_UNUSED;
}

void gb_plan_store(gb_plan_file *plans, const gb_plan *plan) {
  if (!plans || plans->state != GB_PLANS_WRITING) return;
  const gb_bench *bench = plan->bench;
  heading h = {key_of(bench), *plan};
  for (size_t a = 0; a < bench->axis_count; a++) h.has_repeats[a] = bench->repeats[a];
  put(plans, &h, sizeof h, 1);
  put(plans, plan->chosen, sizeof *plan->chosen, gb_chosen_words(bench->case_count));
  for (size_t a = 0; a < bench->axis_count; a++)
    if (h.has_repeats[a])
      put(plans, bench->repeats[a], sizeof(gb_repeat), gb_axis_rows(&bench->axes[a]));
}

static void *take(gb_plan_file *plans, size_t size, size_t count) {
  void *items = gb_alloc(count, size);
  if (fread(items, size, count, plans->file) != count) plans->state = GB_PLANS_UNUSED;
  return items;
}

bool gb_plan_recall(gb_plan_file *plans, gb_plan *plan) {
  if (!plans || plans->state != GB_PLANS_READING) return false;
  gb_bench *bench = plan->bench;
  heading h;
  if (fread(&h, sizeof h, 1, plans->file) != 1 || h.key != key_of(bench)) {
    plans->state = GB_PLANS_UNUSED;
    return false;
  }
  uint64_t *chosen = take(plans, sizeof *chosen, gb_chosen_words(bench->case_count));
  gb_repeat *repeats[GB_MAX_AXES] = {0};
  for (size_t a = 0; a < bench->axis_count; a++)
    if (h.has_repeats[a])
      repeats[a] = take(plans, sizeof(gb_repeat), gb_axis_rows(&bench->axes[a]));
  if (plans->state != GB_PLANS_READING) {
    free(chosen);
    for (size_t a = 0; a < bench->axis_count; a++) free(repeats[a]);
    return false;
  }
  memcpy(bench->repeats, repeats, sizeof repeats);
  *plan = h.plan;
  plan->bench = bench;
  plan->chosen = chosen;
  plan->recalled = true;
  return true;
}
