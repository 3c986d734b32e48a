#include "runtime/core/command.h"

#include "runtime/core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The caller frees the list, which borrows its strings. */
static char **environment_with(const char *setting) {
  GB_LIST(char *) list = {0};
  if (setting) gb_list_push(&list, (char *)setting);
  for (char **entry = environ; *entry; entry++)
    if (!setting || strncmp(*entry, setting, strcspn(setting, "=") + 1) != 0)
      gb_list_push(&list, *entry);
  gb_list_push(&list, NULL);
  return list.items;
}

bool gb_command_run_with(const char *const *argv, gb_command_options options, gb_text *output,
                         bool *succeeded, gb_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return gb_fail(err, "cannot run %s: %s", argv[0], strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, options.errors ? fileno(options.errors) : ends[1],
                                   STDERR_FILENO);
  pid_t child;
  char **environment = environment_with(options.setting);
  int failure = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environment);
  free(environment);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  char block[4096];
  for (ssize_t length; (length = TEMP_FAILURE_RETRY(read(ends[0], block, sizeof block))) > 0;)
    gb_text_put(output, block, (size_t)length);
  close(ends[0]);
  if (failure)
    return gb_fail_because(err, GB_CAUSE_ABSENT, "cannot run %s: %s", argv[0], strerror(failure));
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  *succeeded = status == 0;
  return true;
}
