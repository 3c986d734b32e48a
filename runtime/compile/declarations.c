/* Finding kernels, functions and their parameters by reading the declarations in a source. */
#include "runtime/compile/scan.h"

#include "runtime/core/names.h"

#include <stdio.h>
#include <string.h>

static const char *skip_comment(const char *at) {
  if (gb_starts_with(at, "//")) return strchrnul(at, '\n');
  const char *end = gb_starts_with(at, "/*") ? strstr(at, "*/") : NULL;
  return end ? end + 2 : at;
}

/* Reads on to the first of `stops` outside brackets. `*word` becomes the last word outside them. */
static const char *read_until(const char *at, const char *stops, gb_text *word) {
  for (int depth = 0; *(at = skip_comment(at)) && (depth || !strchr(stops, *at)); at++) {
    depth += !!strchr("(<[", *at) - (depth && strchr(")>]", *at));
    if (depth || !gb_is_word(*at)) continue;
    if (!gb_is_word(at[-1])) gb_text_truncate(word, 0);
    gb_text_put(word, at, 1);
  }
  return at;
}

/* Reads from before a function's name to the bracket after it, or gives NULL. Attributes such as
 * __launch_bounds__(256) may come before the name. */
static const char *read_declarator(const char *at, gb_text *name) {
  at = read_until(at, "(;{=", name);
  while (*at == '(' && gb_starts_with(gb_text_get(name), "__"))
    at = read_until(read_until(at + 1, ")", name), "(;{=", name);
  return *at == '(' && name->length ? at : NULL;
}

/* Reads on from the opening bracket to the closing one. */
static const char *read_parameter_list(const char *at, gb_strings *names) {
  gb_text word = {0};
  while (*at == '(' || *at == ',') {
    gb_text_truncate(&word, 0);
    at = read_until(at + 1, ",)=", &word);
    gb_strings_add(names, gb_text_get(&word));
    at = read_until(at, ",)", &word);
  }
  gb_text_free(&word);
  return at;
}

/* The opening bracket of the next kernel's parameters, or NULL. */
static const char *next_kernel(const char *at, gb_text *name) {
  while ((at = strstr(at, "__global__"))) {
    at += strlen("__global__");
    const char *bracket = read_declarator(at, name);
    if (bracket) return bracket;
  }
  return NULL;
}

void gb_scan_kernels(const char *text, gb_strings *names) {
  gb_text name = {0};
  while ((text = next_kernel(text, &name)))
    if (gb_strings_find(names, name.data) < 0) gb_strings_add(names, name.data);
  gb_text_free(&name);
}

void gb_scan_parameters(const char *text, const char *name, gb_strings *names) {
  char *qualified = gb_strndup(name, strcspn(name, "< "));
  const char *base = strrchr(qualified, ':') ? strrchr(qualified, ':') + 1 : qualified;
  gb_text word = {0};
  do text = next_kernel(text, &word);
  while (text && strcmp(word.data, base) != 0);
  if (text) read_parameter_list(text, names);
  gb_text_free(&word);
  free(qualified);
}

/* Past a comment, a literal or a directive, if one starts here. */
static const char *skip_non_code(const char *at) {
  if (gb_starts_with(at, "/*"))
    return strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, 0);
  if (!gb_starts_with(at, "//") && !strchr("#\"'", *at)) return at;
  int end = *at == '"' || *at == '\'' ? *at : '\n';
  for (at++; *at && *at != end && *at != '\n'; at++) at += *at == '\\' && at[1];
  return at + (*at == end);
}

/* Numbers and built-in types mean the same anywhere in the file. */
static bool are_plain(const char *at, const char *end) {
  static const char *const words[] = {"true",          "false", "bool",   "char",     "short",
                                      "int",           "long",  "signed", "unsigned", "float",
                                      "double",        "half",  "__half", "float2",   "float4",
                                      "__nv_bfloat16", NULL};
  for (size_t length; at < end; at += length ? length : 1) {
    for (length = 0; gb_is_word(at[length]);) length++;
    char *word = gb_strndup(at, length);
    bool plain = length ? isdigit((unsigned char)*at) || gb_name_index(words, word) >= 0
                        : !!strchr(", -", *at);
    free(word);
    if (!plain) return false;
  }
  return true;
}

static void add_launched(const char *text, const char *scope, const char *name, gb_strings *names) {
  for (const char *at = text; (at = strstr(at, name)); at++) {
    const char *open = at + strlen(name), *close = strchrnul(open, '>');
    if (*open == '<' && *close && (at == text || !gb_is_word(at[-1])) &&
        are_plain(open + 1, close) && gb_starts_with(close + 1 + strspn(close + 1, " \r\n"), "<<<"))
      gb_strings_note(names, "%s%.*s", scope, (int)(close + 1 - at), at);
  }
}

