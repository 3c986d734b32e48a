#include "runtime/supervisor/scripts.h"

#include "runtime/core/files.h"
#include "runtime/core/names.h"

#include <errno.h>
#include <fts.h>
#include <regex.h>
#include <string.h>

char *gb_bundled_scripts(void) {
  static const char *const beside_program[] = {GB_INSTALLED_SCRIPTS, "../scripts"};
  char *program = realpath("/proc/self/exe", NULL),
       *folder = gb_path_folder(program ? program : "."), *found = NULL;
  for (size_t i = 0; !found && i < GB_COUNT(beside_program); i++) {
    char *candidate = gb_path_join(folder, beside_program[i]),
         *module = gb_path_join(candidate, "lib/gb/matmul.lua");
    if (gb_is_file(module)) found = realpath(candidate, NULL);
    free(candidate);
    free(module);
  }
  free(program);
  free(folder);
  return found ? found : gb_strdup(GB_SOURCE_SCRIPTS);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Running another program's bench_*.py to find out could do anything, so its text has to show it.
 */
static bool declares_benchmarks(const char *path) {
  static const char pattern[] =
      "^[[:blank:]]*@([[:alnum:]_]+\\.)?bench([^[:alnum:]_.]|$)|^[^#]*gbrun\\.bench\\(";
  gb_text text = {0};
  regex_t declaration;
  if (regcomp(&declaration, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB)) abort();
  bool declares = !gb_file_read(path, &text, GB_IGNORED) ||
                  (strstr(gb_text_get(&text), "gbrun") &&
                   !regexec(&declaration, gb_text_get(&text), 0, NULL, 0));
  regfree(&declaration);
  gb_text_free(&text);
  return declares;
}

static bool is_script(const char *name, const char *path) {
  return gb_ends_with(name, ".lua") ||
         (gb_starts_with(name, "bench_") && gb_ends_with(name, ".py") && declares_benchmarks(path));
}

static bool add_folder(const char *folder, const char *input, gb_script_files *scripts,
                       gb_error *err) {
  FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
  if (!walk) return gb_fail(err, "cannot read %s: %s", folder, strerror(errno));
  bool ok = true;
  for (FTSENT *entry; ok && (entry = fts_read(walk));) {
    const char *name = entry->fts_name, *relative = entry->fts_path + strlen(folder);
    if (entry->fts_level && (*name == '_' || *name == '.' || strcmp(name, "lib") == 0))
      fts_set(walk, entry, FTS_SKIP);
    else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
      ok = gb_fail(err, "cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
    else if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE) &&
             is_script(name, entry->fts_path))
      gb_list_push(scripts, (gb_script_file){gb_strdup(entry->fts_path),
                                             gb_strdup(relative + strspn(relative, "/")), input,
                                             gb_strdup(folder)});
  }
  fts_close(walk);
  return ok;
}

static bool not_found(const char *input, const char *bundled, gb_error *err) {
  gb_script_files known = {0};
  gb_strings names = {0};
  add_folder(bundled, input, &known, err);
  GB_EACH (item, known) gb_strings_add(&names, item->name);
  const char *nearest = gb_name_nearest(input, (const char *const *)names.items, names.count);
  gb_fail(err, "there is no script or folder '%s'%s%s%s", input, nearest ? "; did you mean '" : "",
          nearest ? nearest : "", nearest ? "'?" : "");
  gb_strings_free(&names);
  gb_script_files_free(&known);
  return false;
}

static bool exists(const char *path) { return gb_is_file(path) || gb_is_folder(path); }

static bool add_input(const char *input, const char *bundled, gb_script_files *scripts,
                      gb_error *err) {
  char *path =
      exists(input) || !*input || *input == '.' ? gb_strdup(input) : gb_path_join(bundled, input);
  size_t before = scripts->count;
  bool ok = exists(path) || not_found(input, bundled, err);
  if (ok && gb_ends_with(path, ".cu"))
    ok = gb_fail(err, "%s is no Lua script; a script loads it with gb.kernel", input);
  if (ok && gb_ends_with(path, ".json"))
    ok = gb_fail(err, "%s is no Lua script; gbrun report shows saved results", input);
  if (gb_is_file(path))
    gb_list_push(scripts, (gb_script_file){gb_strdup(path), gb_strdup(gb_path_name(path)), input});
  if (gb_is_folder(path))
    ok = add_folder(path, input, scripts, err) &&
         (scripts->count > before ||
          gb_fail(err, "there is no *.lua script in %s, nor a bench_*.py that declares a benchmark",
                  input));
  free(path);
  return ok;
}

/* A file named twice runs once. Another file of a name that is taken goes by its path. */
static void make_names_unique(gb_script_files *scripts) {
  size_t kept = 0;
  GB_EACH (script, *scripts) {
    bool repeated = false, taken = false;
    for (size_t j = 0; j < kept; j++) {
      const gb_script_file *other = &scripts->items[j];
      if (other->input == script->input) break;
      taken |= strcmp(other->name, script->name) == 0;
      repeated |= strcmp(gb_path_name(other->path), gb_path_name(script->path)) == 0 &&
                  gb_is_same_file(other->path, script->path);
    }
    if (repeated || taken) free(script->name);
    if (repeated) {
      free(script->path);
      free(script->folder);
      continue;
    }
    if (taken)
      script->name = gb_format("%s%s", strchr(script->path, '/') ? "" : "./", script->path);
    scripts->items[kept++] = *script;
  }
  scripts->count = kept;
}

bool gb_find_scripts(const gb_strings *inputs, gb_script_files *scripts, gb_error *err) {
  char *bundled = gb_bundled_scripts();
  bool ok = true;
  for (size_t i = 0; ok && i < inputs->count; i++)
    ok = add_input(inputs->items[i], bundled, scripts, err);
  free(bundled);
  make_names_unique(scripts);
  return ok;
}

void gb_script_files_free(gb_script_files *scripts) {
  GB_EACH (script, *scripts) {
    free(script->path);
    free(script->name);
    free(script->folder);
  }
  gb_list_free(scripts);
}
