#include "runtime/suite/origin.h"

#include "runtime/core/command.h"

#include <sys/utsname.h>
#include <time.h>

/* git refuses a repository of another owner, as a container often has, because its configuration
 * can name programs to run. Reading HEAD runs none. */
static void add_commit(json_t *header, const char *folder) {
  const char *const git[] = {"git",       "-c",       "safe.directory=*", "-C",   folder,
                             "rev-parse", "--verify", "--quiet",          "HEAD", NULL};
  gb_text output = {0};
  bool found = false;
  gb_command_run_with(git, (gb_command_options){"LC_ALL=C"}, &output, &found, GB_IGNORED);
  gb_text_truncate(&output, output.length - gb_ends_with(gb_text_get(&output), "\n"));
  const char *said = gb_text_get(&output), *last_line = strrchr(said, '\n');
  if (found)
    gb_json_set_text(header, "commit", last_line ? last_line + 1 : said);
  else if (*said && !strstr(said, "not a git repository") && !strstr(said, "cannot change to"))
    gb_json_note(header, "warnings", "the results have no commit, because git says: %.500s", said);
  gb_text_free(&output);
}

void gb_add_origin(json_t *header, const char *folder) {
  char started[32];
  time_t now = time(NULL);
  strftime(started, sizeof started, "%FT%TZ", gmtime(&now));
  struct utsname machine;
  uname(&machine);
  gb_json_set_text(header, "version", GB_VERSION);
  gb_json_set_text(header, "started", started);
  gb_json_set_text(header, "host", machine.nodename);
  add_commit(header, folder);
}