typedef struct {
  const char *text, *wanted;
  gb_strings *names;
} walk;

/* `head` is what stands before a body's opening brace. */
typedef void visitor(const walk *w, const char *scope, const char *head);

static void add_kernel(const walk *w, const char *scope, const char *head) {
  gb_strings found = {0};
  gb_scan_kernels(head, &found);
  if (found.count && gb_starts_with(head, "template"))
    add_launched(w->text, scope, found.items[0], w->names);
  else if (found.count)
    gb_strings_note(w->names, "%s%s", scope, found.items[0]);
  gb_strings_free(&found);
}

/* The name of the host function that `head` begins, if it does. The caller frees it. */
static char *read_function(const char *scope, const char *head, gb_strings *parameters) {
  if (strstr(head, "__global__") || (strstr(head, "__device__") && !strstr(head, "__host__")))
    return NULL;
  char *spaced = gb_format(" %s", head), *name = NULL;
  gb_text word = {0};
  const char *bracket = read_declarator(spaced, &word);
  if (bracket && !strstr(head, "operator")) {
    const char *end = read_parameter_list(bracket, parameters), *start = bracket;
    while (isspace((unsigned char)start[-1])) start--;
    start -= word.length; /* the word lies somewhere before the bracket */
    if (*end) end += 1 + strspn(end + 1, " \t\r\n");
    bool has_type = start > spaced + 1 && start[-1] != ':' && gb_starts_with(start, word.data);
    if (has_type && (!*end || gb_starts_with(end, "noexcept") || gb_starts_with(end, "->")))
      name = gb_format("%s%s", scope, word.data);
  }
  gb_text_free(&word);
  free(spaced);
  return name;
}

static void add_function(const walk *w, const char *scope, const char *head) {
  gb_strings parameters = {0};
  char *name = gb_starts_with(head, "template") ? NULL : read_function(scope, head, &parameters);
  if (name && strcmp(name, "main") != 0) gb_strings_note(w->names, "%s", name);
  gb_strings_free(&parameters);
  free(name);
}

static void add_parameters(const walk *w, const char *scope, const char *head) {
  gb_strings parameters = {0};
  char *name = read_function(scope, head, &parameters);
  if (name && !w->names->count && strcmp(name, w->wanted) == 0)
    gb_strings_extend(w->names, &parameters);
  gb_strings_free(&parameters);
  free(name);
}

/* Those that lie outside functions and classes. */
static void visit_definitions(const walk *w, visitor *visit) {
  gb_text scope = {0}, head = {0};
  GB_LIST(size_t) outer = {0}; /* the length of the scope outside each open namespace */
  int depth = 0;
  for (const char *at = w->text, *next; *at; at = next > at ? next : at + 1) {
    if ((next = skip_non_code(at)) > at) continue;
    if (depth) {
      depth += (*at == '{') - (*at == '}');
      continue;
    }
    if (!strchr("{};", *at)) {
      if (head.length || !isspace((unsigned char)*at)) gb_text_put(&head, at, 1);
      continue;
    }
    const char *words = gb_text_get(&head);
    char name[128] = "";
    if (*at == '}' && outer.count) {
      gb_text_truncate(&scope, outer.items[--outer.count]);
    } else if (*at == '{' && (gb_starts_with(words, "namespace") ||
                              (gb_starts_with(words, "extern") && !strchr(words, '(')))) {
      gb_list_push(&outer, scope.length);
      if (sscanf(words, "namespace %127s", name) == 1) gb_text_printf(&scope, "%s::", name);
    } else if (*at == '{') {
      visit(w, gb_text_get(&scope), words);
      depth = 1;
    }
    gb_text_truncate(&head, 0);
  }
  free(outer.items);
  gb_text_free(&scope);
  gb_text_free(&head);
}

void gb_scan_instances(const char *text, gb_strings *names) {
  visit_definitions(&(walk){text, NULL, names}, add_kernel);
}

void gb_scan_functions(const char *text, gb_strings *names) {
  visit_definitions(&(walk){text, NULL, names}, add_function);
}

void gb_scan_function_parameters(const char *text, const char *name, gb_strings *names) {
  char *base = gb_strndup(name, strcspn(name, "< "));
  visit_definitions(&(walk){text, base, names}, add_parameters);
  free(base);
}
