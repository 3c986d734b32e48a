#include "runtime/supervisor/revision.h"

#include "runtime/core/child.h"
#include "runtime/supervisor/console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

bool gb_revision_enter(const gb_revision *revision, gb_error *err) {
  setenv("PWD", revision->folder, true);
  return gb_checkout_enter(&revision->checkout, err) &&
         (chdir(revision->folder) == 0 ||
          gb_fail(err, "cannot go to %s: %s", revision->folder, strerror(errno)));
}

/* Standard output may be taken by the results. */
static _Noreturn void become_build(const gb_revision *revision, const char *command) {
  gb_error err;
  setpgid(0, 0);
  signal(SIGPIPE, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  if (!gb_revision_enter(revision, &err)) _exit(gb_complain(&err));
  if (!gb_path_below(revision->folder, revision->checkout.root) &&
      chdir(revision->checkout.root) != 0)
    _exit(EXIT_FAILURE);
  execl("/bin/sh", "sh", "-c", command, NULL);
  _exit(EXIT_FAILURE);
}

/* The user's shell may have spelt out the working tree's path, as for $PWD. */
static void add_redirected(gb_text *text, const char *command, const gb_checkout *checkout) {
  for (const char *at; (at = strstr(command, checkout->top));
       command = at + strlen(checkout->top)) {
    bool is_whole = (at == command || strchr(" \t'\"=:,;<>(IL", at[-1])) &&
                    strchr("/ \t'\":,;)&|", at[strlen(checkout->top)]);
    gb_text_printf(text, "%.*s%s", (int)(at - command), command,
                   is_whole ? checkout->root : checkout->top);
  }
  gb_text_add(text, command);
}

static bool build(gb_revision *revision, const char *command, gb_error *err) {
  int status = -1;
  gb_checkout_prepare_build(&revision->checkout);
  pid_t child = gb_fork_child(SIGKILL);
  if (child < 0) return gb_fail(err, "cannot start --build: %s", strerror(errno));
  if (!child) {
    gb_text redirected = {0};
    add_redirected(&redirected, command, &revision->checkout);
    become_build(revision, redirected.data);
  }
  setpgid(child, child);
  for (; waitpid(child, &status, WNOHANG) == 0; usleep(2000))
    if (gb_interrupted()) kill(-child, SIGKILL);
  if (gb_interrupted()) return gb_fail(err, "interrupted");
  return status == 0 ||
         gb_fail(err, "--build failed in the copy of the revision, with %s %d: %.1000s",
                 WIFEXITED(status) ? "code" : "signal",
                 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), command);
}

static bool add_path(gb_revision *revision, const char *path, gb_error *err) {
  char *folder = gb_path_folder(path), *old = gb_checkout_path(&revision->checkout, folder);
  bool ok = old || gb_fail(err, "%s is outside the repository %s", path, revision->checkout.top);
  if (old) gb_list_push(&revision->paths, gb_path_join(old, gb_path_name(path)));
  free(folder);
  free(old);
  return ok;
}

static void find_vanished(gb_revision *revision, const char *folder) {
  char *old = gb_checkout_path(&revision->checkout, folder);
  gb_script_files found = {0};
  if (old) gb_find_scripts(&(gb_strings){.items = &old, .count = 1}, &found, GB_IGNORED);
  GB_EACH (item, found)
    if (gb_strings_find(&revision->paths, item->path) < 0)
      gb_list_push(&revision->vanished, (gb_script_file){.name = gb_strdup(item->name)});
  gb_script_files_free(&found);
  free(old);
}

static bool find_files(gb_revision *revision, const gb_script_files *scripts, gb_error *err) {
  GB_EACH (script, *scripts)
    if (!add_path(revision, script->path, err)) return false;
  for (size_t i = 0; i < scripts->count; i++)
    if (scripts->items[i].folder && (!i || scripts->items[i].input != scripts->items[i - 1].input))
      find_vanished(revision, scripts->items[i].folder);
  revision->folder = gb_checkout_path(&revision->checkout, ".");
  if (!revision->folder) revision->folder = gb_path_absolute("");
  return gb_make_folders(revision->folder, err);
}

static void redirect_settings(gb_revision *revision, const gb_settings *settings) {
  const gb_checkout *checkout = &revision->checkout;
  revision->library_folder = gb_checkout_path(checkout, settings->library_folder);
  if (revision->library_folder && !gb_is_folder(revision->library_folder)) {
    free(revision->library_folder);
    revision->library_folder = NULL;
  }
  GB_EACH (define, settings->defines) {
    const char *value = strchr(*define, '=') + 1;
    bool leads_in = *value == '/' || !gb_path_below(revision->folder, checkout->root);
    char *path = leads_in && strchr(value, '/') ? gb_checkout_path(checkout, value) : NULL;
    bool was_there = path && access(path, F_OK) == 0;
    gb_list_push(&revision->defines,
                 gb_format("%.*s%s", (int)(value - *define), *define, was_there ? path : value));
    free(path);
  }
}

bool gb_revision_open(gb_revision *revision, const gb_run_options *options,
                      const gb_script_files *scripts, gb_error *err) {
  const gb_script_file *first = scripts->items;
  char *folder = first->folder ? gb_strdup(first->folder) : gb_path_folder(first->path);
  bool ok = gb_checkout_open(&revision->checkout, folder, options->against, err) &&
            find_files(revision, scripts, err) &&
            (!options->build || build(revision, options->build, err));
  free(folder);
  if (!ok) return gb_fail_within(err, "--against: ");
  gb_checkout_share_data(&revision->checkout);
  redirect_settings(revision, &options->settings);
  return true;
}

void gb_revision_close(gb_revision *revision) {
  gb_checkout_close(&revision->checkout);
  free(revision->folder);
  free(revision->library_folder);
  gb_strings_free(&revision->paths);
  gb_strings_free(&revision->defines);
  gb_script_files_free(&revision->vanished);
}
