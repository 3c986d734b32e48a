#include "runtime/suite/plan.h"

#include "runtime/core/hash.h"
#include "runtime/core/names.h"
#include "runtime/suite/plan_file.h"
#include "runtime/suite/space.h"

#include <fnmatch.h>

void gb_selection_free(gb_selection *selection) {
  GB_EACH (axis, selection->axes) gb_axis_spec_free(axis);
  gb_list_free(&selection->axes);
  gb_strings_free(&selection->benchmarks);
  gb_strings_free(&selection->cases);
}

bool gb_glob_matches(const char *glob, const char *name) {
  return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

bool gb_selection_has(const gb_selection *selection, const char *bench) {
  bool named = !selection->benchmarks.count, has_case = !selection->cases.count;
  GB_EACH (benchmark, selection->benchmarks) named |= gb_glob_matches(*benchmark, bench);
  GB_EACH (id, selection->cases)
    has_case |= gb_starts_with(*id, bench) && strchr("/#", (*id)[strlen(bench)]);
  return named && has_case;
}

static bool applies(const gb_selection *selection, const gb_axis_spec *spec,
                    const gb_bench *bench) {
  return spec->scope < 0 || gb_glob_matches(selection->benchmarks.items[spec->scope], bench->name);
}

/* A spec that follows -b must fit. One for every benchmark is for those that have its names. */
static bool check_spec(const gb_axis_spec *spec, const gb_bench *bench, gb_error *err) {
  for (size_t a = 0; a < bench->axis_count; a++)
    if (gb_axis_spec_fits(spec, &bench->axes[a])) return true;
  gb_strings members = {0};
  gb_bench_members(bench, &members);
  const char *unknown = NULL;
  for (size_t i = spec->names.count; i-- > 0;)
    if (gb_strings_find(&members, spec->names.items[i]) < 0) unknown = spec->names.items[i];
  if (unknown)
    gb_name_unknown("axis", unknown, (const char *const *)members.items, members.count, err);
  else
    gb_fail(err, "those names are not zipped together here; give each its own -a");
  gb_strings_free(&members);
  return (unknown && spec->scope < 0) || gb_fail_within(err, "-a %.200s: ", spec->text);
}

static bool apply_axes(gb_plan *plan, const gb_selection *selection, gb_error *err) {
  gb_bench *bench = plan->bench;
  const gb_axis_spec *all = selection->axes.items;
  for (size_t i = 0; i < selection->axes.count; i++)
    if (applies(selection, &all[i], bench) && !check_spec(&all[i], bench, err)) return false;
  const gb_axis_spec **specs = gb_alloc(selection->axes.count, sizeof(void *));
  bool ok = true;
  for (size_t a = 0; ok && a < bench->axis_count; a++) {
    size_t count = 0;
    for (size_t i = 0; i < selection->axes.count; i++)
      if (applies(selection, &all[i], bench) && gb_axis_spec_fits(&all[i], &bench->axes[a]))
        specs[count++] = &all[i];
    ok = !count || gb_axis_apply(&bench->axes[a], specs, count, err);
    plan->partial |= count > 0;
  }
  free(specs);
  return ok;
}

static void choose_cases(gb_plan *plan, const gb_script_host *host, gb_script *script,
                         const gb_strings *ids) {
  const gb_bench *bench = plan->bench;
  plan->chosen = gb_alloc(gb_chosen_words(bench->case_count), sizeof(uint64_t));
  gb_case c = {0};
  for (int64_t index = 0; index < bench->case_count; index++) {
    bool keep = true;
    gb_case_at(bench, index, &c);
    if (bench->has_where && !host->keeps(script, &c, &keep, GB_IGNORED))
      keep = plan->where_failed = true;
    if (!keep) continue;
    if (ids && gb_strings_find(ids, c.id.data) < 0) {
      plan->partial = true;
      continue;
    }
    plan->chosen[index / 64] |= UINT64_C(1) << index % 64;
    plan->count++;
    plan->hash = gb_hash(plan->hash, c.id.data, c.id.length);
  }
  gb_text_free(&c.id);
}

static void pick_cases(gb_plan *plan, const gb_script_host *host, gb_script *script,
                       const gb_strings *ids) {
  for (size_t i = 0; i < ids->count; i++) {
    int64_t index = gb_strings_find(ids, ids->items[i]) == (int)i
                        ? gb_case_find(plan->bench, ids->items[i])
                        : -1;
    if (index < 0 || !gb_space_keeps(host, script, plan->bench, index)) continue;
    gb_list_push(&plan->picked, index);
    plan->hash = gb_hash_text(plan->hash, ids->items[i]);
  }
  plan->count = (int64_t)plan->picked.count;
  plan->partial = true;
}

static bool plan_search(gb_plan *plan, gb_error *err) {
  const gb_bench *bench = plan->bench;
  if (!bench->case_count) return true;
  int64_t groups = gb_space_groups(bench), points = bench->case_count / groups;
  points = gb_min(points,
                  bench->budget.points ? bench->budget.points : gb_max(1, GB_MAX_CASES / groups));
  if (groups * points > GB_MAX_CASES)
    return gb_fail(err, "the search of '%s' may run %.4g cases; the limit is %d", bench->name,
                   (double)(groups * points), GB_MAX_CASES);
  plan->groups = groups;
  plan->count = groups * points;
  gb_text rows = {0};
  for (const gb_axis *axis = bench->axes; axis < bench->axes + bench->axis_count; axis++)
    for (size_t row = 0; row < gb_axis_rows(axis); row++) gb_axis_add_to_id(&rows, axis, row);
  plan->hash = gb_hash_text((uint64_t)plan->count, gb_text_get(&rows));
  gb_text_free(&rows);
  return true;
}

bool gb_plan_make(gb_plan *plan, const gb_script_host *host, gb_script *script, gb_bench *bench,
                  const gb_selection *selection, gb_plan_file *plans, gb_error *err) {
  plan->bench = bench;
  if (selection->budget) bench->budget.points = selection->budget;
  bool searched = gb_bench_is_searched(bench);
  if (!apply_axes(plan, selection, err) || !gb_bench_count(bench, err))
    return gb_fail_within(err, "%s: ", bench->origin);
  if (!searched && gb_plan_recall(plans, plan)) return true;
  gb_bench_index(bench);
  if (searched && !gb_space_check(bench, err)) return gb_fail_within(err, "%s: ", bench->origin);
  /* Asking for NAME/after asks for every case that it judges. */
  char *after = gb_format("%s/after", bench->name);
  bool whole = !selection->cases.count ||
               (bench->has_after && gb_strings_find(&selection->cases, after) >= 0);
  free(after);
  if (!searched)
    choose_cases(plan, host, script, whole ? NULL : &selection->cases);
  else if (!whole)
    pick_cases(plan, host, script, &selection->cases);
  else if (!plan_search(plan, err))
    return gb_fail_within(err, "%s: ", bench->origin);
  plan->wants_after = bench->has_after && (whole || plan->count);
  if (!searched) gb_plan_store(plans, plan);
  return true;
}

/* The index of the first chosen case after `index`. */
static int64_t next_chosen(const gb_plan *plan, int64_t index) {
  do index++;
  while (index < plan->bench->case_count && !(plan->chosen[index / 64] >> index % 64 & 1));
  return index;
}

int64_t gb_plan_index(const gb_plan *plan, int64_t ordinal) {
  if (!plan->chosen) return plan->groups ? ordinal : plan->picked.items[ordinal];
  int64_t word = 0;
  for (; ordinal >= __builtin_popcountll(plan->chosen[word]); word++)
    ordinal -= __builtin_popcountll(plan->chosen[word]);
  int64_t index = next_chosen(plan, word * 64 - 1);
  while (ordinal--) index = next_chosen(plan, index);
  return index;
}

int64_t gb_plan_advance(const gb_plan *plan, int64_t ordinal, int64_t index, int64_t stride) {
  if (!plan->chosen) return gb_plan_index(plan, ordinal);
  while (stride--) index = next_chosen(plan, index);
  return index;
}

void gb_plan_free(gb_plan *plan) {
  free(plan->chosen);
  free(plan->picked.items);
}
