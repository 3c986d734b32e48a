#include "runtime/watch/needs.h"

static gb_part_needs *find(const gb_needs *needs, size_t script, const char *bench) {
  GB_EACH (part, needs->parts)
    if (part->script == script &&
        (bench && part->bench ? strcmp(part->bench, bench) == 0 : bench == part->bench))
      return part;
  return NULL;
}

bool gb_needs_is_due(const gb_needs *needs, size_t script, const char *bench) {
  const gb_part_needs *own = find(needs, script, bench);
  for (size_t i = 0; !bench && i < needs->parts.count; i++)
    if (needs->parts.items[i].script == script && needs->parts.items[i].due) return true;
  return !own || own->due;
}

bool gb_needs_any_due(const gb_needs *needs) {
  GB_EACH (part, needs->parts)
    if (part->due) return true;
  return false;
}

static void free_part(gb_part_needs *part) {
  free(part->bench);
  free(part->needs.items);
  gb_text_free(&part->errors);
}

/* Another text may declare other benchmarks. */
static void forget_benches(gb_needs *needs, size_t script) {
  size_t kept = 0;
  GB_EACH (part, needs->parts) {
    if (part->script == script && part->bench)
      free_part(part);
    else
      needs->parts.items[kept++] = *part;
  }
  needs->parts.count = kept;
}

void gb_needs_begin(gb_needs *needs, size_t script, const char *bench) {
  gb_part_needs *part = find(needs, script, bench);
  if (part && part->due && !bench) forget_benches(needs, script);
  if (!part) gb_list_push(&needs->parts, (gb_part_needs){script, bench ? gb_strdup(bench) : NULL});
  part = find(needs, script, bench);
  part->due = false;
  gb_text_truncate(&part->errors, 0);
  needs->running = (size_t)(part - needs->parts.items);
}

void gb_needs_add(gb_needs *needs, size_t file, gb_touch how) {
  gb_part_needs *part = &needs->parts.items[needs->running];
  GB_EACH (need, part->needs)
    if (need->file == file && need->how == how) return;
  gb_list_push(&part->needs, (struct gb_need){file, how});
}

void gb_needs_add_error(gb_needs *needs, const char *message) {
  gb_part_needs *part = &needs->parts.items[needs->running];
  if (part->errors.length < 1 << 14) gb_text_printf(&part->errors, "%s\n", message);
  if (part->bench) return;
  size_t script = part->script;
  forget_benches(needs, script);
  needs->running = (size_t)(find(needs, script, NULL) - needs->parts.items);
}

void gb_needs_cut_short(gb_needs *needs) {
  if (needs->parts.count) needs->parts.items[needs->running].due = true;
}

/* A failed build is remembered, so a part with an error may not have read what caused it. */
void gb_needs_changed(gb_needs *needs, size_t file) {
  GB_EACH (part, needs->parts) {
    for (const struct gb_need *need = part->needs.items;
         need < part->needs.items + part->needs.count; need++) {
      if (need->file != file) continue;
      part->due |= part->bench || need->how != GB_BUILDS;
      for (gb_part_needs *other = needs->parts.items;
           other < needs->parts.items + needs->parts.count; other++)
        other->due |= other->script == part->script &&
                      (other->errors.length || (need->how == GB_READS && other > part));
    }
  }
}

bool gb_needs_saved(gb_needs *needs, const char *name) {
  bool named = false;
  GB_EACH (part, needs->parts) {
    const char *errors = gb_text_get(&part->errors);
    for (const char *at = errors; (at = strstr(at, name)); at++)
      if ((at == errors || !gb_is_word(at[-1])) && !gb_is_word(at[strlen(name)]))
        named = part->due = true;
  }
  return named;
}

void gb_needs_free(gb_needs *needs) {
  GB_EACH (part, needs->parts) free_part(part);
  free(needs->parts.items);
}
