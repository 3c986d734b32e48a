#include "runtime/compile/functions.h"

#include "runtime/compile/scan.h"
#include "runtime/core/embedded.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/core/names.h"

extern const gb_embedded gb_exports_header, gb_launches_header, gb_probe_header,
    gb_functions_header;

/* A library with no such functions gets only the first two. */
static const gb_embedded *const headers[] = {&gb_exports_header, &gb_launches_header,
                                             &gb_probe_header, &gb_functions_header};

/* Each costs the compiler a little. */
enum { MOST_FOUND = 256 };

gb_function_symbol gb_function_symbol_of(const char *name) {
  uint64_t hash = gb_hash_name(0, name);
  gb_function_symbol symbol;
  snprintf(symbol.text, sizeof symbol.text, "gbrun_function_%s", gb_hash_hex(hash).text);
  return symbol;
}

static bool is_listed(const gb_strings *names, const char *name) {
  GB_EACH (item, *names)
    if (gb_hash_name(0, *item) == gb_hash_name(0, name)) return true;
  return false;
}

typedef struct {
  const gb_source *source;
  gb_strings *names;
} search;

static void search_header(void *context, const char *path, uint64_t hash) {
  const search *s = context;
  char *folder = gb_path_folder(path);
  gb_text text = {0};
  if (gb_is_same_file(folder, s->source->folder) && gb_file_read(path, &text, GB_IGNORED))
    gb_scan_functions(gb_text_get(&text), s->names);
  gb_text_free(&text);
  free(folder);
}

void gb_functions_find(const gb_source *source, gb_strings *names) {
  gb_strings all = {0};
  gb_scan_functions(gb_text_get(&source->text), &all);
  gb_source alone = *source; /* without the other sources that its options may name */
  alone.options = (gb_strings){0};
  GB_EACH (option, source->options)
    if (gb_starts_with(*option, "-I")) gb_strings_add(&alone.options, *option);
  gb_scan_dependencies(&alone, &(gb_build_events){search_header, NULL, &(search){source, &all}}, 0);
  gb_strings_free(&alone.options);
  for (size_t i = 0; i < all.count && i < MOST_FOUND; i++) gb_strings_add(names, all.items[i]);
  gb_strings_free(&all);
}

/* Each has a file name of its own, by which the compiler's messages tell it. */
static void add_exports(const gb_strings *names, gb_strings *done, gb_text *tail) {
  GB_EACH (name, *names) {
    if (is_listed(done, *name)) continue;
    gb_function_symbol symbol = gb_function_symbol_of(*name);
    gb_text_printf(tail, "#line 1 \"%s\"\nGBRUN_FUNCTION(%s, %s)\n", symbol.text, symbol.text,
                   *name);
    gb_strings_add(done, *name);
  }
}

void gb_functions_add_text(const gb_source *source, const gb_strings *found, gb_text *head,
                           gb_text *tail) {
  gb_strings done = {0};
  add_exports(&source->functions, &done, tail);
  add_exports(found, &done, tail);
  gb_text_add(head, "#line 1 \"gbrun functions\"\n");
  for (size_t i = 0; i < (done.count ? GB_COUNT(headers) : 2); i++)
    gb_text_add(head, headers[i]->data);
  gb_strings_free(&done);
}

uint64_t gb_functions_hash(uint64_t hash) {
  for (size_t i = 0; i < GB_COUNT(headers); i++) hash = gb_hash_text(hash, headers[i]->data);
  return hash;
}

/* One that was found by reading may be overloaded, or in a branch that is not compiled. Options
 * such as an old standard can spoil them all. */
bool gb_functions_drop_blamed(gb_strings *found, const char *log) {
  size_t kept = 0, count = found->count;
  bool all = !strstr(log, "gbrun_function_") && strstr(log, "gbrun functions");
  for (size_t i = 0; i < count; i++) {
    if (all || strstr(log, gb_function_symbol_of(found->items[i]).text))
      free(found->items[i]);
    else
      found->items[kept++] = found->items[i];
  }
  found->count = kept;
  return kept < count;
}

static void say_unknown(const gb_source *source, const char *name, gb_error *err) {
  gb_strings names = {0};
  gb_functions_find(source, &names);
  if (gb_strings_find(&names, name) >= 0)
    gb_fail(err, "'%s' is in a part that is not compiled", name);
  else
    gb_name_unknown("function", name, (const char *const *)names.items, names.count, err);
  gb_strings_free(&names);
}

static void say_why(const gb_source *source, const char *name, const char *reason, gb_error *err) {
  char *base = gb_strndup(name, strcspn(name, "< ")),
       *undefined = gb_format("identifier \"%s\" is undefined", base);
  if (strstr(reason, undefined))
    say_unknown(source, base, err);
  else if (strstr(reason, "overloaded function"))
    gb_fail(err,
            "'%s' is overloaded, so it does not name one function; give the one that is "
            "meant a name of its own",
            name);
  else if (strstr(reason, "function template") && !strchr(name, '<'))
    gb_fail(err, "'%s' is a template; name an instance, with all its arguments, as in %s<float>",
            name, name);
  else if (strstr(reason, "__global__"))
    gb_fail(err, "'%s' is a kernel; launch it through gb.kernel", name);
  else
    gb_fail(err, "'%s' does not name one host function with a fixed list of parameters: %s", name,
            reason);
  gb_error_prefix(err, "%s: ", source->path);
  free(undefined);
  free(base);
}

bool gb_functions_explain(const gb_source *source, const char *log, gb_error *err) {
  const char *error = strstr(log, ": error"), *line = error;
  while (line && line > log && line[-1] != '\n') line--;
  for (size_t i = 0; line && i < source->functions.count; i++) {
    const char *name = source->functions.items[i];
    if (!gb_starts_with(line, gb_function_symbol_of(name).text)) continue;
    char *reason = gb_strndup(error + 2, strcspn(error + 2, "\n"));
    say_why(source, name, reason, err);
    free(reason);
    return true;
  }
  return false;
}
