/* gb_scan_instances: a walk over the declarations that lie outside functions and classes. */
#include "runtime/compile/scan.h"

#include "runtime/core/names.h"

#include <stdio.h>
#include <string.h>

/* Past a comment, a literal or a directive, if one starts here. */
static const char *skip_prose(const char *at) {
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

static void add_kernel(const char *text, const char *scope, const char *head, gb_strings *names) {
  gb_strings found = {0};
  gb_scan_kernels(head, &found);
  if (found.count && gb_starts_with(head, "template"))
    add_launched(text, scope, found.items[0], names);
  else if (found.count)
    gb_strings_note(names, "%s%s", scope, found.items[0]);
  gb_strings_free(&found);
}

void gb_scan_instances(const char *text, gb_strings *names) {
  gb_text scope = {0}, head = {0};
  GB_LIST(size_t) outer = {0}; /* the length of the scope outside each open namespace */
  int depth = 0;
  for (const char *at = text, *next; *at; at = next > at ? next : at + 1) {
    if ((next = skip_prose(at)) > at) continue;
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
      add_kernel(text, gb_text_get(&scope), words, names);
      depth = 1;
    }
    gb_text_truncate(&head, 0);
  }
  free(outer.items);
  gb_text_free(&scope);
  gb_text_free(&head);
}
