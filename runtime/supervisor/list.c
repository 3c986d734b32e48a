/* `gbrun list`: a run that prints the ids of its cases instead of running them. */
#include "runtime/supervisor/run.h"

#include <unistd.h>

/* A program that reads the list needs the ids as they are. */
static void print_id(const char *id, const char *suffix, bool on_terminal) {
  if (on_terminal) gb_terminal_say(stdout, &(gb_style){0}, "", id, NULL);
  printf("%s%s\n", on_terminal ? "" : id, suffix);
}

void gb_list_bench(gb_run *run, const json_t *about) {
  gb_share share = gb_run_deal(run, &run->dealt, about);
  gb_supervisor *s = &run->supervisor;
  gb_error err;
  bool on_terminal = isatty(STDOUT_FILENO);
  if (share.count && gb_search_of(about)) {
    gb_results_warning(run->results,
                       "'%s' is searched, so its cases, at most %lld, are chosen as it runs",
                       gb_json_get_text(about, "name"), (long long)share.count);
    share.count = 0;
  }
  if (share.count) gb_run_command_cases(run, "list", &share, 0, share.count);
  for (int64_t i = 0; i < share.count && !run->ended; i++) {
    const char *line = gb_supervisor_await(s, &err);
    json_t *id = line ? gb_json_parse(gb_line_after(line, "id")) : NULL;
    if (json_is_string(id)) print_id(json_string_value(id), "", on_terminal);
    if (!line || ferror(stdout)) gb_run_end(run, line ? NULL : &err);
    json_decref(id);
  }
  if (gb_json_get_flag(about, "after") && !share.first)
    print_id(gb_json_get_text(about, "name"), "/after", on_terminal);
  if (json_object_get(about, "warning"))
    gb_results_problem(run->results, "%s: %s", gb_json_get_text(about, "origin"),
                       gb_json_get_text(about, "warning"));
}
