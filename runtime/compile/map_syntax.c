#include "runtime/compile/map_syntax.h"

#include "runtime/core/names.h"

#include <string.h>

/* The length of the comment or literal that starts at `at`, or 0. */
static size_t non_code_length(const char *text, const char *at) {
  if (gb_starts_with(at, "//")) return strcspn(at, "\n");
  if (gb_starts_with(at, "/*")) {
    const char *end = strstr(at + 2, "*/");
    return end ? (size_t)(end + 2 - at) : strlen(at);
  }
  bool separates_digits = at > text && isxdigit((unsigned char)at[-1]);
  if (*at != '"' && (*at != '\'' || separates_digits)) return 0;
  size_t length = 1;
  while (at[length] && at[length] != *at) length += at[length] == '\\' && at[length + 1] ? 2 : 1;
  return length + (at[length] != 0);
}

static char *blank_non_code(const char *text) {
  char *bare = gb_strdup(text);
  for (const char *at = text; *at;) {
    size_t length = non_code_length(text, at);
    memset(bare + (at - text), ' ', length);
    at += length ? length : 1;
  }
  return bare;
}

/* Goes through the bare code, and copies from the same places in the text. */
typedef struct {
  const char *text, *bare, *at;
  gb_text *out;
} reader;

static void copy_to(reader *r, const char *end) {
  gb_text_put(r->out, r->text + (r->at - r->bare), (size_t)(end - r->at));
  r->at = end;
}

static void skip_to(reader *r, const char *end) {
  for (; r->at < end; r->at++)
    if (r->text[r->at - r->bare] == '\n') gb_text_add(r->out, "\n");
}

static const char *after_spaces(const char *at) { return at + strspn(at, " \t\r\n"); }

/* `at` itself if no name starts there. */
static const char *after_name(const char *at) {
  if (isdigit((unsigned char)*at)) return at;
  while (gb_is_word(*at)) at++;
  return at;
}

/* C++20's <=> is no arrow. */
static bool is_arrow(const reader *r, const char *at) {
  return gb_starts_with(at, "=>") && (at == r->bare || at[-1] != '<');
}

/* The first arrow, closing bracket or one of `stops` outside other brackets, or else the end. */
static const char *next_stop(const reader *r, const char *at, const char *stops) {
  for (int depth = 0; *at; at++) {
    if (!depth && (is_arrow(r, at) || strchr(")]}", *at) || strchr(stops, *at))) break;
    depth += !!strchr("([{", *at) - !!strchr(")]}", *at);
  }
  return at;
}

static bool misplaced(gb_error *err) {
  return gb_fail(err, "gb.map takes => after the names of its indices, as in \"r, c => x(r, c)\", "
                      "and in a sum, max or min, as in \"sum(c < C => x(c))\"");
}

static bool translate(reader *r, const char *end, gb_error *err);

/* From `c < C` on, up to the closing bracket. Each further index is a reduction within this one. */
static bool translate_reduction(reader *r, const char *kind, gb_error *err) {
  const char *name = after_spaces(r->at), *name_end = after_name(name);
  const char *less = after_spaces(name_end);
  if (name == name_end || *less != '<' || less[1] == '=' || less[1] == '<' ||
      after_spaces(less + 1) == next_stop(r, less, ","))
    return gb_fail(err, "each index of a %s is a name below a count, as in \"%s(c < C => x(c))\"",
                   kind, kind);
  gb_text_printf(r->out, "gb_reduce<gb_%s>(", kind);
  skip_to(r, less + 1);
  if (!translate(r, next_stop(r, r->at, ","), err)) return false;
  bool more = *r->at == ',';
  gb_text_printf(r->out, ", [&](long long %.*s) { return ", (int)(name_end - name), name);
  skip_to(r, r->at + (more ? 1 : 2));
  if (!(more ? translate_reduction(r, kind, err) : translate(r, next_stop(r, r->at, ""), err)))
    return false;
  gb_text_add(r->out, "; })");
  return *r->at == ')' || (*r->at ? misplaced(err) : gb_fail(err, "a %s lacks its )", kind));
}

static bool translate(reader *r, const char *end, gb_error *err) {
  static const char *const kinds[] = {"sum", "max", "min", NULL};
  while (r->at < end) {
    if (is_arrow(r, r->at)) return misplaced(err);
    const char *name_end = after_name(r->at), *open = after_spaces(name_end);
    if (name_end == r->at || *open != '(' || !is_arrow(r, next_stop(r, open + 1, ""))) {
      copy_to(r, name_end == r->at ? r->at + 1 : name_end);
      continue;
    }
    char *name = gb_strndup(r->at, (size_t)(name_end - r->at));
    int kind;
    bool known = gb_name_choose("reduction", kinds, name, &kind, err);
    free(name);
    skip_to(r, open + 1);
    if (!known || !translate_reduction(r, kinds[kind], err)) return false;
    r->at++;
  }
  return true;
}

static bool read_indices(reader *r, gb_strings *indices, gb_error *err) {
  const char *arrow = next_stop(r, r->at, "");
  if (!is_arrow(r, arrow)) return true;
  for (const char *at = r->at, *next = at; next != arrow || !indices->count; at = next + 1) {
    const char *name = after_spaces(at), *name_end = after_name(name);
    next = after_spaces(name_end);
    if (name == name_end || (*next != ',' && next != arrow)) return misplaced(err);
    gb_list_push(indices, gb_strndup(name, (size_t)(name_end - name)));
  }
  skip_to(r, arrow + 2);
  return true;
}

bool gb_map_code_read(const char *text, gb_map_code *code, gb_error *err) {
  code->bare = blank_non_code(text);
  reader r = {text, code->bare, code->bare, &code->cuda};
  return read_indices(&r, &code->indices, err) && translate(&r, strchr(r.bare, 0), err);
}

bool gb_map_code_mentions(const gb_map_code *code, const char *word) {
  for (const char *at = code->bare; (at = strstr(at, word)); at++)
    if ((at == code->bare || !gb_is_word(at[-1])) && !gb_is_word(at[strlen(word)])) return true;
  return false;
}

void gb_map_code_free(gb_map_code *code) {
  gb_strings_free(&code->indices);
  gb_text_free(&code->cuda);
  free(code->bare);
  code->bare = NULL;
}
