#include "runtime/suite/origin.h"

#include "runtime/core/command.h"

#include <sys/utsname.h>
#include <time.h>

void gb_add_origin(json_t *header, const char *folder) {
  char started[32];
  time_t now = time(NULL);
  strftime(started, sizeof started, "%FT%TZ", gmtime(&now));
  struct utsname machine;
  uname(&machine);
  gb_json_set_text(header, "version", GB_VERSION);
  gb_json_set_text(header, "started", started);
  gb_json_set_text(header, "host", machine.nodename);
  gb_text output = {0};
  bool found = false;
  if (gb_command_run(
          (const char *const[]){"git", "-C", folder, "rev-parse", "--verify", "HEAD", NULL},
          &output, &found, GB_IGNORED) &&
      found)
    json_object_set_new(header, "commit",
                        json_stringn(gb_text_get(&output), strcspn(gb_text_get(&output), "\n")));
  gb_text_free(&output);
}
