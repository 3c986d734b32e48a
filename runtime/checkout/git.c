#include "runtime/checkout/parts.h"

#include "runtime/core/command.h"

/* A hook's variables would make git take any folder for the top of the working tree. */
static void add_command(gb_strings *argv, gb_git git, const char *const *words) {
  for (const char *const *word =
           GB_NAMES("env", "-uGIT_DIR", "-uGIT_WORK_TREE", "-uGIT_INDEX_FILE");
       *word; word++)
    gb_strings_add(argv, *word);
  if (git.index) gb_list_push(argv, gb_format("GIT_INDEX_FILE=%s", git.index));
  for (const char *const *word = GB_NAMES("git", "-c", "core.splitIndex=false", "-C", git.folder);
       *word; word++)
    gb_strings_add(argv, *word);
  for (; *words; words++) gb_strings_add(argv, *words);
  gb_list_push(argv, NULL);
}

static bool fail_with(FILE *errors, gb_error *err) {
  char said[1000];
  rewind(errors);
  size_t length = fread(said, 1, sizeof said, errors);
  return gb_fail(err, "%.*s", (int)length - (length && said[length - 1] == '\n'), said);
}

bool gb_git_run(gb_git git, const char *const *words, gb_text *output, gb_error *err) {
  FILE *errors = gb_scratch_file(err);
  if (!errors) return false;
  gb_strings argv = {0};
  gb_text unused = {0};
  bool succeeded = false;
  add_command(&argv, git, words);
  if (output) gb_text_truncate(output, 0);
  bool ok =
      gb_command_run_with((const char *const *)argv.items, (gb_command_options){.errors = errors},
                          output ? output : &unused, &succeeded, err) &&
      (succeeded || fail_with(errors, err));
  gb_text_free(&unused);
  gb_strings_free(&argv);
  fclose(errors);
  return ok;
}

char *gb_git_line(gb_git git, const char *const *words, gb_error *err) {
  gb_text output = {0};
  char *line = gb_git_run(git, words, &output, err)
                   ? gb_strndup(gb_text_get(&output), output.length - (output.length > 0))
                   : NULL;
  gb_text_free(&output);
  return line;
}

bool gb_git_list(gb_git git, const char *const *words, gb_strings *list, gb_error *err) {
  gb_text output = {0};
  bool ok = gb_git_run(git, words, &output, err);
  for (size_t at = 0; ok && at < output.length; at += strlen(output.data + at) + 1)
    gb_strings_add(list, output.data + at);
  gb_text_free(&output);
  return ok;
}
