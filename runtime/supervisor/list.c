/* Listing the ids of cases instead of running them. */
#include "runtime/supervisor/run.h"

#include <unistd.h>

bool gb_run_list(gb_run *run, const gb_share *share, void (*take)(gb_run *run, const char *id),
                 gb_error *err) {
  if (!share->count) return true;
  if (!gb_run_ready(run, share->old, err)) return false;
  gb_supervisor *worker = gb_run_worker(run, share->old);
  gb_supervisor_send(worker, (gb_request){GB_ASK_LIST, share->bench->number, share->first,
                                          share->stride, share->count});
  for (int64_t i = 0; i < share->count && !run->ended; i++) {
    const char *line = gb_supervisor_await(worker, err);
    if (!line) return false;
    json_t *id = gb_json_parse(gb_line_after(line, "id"));
    if (json_is_string(id)) take(run, json_string_value(id));
    json_decref(id);
  }
  return true;
}

/* A program that reads the list needs the ids as they are. */
static void print_id(gb_run *run, const char *id) {
  static int on_terminal = -1;
  if (on_terminal < 0) on_terminal = isatty(STDOUT_FILENO);
  if (on_terminal) gb_terminal_say(stdout, &(gb_style){0}, "", id, NULL);
  puts(on_terminal ? "" : id);
  if (ferror(stdout)) gb_run_end(run, NULL);
}

void gb_list_bench(gb_run *run, const gb_bench_info *bench) {
  gb_share share = gb_run_deal(run, &run->dealt, bench);
  gb_error err;
  if (share.count && bench->groups)
    gb_results_warning(run->results,
                       "'%s' is searched, so its cases, at most %lld, are chosen as it runs",
                       bench->name, (long long)share.count);
  else if (!gb_run_list(run, &share, print_id, &err))
    gb_run_end(run, &err);
  char *after = gb_format("%s/after", bench->name);
  if (bench->has_after && !share.first) print_id(run, after);
  free(after);
  if (bench->where_failed)
    gb_results_problem(run->results, "%s: `where` failed for some cases; running them shows why",
                       bench->origin);
}
